"""How the kernels are chosen, started, threaded and stopped."""

import _thread
import subprocess
import sys
import threading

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
    monkeypatch.setattr(cuda, "_MIN_POINTS", 20)  # more shares than tiles, so that some are empty
    monkeypatch.setattr(cuda, "_MIN_LOSS_ROWS", 40)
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


def test_a_build_without_cuda_says_how_to_rebuild(monkeypatch):
    monkeypatch.setitem(sys.modules, "algolearn._kernels_cuda", None)
    monkeypatch.setattr(cuda, "holds", lambda tensor: True)
    assert backends()["cuda"] == "not built"
    z = normal(4, 2)
    for call in loss_and_gradient, GaussianKDE(z).logpdf:
        with pytest.raises(BackendError, match="ALGOLEARN_CUDA=ON"):
            call(z)


def test_the_cuda_module_imports_and_checks_its_calls_without_a_device():
    module = pytest.importorskip("algolearn._kernels_cuda")
    assert "nvcc" in backends()["cuda"]
    for launch in module.kde_float32, module.loss_float64:
        with pytest.raises(RuntimeError, match="cudaSetDevice failed"):
            launch(0, 0, 0, 0, 2, 2, 2, 2, 1, -1, 0)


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
