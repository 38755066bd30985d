"""The CPU kernels beside their peers, on the same threads, and their memory.

ALGOLEARN_SIMD=avx2 times the narrower kernels, against half the targets.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from algolearn.kernels import GaussianKDE, contrastive_loss, cpu
from kernels_peers import kde_data, loss_data, pdist_loss, torch_logpdf, whitened, with_gradient
from timing import best_times

SIZE, WIDTH = 16_384, 9
BILLION_PAIRS = SIZE**2 / 1e9
# The share of each target that an instruction set owes. The baseline has none.
OWED = {"avx512": 1, "avx2": 0.5, "baseline": 0}[cpu.instruction_set()]


@pytest.fixture(params=[1, 2], ids=["1 thread", "2 threads"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    with threadpool_limits(request.param):
        yield request.param
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def fma_peak(tmp_path_factory):
    """Float32 multiply-adds a second on one core, at the width of the kernels in use."""
    flags = {
        "avx512": ["-DBYTES=64", "-mavx512f"],
        "avx2": ["-DBYTES=32", "-mavx2", "-mfma"],
        "baseline": ["-DBYTES=16"],
    }[cpu.instruction_set()]
    source = Path(__file__).with_name("kernels_fma_peak.cpp")
    program = tmp_path_factory.mktemp("peak") / "peak"
    subprocess.run(["c++", "-O3", "-ffp-contract=fast", *flags, source, "-o", program], check=True)
    return float(subprocess.check_output([program]))


def test_kde_float32_beside_torch(benchmark, report, threads, fma_peak):
    points, queries = kde_data(SIZE, np.float32)
    kde = GaussianKDE(points, threads=threads)
    *white, log_norm = whitened(kde, points, queries)
    # PyTorch gets the chunk size that suits it best here.
    peers = [
        partial(torch_logpdf, *map(torch.from_numpy, white), log_norm, chunk)
        for chunk in (8, 32, 128, 1024)
    ]
    ours = partial(kde.logpdf, queries)
    np.testing.assert_allclose(benchmark.pedantic(ours, rounds=5), peers[1](), rtol=1e-4)
    fit = partial(GaussianKDE, points, threads=threads)
    far = partial(kde.logpdf, 30 * queries)
    our_time, fit_time, far_time, *peer_times = best_times(ours, fit, far, *peers)
    ratio = min(peer_times) / our_time
    report(
        ms=1e3 * our_time,
        fit_ms=1e3 * fit_time,
        far_queries_ms=1e3 * far_time,
        torch_ms=1e3 * min(peer_times),
        torch_chunk_1024_ms=1e3 * peer_times[-1],
        ratio=ratio,
        billion_pairs_a_second=BILLION_PAIRS / our_time,
        core_peak_billion_fma=fma_peak / 1e9,
        # One for each dimension, and four in the polynomial for 2^x.
        share_of_peak=SIZE**2 * (WIDTH + 4) / our_time / (threads * fma_peak),
    )
    assert ratio >= 8 * OWED


def test_kde_float64_beside_scipy(benchmark, report, threads, fma_peak):
    points, queries = kde_data(SIZE, np.float64)
    ours = partial(GaussianKDE(points, threads=threads).logpdf, queries)
    peer = partial(gaussian_kde(points.T, "silverman").logpdf, queries.T)
    np.testing.assert_allclose(benchmark.pedantic(ours, rounds=5), peer(), rtol=1e-9)
    our_time, peer_time = best_times(ours, peer, rounds=2)
    report(
        ms=1e3 * our_time,
        scipy_ms=1e3 * peer_time,
        ratio=peer_time / our_time,
        billion_pairs_a_second=BILLION_PAIRS / our_time,
        # The polynomial takes nine, and a vector holds half as many numbers.
        share_of_peak=SIZE**2 * (WIDTH + 9) / our_time / (threads * fma_peak / 2),
    )
    assert peer_time / our_time >= 30 * OWED


def test_kde_float64_beside_scikit_learn(report):
    points, queries = kde_data(SIZE, np.float64)
    kde = GaussianKDE(points, threads=1)
    white_points, white_queries, log_norm = whitened(kde, points, queries)
    tree = KernelDensity(bandwidth=1).fit(white_points)
    shift = np.log(SIZE) + WIDTH * np.log(2 * np.pi) / 2 - log_norm
    np.testing.assert_allclose(
        kde.logpdf(queries[:99]), tree.score_samples(white_queries[:99]) + shift, rtol=1e-6
    )
    our_time, peer_time = best_times(
        partial(kde.logpdf, queries), partial(tree.score_samples, white_queries), rounds=2
    )
    report(ms=1e3 * our_time, scikit_learn_ms=1e3 * peer_time, ratio=peer_time / our_time)
    assert our_time < peer_time


@pytest.mark.filterwarnings("ignore")  # KeOps leaves files open as it compiles.
def test_kde_float32_beside_keops(report, threads):
    lazy = pytest.importorskip("pykeops.numpy").LazyTensor
    points, queries = kde_data(SIZE, np.float32)
    kde = GaussianKDE(points, threads=threads)
    white_points, white_queries, log_norm = whitened(kde, points, queries)

    def peer():
        exponents = -0.5 * lazy(white_queries[:, None]).sqdist(lazy(white_points[None]))
        return exponents.logsumexp(axis=1, backend="CPU")[:, 0] - log_norm

    np.testing.assert_allclose(kde.logpdf(queries), peer(), rtol=1e-4)
    our_time, peer_time = best_times(partial(kde.logpdf, queries), peer, rounds=3)
    report(ms=1e3 * our_time, keops_ms=1e3 * peer_time, ratio=peer_time / our_time)
    assert our_time < peer_time


def beside(peer_loss, z, labels):
    """The seconds of a call with its gradient: ours, then the peer's, which must agree."""
    calls = [
        partial(with_gradient, loss, z)
        for loss in (partial(contrastive_loss, labels=labels), peer_loss)
    ]
    torch.testing.assert_close(calls[0](), calls[1](), rtol=1e-3, atol=1e-7)
    # Calls run in a row, as in training, so that a short one is not timed on cold caches.
    repeats = max(3, 8192 // len(z))
    runs = [lambda call=call: [call() for _ in range(repeats)] for call in calls]
    return [seconds / repeats for seconds in best_times(*runs)]


@pytest.mark.parametrize(
    ("rows", "width", "target"), [(64, 11, 1), (1024, 16, 10 * OWED), (4096, 16, 10 * OWED)]
)
def test_loss_beside_pdist(report, threads, fma_peak, rows, width, target):
    z, labels = loss_data(rows, width)
    our_time, peer_time = beside(pdist_loss(labels), z, labels)
    report(
        ms=1e3 * our_time,
        pdist_ms=1e3 * peer_time,
        ratio=peer_time / our_time,
        # For each pair and dimension: one in the distance, and one in each row's gradient.
        share_of_peak=rows * (rows - 1) / 2 * 3 * width / our_time / (threads * fma_peak),
    )
    assert peer_time / our_time >= target


@pytest.mark.parametrize(("rows", "width"), [(64, 11), (1024, 16), (4096, 16)])
def test_loss_beside_pytorch_metric_learning(report, threads, rows, width):
    pytest.importorskip("pytorch_metric_learning")
    from pytorch_metric_learning import distances, losses, reducers

    z, labels = loss_data(rows, width)
    terms = losses.ContrastiveLoss(
        neg_margin=1.5,
        distance=distances.LpDistance(normalize_embeddings=False),
        reducer=reducers.DoNothingReducer(),
    )

    def peer(z):
        # Its terms are not squared, and it counts each pair twice.
        parts = terms(z, labels)
        total = sum(parts[name]["losses"].square().sum() for name in ("pos_loss", "neg_loss"))
        return total / (rows * (rows - 1))

    our_time, peer_time = beside(peer, z, labels)
    report(ms=1e3 * our_time, peer_ms=1e3 * peer_time, ratio=peer_time / our_time)
    assert our_time < peer_time


MEMORY = """
import re, sys
from pathlib import Path
import numpy as np
from kernels_peers import kde_data, loss_data, with_gradient
from algolearn.kernels import GaussianKDE, contrastive_loss

def prepare(size):
    if sys.argv[1] == "kde":
        points, queries = kde_data(size, np.float32)
        return lambda: GaussianKDE(points).logpdf(queries)
    z, labels = loss_data(size, 16)
    return lambda: with_gradient(lambda z: contrastive_loss(z, labels), z)

def kibibytes(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

prepare(100)()
call = prepare(int(sys.argv[2]))
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
before = kibibytes("VmRSS")
call()
print(kibibytes("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(("kernel", "size"), [("kde", SIZE), ("loss", 4096)])
def test_memory_is_linear(report, kernel, size):
    # With a fixed threshold malloc maps large blocks afresh, so none hides in memory freed earlier.
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}
    small, large = (
        int(
            subprocess.check_output(
                [sys.executable, "-c", MEMORY, kernel, str(rows)],
                cwd=Path(__file__).parent,
                env=environment,
            )
        )
        for rows in (size, 10 * size)
    )
    report(mib=small / 1024, mib_at_ten_times=large / 1024, growth=large / small)
    assert large < 13 * small  # A matrix of all pairs would grow a hundredfold.
