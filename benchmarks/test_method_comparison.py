"""Every method with its defaults on the reference traces: worst-domain accuracy and time."""

import time

import pytest

import algolearn as al
from algolearn.methods import DEFAULT_METHODS

TARGETS = {"insertion_sort": 99, "quick_sort": 99, "heap_sort": 95, "top_down_merge_sort": 95}


@pytest.mark.benchmark(group="methods: all five on one sort")
@pytest.mark.parametrize("sort", TARGETS)
def test_every_method_reaches_its_target(sort, shared, benchmark, report):
    folder = shared / "reference-traces" / sort
    training, test = al.read_traces(folder / "train"), al.read_traces(folder / "test")
    worst, seconds = {}, {}

    def compare():
        for method in DEFAULT_METHODS:
            start = time.perf_counter()
            scores = al.evaluate(al.fit(training, method), test)
            seconds[f"{method}_seconds"] = time.perf_counter() - start
            worst[method] = 100 * scores.worst_domain
        return 100 * scores.baseline_worst_domain

    report(baseline=benchmark.pedantic(compare), **worst)
    report(**seconds)
    assert min(worst.values()) >= TARGETS[sort]
