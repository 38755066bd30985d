"""What kernels_gpu.py runs on the device: python kernels_gpu_jobs.py JOB DEVICE"""

import sys
import time
import timeit
from functools import partial

import numpy as np
import torch
from sklearn.cluster import KMeans

import algolearn as al
from algolearn.kernels import GaussianKDE, backends, contrastive_loss
from algolearn.kernels.devices import kernel_device
from algolearn.methods import DIBE
from kernels_peers import (
    kde_data,
    logpdf_and_gradient,
    loss_data,
    pdist_loss,
    torch_logpdf,
    torch_logpdf_and_gradient,
    whitened,
    with_gradient,
)

KDE_TARGET, LOSS_TARGET = 1e12, 10


def edges(device: str) -> None:
    """For compute-sanitizer: every kernel, on sizes that end inside a tile, whole and in shares."""
    for dtype in torch.float32, torch.float64:
        for rows, width in (3, 1), (131, 17), (4100, 3):
            z, labels = loss_data(rows, width, device, dtype)
            kde = GaussianKDE(z.detach())
            for queries in z[:70].detach(), z[:70].detach() + 100:
                assert kde.logpdf(queries).isfinite().all()
                assert logpdf_and_gradient(kde, queries)[1].isfinite().all()
            loss = partial(contrastive_loss, labels=labels[:1030])
            assert with_gradient(loss, z[:1030])[1].isfinite().all()
            assert loss(z[:1030].detach()).isfinite()


def methods(device: str) -> None:
    train, test = al.sample(al.programs.insertion_sort, rows=1024, seed=0).split(seed=0)
    # With a fixed number of clusters DIBE needs no kneed, which few machines have installed.
    dibe = DIBE(clusterer=KMeans(4, n_init=1, random_state=0))
    for method in "erm", "mldg", "fish", dibe, "ggd":
        start = time.perf_counter()
        model = al.fit(train, method, encoder="comparison", steps=200, device=device)
        seconds, scores = time.perf_counter() - start, al.evaluate(model, test)
        print(f"{getattr(method, 'name', method)}: {seconds:.1f} s, accuracy {scores.accuracy:.3f}")
        assert scores.accuracy > 0.9


def shift(device: str) -> None:
    traces = al.sample(al.programs.insertion_sort, al.PRESETS["values"].train[:3], 4096, seed=0)
    distances = []
    for own in device, "cpu":
        start = time.perf_counter()
        distances.append(al.shift.distance_matrix(traces, device=own).distance)
        print(f"a 3 x 3 matrix on {own}: {time.perf_counter() - start:.1f} s")
    # Rounding can tip a close choice of columns or bandwidth.
    np.testing.assert_allclose(*distances, atol=0.02)


def speed(device: str) -> None:
    many_points, many_rows = (2048, 512) if device == "cpu" else (131_072, 8192)
    _time_kde(many_points // 8, np.float32, device)
    _time_kde(many_points, np.float32, device, judged=True)
    _time_kde(many_points, np.float64, device)
    _time_loss(many_rows // 8, device)
    _time_loss(many_rows, device, judged=True)


def _seconds(call, device: str, repeats: int = 1) -> float:
    """The best wall time of a call, Python's share included, once the device has finished."""

    def run() -> None:
        for _ in range(repeats):
            call()
        if device != "cpu":
            torch.cuda.synchronize(device)

    run()
    return min(timeit.repeat(run, number=1, repeat=3)) / repeats


def _verdict(value: float, target: float) -> str:
    return f"  [H100 target {target:g}: {'met' if value >= target else 'MISSED'}]"


def _time_kde(size: int, dtype: type, device: str, judged: bool = False) -> None:
    points, queries = kde_data(size, dtype)
    kde = GaussianKDE(points)
    *white, log_norm = whitened(kde, points, queries)
    white = [torch.as_tensor(rows, device=device) for rows in white]
    queries = torch.as_tensor(queries, device=device)
    tolerance = 1e-4 if dtype is np.float32 else 1e-9
    expected = torch_logpdf(*white, log_norm, 1024)
    torch.testing.assert_close(kde.logpdf(queries), expected, rtol=tolerance, atol=0)
    for name, ours, peer in (
        ("density", partial(kde.logpdf, queries), torch_logpdf),
        ("with gradient", partial(logpdf_and_gradient, kde, queries), torch_logpdf_and_gradient),
    ):
        our_time = _seconds(ours, device)
        peer_time = min(
            _seconds(partial(peer, *white, log_norm, cells // size), device)
            for cells in (2**23, 2**28)
        )
        rate = size**2 / our_time
        print(
            f"{name}, {size:,} x {size:,} x 9, {dtype.__name__}: {1e3 * our_time:.3g} ms, "
            f"{rate:.3g} pairs/s, {peer_time / our_time:.1f}x PyTorch"
            + (_verdict(rate, KDE_TARGET) if judged and name == "density" else "")
        )


def _time_loss(rows: int, device: str, judged: bool = False) -> None:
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
    our_time = _seconds(ours, device, repeats=10)
    over_pdist, over_cdist = (_seconds(peer, device, repeats=10) / our_time for peer in peers)
    print(
        f"loss and gradient, {rows:,} x 16, float32: {1e3 * our_time:.3g} ms, "
        f"{over_pdist:.1f}x pdist, {over_cdist:.1f}x cdist"
        + (_verdict(min(over_pdist, over_cdist), LOSS_TARGET) if judged else "")
    )


def main(job: str, device: str) -> None:
    if device != "cpu":
        # Otherwise the CPU kernels would do the work, and pass for the CUDA ones.
        if kernel_device(device) is None:
            sys.exit(f"The CUDA kernels do not run on {device}: {backends()['cuda']}")
        print(f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}")
    {"edges": edges, "methods": methods, "shift": shift, "speed": speed}[job](device)


if __name__ == "__main__":
    main(*sys.argv[1:])
