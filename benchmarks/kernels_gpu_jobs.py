"""What kernels_gpu.py runs on the device: python kernels_gpu_jobs.py JOB DEVICE"""

import sys
import time
from functools import partial

import numpy as np
import torch
from sklearn.cluster import KMeans

import algolearn as al
from algolearn.kernels import GaussianKDE, backends, contrastive_loss
from algolearn.kernels.devices import kernel_device
from algolearn.methods import DIBE
from kernels_peers import logpdf_and_gradient, loss_data, with_gradient


def edges(device: str) -> None:
    """For compute-sanitizer: every kernel, on sizes that end inside a tile, whole and in shares."""
    for dtype in torch.float32, torch.float64:
        for rows, width in (
            (3, 1),
            (131, 17),
            (4100, 3),
            (300, 6),
            (600, 9),
            (150, 33),
            (300, 65),
            (300, 129),
        ):
            z, labels = loss_data(rows, width, device, dtype)
            kde = GaussianKDE(z.detach())
            for queries in z[:70].detach(), z[:70].detach() + 1000:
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


def main(job: str, device: str) -> None:
    if device != "cpu":
        # Otherwise the CPU kernels would do the work, and pass for the CUDA ones.
        if kernel_device(device) is None:
            sys.exit(f"The CUDA kernels do not run on {device}: {backends()['cuda']}")
        print(f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}")
    {"edges": edges, "methods": methods, "shift": shift}[job](device)


if __name__ == "__main__":
    main(*sys.argv[1:])
