"""The CPU kernels beside their peers, on the same threads, and their memory.

ALGOLEARN_SIMD=avx2 times the narrower kernels, which owe two thirds of each ratio.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from algolearn.kernels import GaussianKDE, contrastive_loss, cpu
from kernels_peers import (
    attention_sums,
    gram_loss,
    kde_data,
    logpdf_and_gradient,
    loss_data,
    pdist_loss,
    torch_logpdf,
    torch_logpdf_and_gradient,
    torch_logpdf_and_gradient_by_hand,
    whitened,
    with_gradient,
)
from timing import best_times

SIZE, WIDTH = 16_384, 9
BILLION_PAIRS = SIZE**2 / 1e9
# The share of each ratio that an instruction set owes. The baseline has none.
OWED = {"avx512": 1, "avx2": 2 / 3, "baseline": 0}[cpu.instruction_set()]


def times_on(threads, *functions, rounds=5):
    """CPU time would hide what a second thread gains."""
    clock = time.process_time if threads == 1 else time.perf_counter
    return best_times(*functions, rounds=rounds, clock=clock)


@pytest.fixture(autouse=True)
def flushed_subnormals():
    """Most terms of a density underflow, and subnormal results could slow PyTorch down."""
    torch.set_flush_denormal(True)
    yield
    torch.set_flush_denormal(False)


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
    our_time, fit_time, far_time, *peer_times = times_on(threads, ours, fit, far, *peers)
    ratio = min(peer_times) / our_time
    report(
        ms=1e3 * our_time,
        fit_ms=1e3 * fit_time,
        far_queries_ms=1e3 * far_time,
        torch_ms=1e3 * min(peer_times),
        torch_chunk_1024_ms=1e3 * peer_times[-1],
        ratio=ratio,
        goal=8,
        billion_pairs_a_second=BILLION_PAIRS / our_time,
        core_peak_billion_fma=fma_peak / 1e9,
        # One for each dimension, and four in the polynomial for 2^x.
        share_of_peak=SIZE**2 * (WIDTH + 4) / our_time / (threads * fma_peak),
    )
    assert ratio >= 4 * OWED


@pytest.mark.parametrize("gradient", [False, True], ids=["values", "gradient"])
@pytest.mark.parametrize("width", [9, 64])
def test_kde_beside_fused_attention(report, threads, width, gradient):
    points, queries = kde_data(SIZE, np.float32, width)
    kde = GaussianKDE(points, threads=threads)
    *white, log_norm = whitened(kde, points, queries)
    peer = partial(attention_sums, *map(torch.from_numpy, white))
    queries = torch.from_numpy(queries)
    torch.testing.assert_close(kde.logpdf(queries), peer(False) - log_norm, rtol=1e-4, atol=0)
    ours = partial(logpdf_and_gradient, kde) if gradient else kde.logpdf
    our_time, peer_time = times_on(
        threads, partial(ours, queries), partial(peer, gradient), rounds=3
    )
    report(ms=1e3 * our_time, attention_ms=1e3 * peer_time, ratio=peer_time / our_time, goal=2)
    assert peer_time / our_time >= OWED


def test_kde_gradient_beside_torch(report, threads):
    points, queries = kde_data(SIZE, np.float32)
    kde = GaussianKDE(points, threads=threads)
    *white, log_norm = whitened(kde, points, queries)
    peers = [
        partial(peer, *map(torch.from_numpy, white), log_norm, chunk)
        for peer in (torch_logpdf_and_gradient, torch_logpdf_and_gradient_by_hand)
        for chunk in (8, 32, 128)
    ]
    ours = partial(logpdf_and_gradient, kde, torch.from_numpy(queries))
    values, gradient = ours()
    # The peers give the gradient in whitened coordinates.
    expected = values, gradient @ torch.from_numpy(np.linalg.cholesky(kde.covariance)).float()
    for peer in peers[1::3]:
        torch.testing.assert_close(peer(), expected, rtol=1e-3, atol=1e-3)
    our_time, *peer_times = times_on(threads, ours, *peers, rounds=3)
    ratio = min(peer_times[:3]) / our_time
    report(ms=1e3 * our_time, ratio=ratio, goal=8, ratio_by_hand=min(peer_times[3:]) / our_time)
    assert ratio >= 4 * OWED


@pytest.mark.parametrize(("dtype", "target"), [(np.float32, 1 / 3), (np.float64, 1 / 2)])
def test_kde_skips_far_points(report, dtype, target):
    size, few = 200_000, 1024
    points, queries = kde_data(size, dtype, width=2)
    kde = GaussianKDE(points, threads=1)
    # So few queries are not sorted, and meet every point.
    calls = partial(kde.logpdf, queries), partial(kde.logpdf, queries[:few])
    np.testing.assert_allclose(calls[0]()[:few], calls[1](), rtol=100 * np.finfo(dtype).eps ** 0.85)
    our_time, few_time = times_on(1, *calls, rounds=2)
    share = our_time / (few_time * size / few)
    report(seconds=our_time, share_of_all_pairs=share)
    assert share <= target


@pytest.mark.parametrize(
    ("size", "count", "width"),
    [
        *[(2048, 2048, width) for width in (1, 3, 30, 100)],
        *[(10, 1, 1), (10, 10, 3), (100, 1, 30), (200, 10, 100), (100_000, 1, 1)],
    ],
)
def test_kde_of_any_shape_beside_scipy(report, size, count, width):
    points, queries = kde_data(size, np.float64, width)
    queries = queries[:count]
    fits = partial(GaussianKDE, points, threads=1), partial(gaussian_kde, points.T, "silverman")
    kde, peer = (fit() for fit in fits)
    np.testing.assert_allclose(kde.logpdf(queries), peer.logpdf(queries.T), rtol=1e-9)
    calls = [
        *fits,
        *(partial(kde.logpdf, queries), partial(peer.logpdf, queries.T)),
        *(partial(kde.pdf, queries), partial(peer.pdf, queries.T)),
    ]
    repeats = 20 if size < 1000 else 1
    runs = [lambda call=call: [call() for _ in range(repeats)] for call in calls]
    with threadpool_limits(1):
        times = np.reshape(times_on(1, *runs, rounds=3 if count > 1000 else 15), (3, 2)) / repeats
    fit, logpdf, pdf = times
    report(
        ms=1e3 * logpdf[0],
        logpdf_ratio=logpdf[1] / logpdf[0],
        pdf_ratio=pdf[1] / pdf[0],
        ratio_with_fit=(fit + logpdf)[1] / (fit + logpdf)[0],
    )
    # A call on a few points is mostly Python's, and there the two are about level.
    assert logpdf[0] <= 1.2 * logpdf[1]
    assert pdf[0] <= 1.2 * pdf[1]


def test_kde_float64_beside_scipy(benchmark, report, threads, fma_peak):
    points, queries = kde_data(SIZE, np.float64)
    ours = partial(GaussianKDE(points, threads=threads).logpdf, queries)
    peer = partial(gaussian_kde(points.T, "silverman").logpdf, queries.T)
    np.testing.assert_allclose(benchmark.pedantic(ours, rounds=5), peer(), rtol=1e-9)
    our_time, peer_time = times_on(threads, ours, peer, rounds=2)
    report(
        ms=1e3 * our_time,
        scipy_ms=1e3 * peer_time,
        ratio=peer_time / our_time,
        goal=30,
        billion_pairs_a_second=BILLION_PAIRS / our_time,
        # The polynomial takes nine, and a vector holds half as many numbers.
        share_of_peak=SIZE**2 * (WIDTH + 9) / our_time / (threads * fma_peak / 2),
    )
    assert peer_time / our_time >= 15 * OWED


def test_kde_float64_beside_scikit_learn(report):
    points, queries = kde_data(SIZE, np.float64)
    kde = GaussianKDE(points, threads=1)
    white_points, white_queries, log_norm = whitened(kde, points, queries)
    tree = KernelDensity(bandwidth=1).fit(white_points)
    shift = np.log(SIZE) + WIDTH * np.log(2 * np.pi) / 2 - log_norm
    np.testing.assert_allclose(
        kde.logpdf(queries[:99]), tree.score_samples(white_queries[:99]) + shift, rtol=1e-6
    )
    our_time, peer_time = times_on(
        1, partial(kde.logpdf, queries), partial(tree.score_samples, white_queries), rounds=2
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
    our_time, peer_time = times_on(threads, partial(kde.logpdf, queries), peer, rounds=3)
    report(ms=1e3 * our_time, keops_ms=1e3 * peer_time, ratio=peer_time / our_time)
    assert our_time < peer_time


def beside(threads, peer_loss, z, labels):
    """The seconds of a call with its gradient: ours, then the peer's, which must agree."""
    calls = [
        partial(with_gradient, loss, z)
        for loss in (partial(contrastive_loss, labels=labels), peer_loss)
    ]
    torch.testing.assert_close(calls[0](), calls[1](), rtol=1e-3, atol=1e-7)
    # Calls run in a row, as in training, so that a short one is not timed on cold caches.
    repeats = max(3, 8192 // len(z))
    runs = [lambda call=call: [call() for _ in range(repeats)] for call in calls]
    return [seconds / repeats for seconds in times_on(threads, *runs)]


@pytest.mark.parametrize(
    ("rows", "width", "held", "goal"), [(64, 11, 1, 2), (1024, 16, 6, 15), (4096, 16, 6, 15)]
)
def test_loss_beside_pdist(report, threads, rows, width, held, goal):
    z, labels = loss_data(rows, width)
    our_time, peer_time = beside(threads, pdist_loss(labels), z, labels)
    report(
        ms=1e3 * our_time,
        pdist_ms=1e3 * peer_time,
        ratio=peer_time / our_time,
        goal=goal,
    )
    assert peer_time / our_time >= (held if threads == 1 else 1) * OWED


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from within the compiler
@pytest.mark.parametrize(("rows", "width"), [(1024, 16), (4096, 16), (4096, 128)])
def test_loss_beside_the_compiled_gram_form(report, threads, rows, width):
    z, labels = loss_data(rows, width)
    compiled = torch.compile(gram_loss, dynamic=False)
    our_time, peer_time = beside(threads, partial(compiled, labels=labels), z, labels)
    report(ms=1e3 * our_time, compiled_ms=1e3 * peer_time, ratio=peer_time / our_time, goal=2)
    assert peer_time / our_time >= 2 * OWED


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

    our_time, peer_time = beside(threads, peer, z, labels)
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
@pytest.mark.parametrize(("kernel", "size"), [("kde", SIZE), ("loss", 8192)])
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
