"""Build, check and time the CUDA kernels beside PyTorch: python benchmarks/kernels_gpu.py

Needs a GPU, nvcc, a CUDA build of PyTorch and the `test` extra. It reinstalls algolearn from this
source folder into the running environment. It fails if a check does; a missed target is only
printed, since the targets are those of an H100.
"""

import argparse
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

from kernels_peers import kde_data, loss_data, pdist_loss, torch_logpdf, whitened, with_gradient

ROOT = Path(__file__).resolve().parents[1]
KDE_TARGET, LOSS_TARGET = 1e12, 10


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], cwd=ROOT, check=True)


def seconds(call, repeats: int = 1) -> float:
    """The best wall time of a call, Python's share included, once the device has finished."""

    def run() -> None:
        for _ in range(repeats):
            call()
        torch.cuda.synchronize()

    run()
    return min(timeit.repeat(run, number=1, repeat=5)) / repeats


def verdict(value: float, target: float) -> str:
    return f"  [H100 target {target:g}: {'met' if value >= target else 'MISSED'}]"


def time_kde(size: int, dtype: type, device: str, judged: bool = False) -> None:
    from algolearn.kernels import GaussianKDE

    points, queries = kde_data(size, dtype)
    kde = GaussianKDE(points)
    *white, log_norm = whitened(kde, points, queries)
    white = [torch.as_tensor(rows, device=device) for rows in white]
    ours = partial(kde.logpdf, torch.as_tensor(queries, device=device))
    peers = [partial(torch_logpdf, *white, log_norm, cells // size) for cells in (2**23, 2**28)]
    tolerance = 1e-4 if dtype is np.float32 else 1e-9
    torch.testing.assert_close(ours(), peers[0](), rtol=tolerance, atol=0)
    our_time, peer_time = seconds(ours), min(map(seconds, peers))
    rate = size**2 / our_time
    print(
        f"KDE {size:,} x {size:,} x 9, {dtype.__name__}: {1e3 * our_time:.3g} ms, "
        f"{rate:.3g} pairs/s, {peer_time / our_time:.1f}x PyTorch"
        + (verdict(rate, KDE_TARGET) if judged else "")
    )


def time_loss(rows: int, device: str, judged: bool = False) -> None:
    from algolearn.kernels import contrastive_loss

    z, labels = loss_data(rows, 16, device)

    def cdist_loss(z):
        # On a GPU this form is a matrix product, and may well beat pdist.
        distances = torch.cdist(z, z)
        terms = torch.where(labels[:, None] == labels, distances, (1.5 - distances).relu())
        return terms.square().sum() / (rows * (rows - 1))

    forms = partial(contrastive_loss, labels=labels), pdist_loss(labels), cdist_loss
    ours, *peers = (partial(with_gradient, form, z) for form in forms)
    for peer in peers:
        torch.testing.assert_close(ours(), peer(), rtol=1e-3, atol=1e-7)
    our_time = seconds(ours, repeats=10)
    over_pdist, over_cdist = (seconds(peer, repeats=10) / our_time for peer in peers)
    print(
        f"loss and gradient {rows:,} x 16, float32: {1e3 * our_time:.3g} ms, "
        f"{over_pdist:.1f}x pdist, {over_cdist:.1f}x cdist"
        + (verdict(min(over_pdist, over_cdist), LOSS_TARGET) if judged else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-build", action="store_true", help="use the installed build")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit(
            f"PyTorch {torch.__version__} finds no GPU, so nothing was built, checked or timed."
        )
    if not options.no_build:
        python("-m", "pip", "install", "--no-deps", "-e", ".", "-Ccmake.define.ALGOLEARN_CUDA=ON")
    python("-m", "pytest", "-q", "tests/kernels", "-k", "gpu")

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    time_kde(16_384, np.float32, "cuda")
    time_kde(131_072, np.float32, "cuda", judged=True)
    time_kde(131_072, np.float64, "cuda")
    time_loss(1024, "cuda")
    time_loss(8192, "cuda", judged=True)


if __name__ == "__main__":
    main()
