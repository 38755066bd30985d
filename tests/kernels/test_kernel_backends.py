"""How the kernels are chosen, started, threaded and stopped."""

import _thread
import re
import subprocess
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from algolearn.errors import BackendError
from algolearn.kernels import GaussianKDE, backends, contrastive_loss, cpu, cuda


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def loss_and_gradient(z):
    z = z.detach().requires_grad_()
    loss = contrastive_loss(z, torch.arange(len(z)) % 5)
    return loss, torch.autograd.grad(loss, z)[0]


def test_numpy_use_does_not_import_torch():
    code = (
        "import sys; from algolearn.kernels import GaussianKDE, backends; backends();"
        "kde = GaussianKDE([1, 2, 4]); kde.pdf(kde.resample(3)); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_instruction_set_can_be_chosen(monkeypatch):
    monkeypatch.delenv("ALGOLEARN_SIMD", raising=False)
    assert backends()["cpu"].startswith(cpu.INSTRUCTION_SETS[0])
    monkeypatch.setenv("ALGOLEARN_SIMD", "baseline")
    assert backends()["cpu"].startswith("baseline")
    monkeypatch.setenv("ALGOLEARN_SIMD", "avx9")
    with pytest.raises(BackendError, match=r"avx9.*baseline"):
        GaussianKDE([1, 2]).logpdf([1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_number_of_threads_changes_no_bit(dtype, monkeypatch):
    points, results = normal(2, 3000, 5, dtype=dtype), []
    for threads in 1, 2, 7:
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        density = GaussianKDE(points, threads=threads).logpdf(3 * points)
        results.append([density, *loss_and_gradient(points.flatten(0, 1))])
    for result in results[1:]:
        assert all(map(torch.equal, result, results[0]))


@pytest.mark.parametrize("kernel", ["kde", "loss"])
def test_ctrl_c_stops_a_call_that_would_take_minutes(kernel, monkeypatch):
    points = normal(2_000_000, 1, dtype=torch.float64)
    started, finished = threading.Timer(0.1, _thread.interrupt_main), []
    # This is the last thing that Python does before the native call. The timer's thread can run
    # only if that call lets go of the GIL.
    monkeypatch.setattr(cpu, "instruction_set", lambda: started.start() or "baseline")
    with pytest.raises(KeyboardInterrupt):
        if kernel == "kde":
            finished.append(GaussianKDE(points, threads=2).logpdf(points))
        else:
            finished.append(contrastive_loss(points, torch.arange(len(points))))
    assert not finished


def test_subnormal_numbers_still_work_after_a_call():
    GaussianKDE(normal(50, 2)).logpdf(normal(5, 2))
    assert np.float64(sys.float_info.min) / 2 > 0


@pytest.mark.parametrize("backend", ["shim", "gpu"], indirect=True)
def test_cuda_blocks_that_share_rows_add_up(backend, monkeypatch):
    monkeypatch.setattr(cuda, "_MIN_PARTNERS", 20)  # more shares than tiles, so that some are empty
    points = normal(130, 18, dtype=torch.float64) / 4

    def evaluate(points):
        return GaussianKDE(points).logpdf(points[:70] + 0.1), *loss_and_gradient(points)

    split = evaluate(points.to(backend))
    monkeypatch.undo()
    assert_close(split, evaluate(points), rtol=1e-10, atol=1e-14, check_device=False)


def test_cuda_kernels_start_on_the_current_stream(shim, shim_library):
    for shim.stream, call in [
        (0x7F0000001000, lambda z: GaussianKDE(z).logpdf(z)),
        (0x7F0000002000, loss_and_gradient),
    ]:
        call(normal(3, 9, 2)[0])
        assert shim_library.last_stream_is(shim.stream)


def test_a_batch_is_one_launch(shim):
    GaussianKDE(normal(4, 9, 2)).logpdf(normal(4, 3, 2))
    assert shim.launches == 1


def test_a_failed_cuda_call_is_reported(shim):
    shim.device = 3
    with pytest.raises(BackendError, match="cudaSetDevice failed: invalid device"):
        loss_and_gradient(normal(4, 2))


@pytest.fixture
def pretended_gpu(monkeypatch):
    """A CUDA device that no tensor is on."""
    monkeypatch.setattr(cuda, "current_stream", lambda _: nullcontext((0, 0)))
    cuda.runs_on.cache_clear()
    yield torch.device("cuda:0")
    cuda.runs_on.cache_clear()


def test_a_build_without_cuda_leaves_a_gpu_to_the_cpu_kernels(pretended_gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "algolearn._kernels_cuda", None)
    assert backends()["cuda"] == "not built"
    assert not cuda.runs_on(pretended_gpu)


@pytest.mark.parametrize(
    ("driver", "architecture", "cause"),
    [
        (13020, 75, None),
        (13000, 90, None),
        (0, 90, "no NVIDIA driver"),
        (12040, 90, "driver is too old: it supports CUDA 12.4, .* built with CUDA 13.2"),
        (13000, 130, "driver is too old: it supports CUDA 13.0"),
        (13020, 70, "no code for its architecture, sm_70; build with CUDAARCHS=70"),
    ],
)
def test_what_keeps_the_cuda_kernels_from_running_is_named(
    pretended_gpu, shim_library, monkeypatch, driver, architecture, cause
):
    def find_obstacle(device):
        return shim_library.obstacle(driver, architecture, device).decode()

    module = SimpleNamespace(BUILD="nvcc", find_obstacle=find_obstacle)
    monkeypatch.setattr(cuda, "native_module", lambda: module)
    with pytest.warns(RuntimeWarning, match=cause) if cause else nullcontext():
        assert cuda.runs_on(pretended_gpu) == (cause is None)
    assert re.search(cause or "runs on cuda:0", backends()["cuda"])


ANOTHER_DEVICE = """
import torch, torch._lazy.ts_backend
from algolearn.kernels import GaussianKDE, contrastive_loss

def results(device):
    z = torch.arange(24.0).sin().reshape(8, 3).square().to(device).requires_grad_()
    kde = GaussianKDE(z.detach())
    values = [contrastive_loss(z, torch.arange(8).to(device) % 3), kde.logpdf(z).sum()]
    found = [*values, *(torch.autograd.grad(value, z)[0] for value in values), kde.loo_logpdf()]
    assert all(tensor.device == z.device for tensor in found)
    return [tensor.cpu() for tensor in found]

torch._lazy.ts_backend.init()
torch.testing.assert_close(results("lazy"), results("cpu"))
"""


def test_tensors_on_a_device_without_kernels_get_their_results_there():
    """Lazy tensors are the one device beside the CPU that every build of PyTorch has."""
    subprocess.run([sys.executable, "-c", ANOTHER_DEVICE], check=True)


def test_the_cuda_module_imports_and_checks_its_calls_without_a_device():
    module = pytest.importorskip("algolearn._kernels_cuda")
    assert "nvcc" in backends()["cuda"]
    assert module.find_obstacle(-1)
    for launch, arguments in (module.kde_float32, 19), (module.loss_float64, 10):
        with pytest.raises(RuntimeError, match="cudaSetDevice failed"):
            launch(*[2] * arguments, -1, 0)


@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_results_wait_for_work_queued_on_a_side_stream(backend):
    z = normal(2000, 8)
    device = torch.device(backend, torch.cuda.device_count() - 1)
    source, target = z.to(device), torch.zeros_like(z, device=device)
    labels = torch.arange(2000, device=device) % 5
    torch.cuda.synchronize(device)
    with torch.cuda.stream(torch.cuda.Stream(device)):
        torch.cuda._sleep(100_000_000)
        loss = contrastive_loss(target.copy_(source), labels).item()
    assert loss == pytest.approx(loss_and_gradient(z)[0].item(), rel=1e-4)
