"""The package from several threads, after a fork, and in either import order with torch."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import algolearn as al


def native_work(seed):
    traces = al.sample(al.programs.heap_sort, [al.Domain()], 3000, seed, threads=3)
    model = al.fit(traces, "rules")
    points = np.random.default_rng(seed).normal(size=(1500, 3))
    return (
        traces.features.tolist(),
        al.run(al.programs.heap_sort, range(300, 0, -1), model=model),
        al.GaussianKDE(points).logpdf(points).tolist(),
    )


def test_python_threads_get_what_one_thread_gets():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(native_work, range(8)))
    assert together == [native_work(seed) for seed in range(8)]


def test_threads_that_train_at_once_get_what_one_thread_gets():
    traces = al.sample(al.programs.insertion_sort, rows=200, seed=0)

    def weights(seed):
        arrays = al.fit(traces, seed=seed, steps=30).contents()[1]
        return [array.tolist() for array in arrays.values()]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(weights, range(8)))
    assert together == [weights(seed) for seed in range(8)]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_works_after_its_parent_has():
    expected = native_work(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(native_work, (0,)).get(timeout=300) == expected


@pytest.mark.parametrize("imports", ["torch, algolearn as al", "algolearn as al, torch"])
def test_either_import_order_with_torch(imports):
    script = f"""
import {imports}
z = torch.tensor([[0.0], [3.0]], requires_grad=True)
al.contrastive_loss(z, torch.tensor([0, 0])).backward()
print(z.grad.flatten().tolist(), al.run(al.programs.quick_sort, [2, 1]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "[-6.0, 6.0] [1, 2]\n"
