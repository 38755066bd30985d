"""Sampling from a declared domain, beside a NumPy function that draws the same inputs."""

import time

import numpy as np
import pytest

import algolearn as al
from algolearn.domains import Arguments, Floats, Graphs, Integers, Lists

ROWS = 20_000


def weighted_graph_and_source(rng):
    upper = np.triu(rng.random((16, 16)) * (rng.random((16, 16)) < 0.25), 1)
    return upper + upper.T, rng.integers(16)


CASES = {
    "binary_search": (
        Arguments(Floats(), Lists(Floats(), 16, sorted=True)),
        lambda rng: (rng.random(), np.sort(rng.random(16))),
    ),
    "quicksort": (Lists(Floats(), 16), lambda rng: rng.random(16)),
    "dijkstra": (
        Arguments(Graphs(16, 0.25, weights=Floats()), Integers(0, 15)),
        weighted_graph_and_source,
    ),
}


def cpu_seconds(program, domain):
    start = time.process_time()
    al.sample(program, domain, ROWS, seed=0, threads=1)
    return time.process_time() - start


@pytest.mark.parametrize("name", CASES)
def test_declared_beside_a_function(report, name):
    rounds = [[cpu_seconds(al.programs.CLRS[name], x) for x in CASES[name]] for _ in range(5)]
    declared, function = np.min(rounds, axis=0)
    report(runs_per_second=ROWS / declared, function=ROWS / function, speed_up=function / declared)
    assert declared < function
