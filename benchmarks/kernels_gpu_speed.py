"""Times both kernels beside their peers, with each one's error: python kernels_gpu_speed.py DEVICE

Each case has a process of its own. All compile their peers at once, and then take turns at timing.
"""

import importlib.util
import multiprocessing
import sys
import time
import warnings
from functools import partial

import numpy as np
import torch

import kernels_peers as peers
from algolearn.kernels import GaussianKDE, contrastive_loss

HAS_KEOPS = importlib.util.find_spec("pykeops") is not None
# Past this width, a form that takes a column at a time only compiles for long, and loses.
FEW_COLUMNS = 9
CHECKED_ROWS = 1024


def density(size, width, dtype, device):
    """For each job its name, its calls, and a function that gives the error of a call's result."""
    points, queries = peers.kde_data(size, dtype, width)
    kde = GaussianKDE(points)
    *exact, log_norm = peers.whitened(kde, points.astype(float), queries.astype(float))
    exact = [torch.as_tensor(rows, device=device) for rows in exact]
    queries = torch.as_tensor(queries, device=device)
    white = [rows.to(queries.dtype).contiguous() for rows in exact]
    root = torch.as_tensor(np.linalg.cholesky(kde.covariance), device=device)
    chunk = 2**28 // size
    forms = {"compile, Gram": peers.in_chunks(torch.compile(peers.gram_sums), chunk)}
    if width <= FEW_COLUMNS:
        forms["compile, differences"] = peers.in_chunks(torch.compile(peers.difference_sums), chunk)
    if dtype is np.float32:
        forms["attention"] = peers.attention_sums
    if HAS_KEOPS:
        forms["KeOps"] = peers.keops_sums

    def error(gradient, name, result):
        expected = peers.difference_sums(exact[0], exact[1][:CHECKED_ROWS], gradient)
        found = result[:CHECKED_ROWS].double()
        if name == "ours":
            found = found @ root if gradient else found + log_norm
        return relative_error(found, expected) if gradient else (found - expected).abs().max()

    for job, gradient, ours in (
        ("density", False, partial(kde.logpdf, queries)),
        ("its gradient", True, lambda: peers.logpdf_and_gradient(kde, queries)[1]),
    ):
        calls = {name: partial(form, *white, gradient) for name, form in forms.items()}
        yield job, {"ours": ours, **calls}, partial(error, gradient)


def loss(rows, width, dtype, device):
    z, labels = peers.loss_data(rows, width, device, getattr(torch, dtype.__name__))
    forms = {"ours": contrastive_loss, "compile, Gram": torch.compile(peers.gram_loss)}
    if width <= FEW_COLUMNS:
        forms["compile, differences"] = torch.compile(peers.difference_loss)
    if HAS_KEOPS:
        forms["KeOps"] = peers.keops_loss
    losses = {name: partial(form, labels=labels) for name, form in forms.items()}
    calls = {name: partial(peers.with_gradient, own, z) for name, own in losses.items()}
    expected = peers.with_gradient(partial(peers.gram_loss, labels=labels), z.double())[1]
    yield "loss", calls, lambda _, result: relative_error(result[1], expected)


def relative_error(found, expected):
    """The worst row's, beside the length of a typical row."""
    return (found - expected).norm(dim=1).max() / expected.square().sum(1).mean().sqrt()


def seconds(call, device):
    """The best of five rounds of 20 ms or more on the clock, with Python's share."""

    def timed(repeats):
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        if device != "cpu":
            torch.cuda.synchronize(device)
        return (time.perf_counter() - start) / repeats

    timed(1)
    repeats = int(0.02 / timed(1)) + 1
    return min(timed(repeats) for _ in range(5))


def measure(case, device, compiled, turn, next_turn):
    kernel, size, width, dtype = case
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "TensorFloat32")  # It has three digits, so it is left off.
    try:
        try:
            jobs = list(kernel(size, width, dtype, device))
            for job, calls, _ in jobs:
                calls["ours"]()
                for name in list(calls)[1:]:
                    try:
                        calls[name]()
                    except Exception as error:
                        print(f"{name} is left out of {job}, {size:,} x {width}: {error!s:.300}")
                        del calls[name]
                    torch.cuda.empty_cache()
        finally:
            compiled.wait()
            turn.wait()
        for job, calls, error in jobs:
            times = {name: seconds(call, device) for name, call in calls.items()}
            best = min(own for name, own in times.items() if name != "ours")
            cells = [
                f"{name} {1e3 * times[name]:.3g} ({error(name, call()):.0e})"
                for name, call in calls.items()
            ]
            title = f"{job}, {size:,} x {width}, {dtype.__name__}"
            print(f"{title}: {best / times['ours']:.2f}x | " + " | ".join(cells), flush=True)
        torch.cuda.empty_cache()
    finally:
        next_turn.set()
        compiled.wait()  # A process that ends would disturb the others' times.


def main(device):
    if device == "cpu":
        cases = [(density, 512, 2, np.float32), (loss, 512, 2, np.float32)]
    else:
        cases = [
            *[(density, 131_072, width, np.float32) for width in (2, 4, 9, 32, 64)],
            *[(density, 32_768, width, np.float64) for width in (2, 9, 64)],
            *[(loss, 8192, width, np.float32) for width in (2, 16, 64, 128)],
            (density, 256, 9, np.float32),
            (loss, 256, 16, np.float32),
        ]
    if HAS_KEOPS:
        import pykeops.torch  # noqa: F401  It builds its own modules once, at the first import.
    else:
        print("KeOps is not installed, and is left out.")
    print("job: speed over the best peer's | name, ms (error)", flush=True)
    context = multiprocessing.get_context("spawn")
    compiled, turns = context.Barrier(len(cases)), [context.Event() for _ in range(len(cases) + 1)]
    turns[0].set()
    processes = [
        context.Process(target=measure, args=(case, device, compiled, *turns[i : i + 2]))
        for i, case in enumerate(cases)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


if __name__ == "__main__":
    main(*sys.argv[1:])
