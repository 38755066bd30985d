"""The error of `js_distance` over fresh samples, and the time of one call."""

import runpy
import time
from pathlib import Path

import numpy as np
import pytest

import algolearn as al

CASES = runpy.run_path(str(Path(__file__).parents[1] / "tests/shift/shift_cases.py"))
ROWS, DRAWS = 8192, 10


@pytest.mark.parametrize(
    ("case", "width", "sizes", "allowed"),
    [
        *(("moved", width, (0, 0.5, 1, 2, 4), 0.04) for width in (1, 3, 9)),
        *(("widened", width, (1.1, 1.5, 2), 0.04) for width in (1, 3, 9)),
        *(("bimodal", width, (0.95,), 0.06) for width in (9, 25)),
    ],
)
def test_error_over_draws(report, case, width, sizes, allowed):
    rng, errors, times = np.random.default_rng([width, len(sizes)]), [], []
    for size in sizes * DRAWS:
        a, b, truth = CASES[case](rng, ROWS, width, size)
        start = time.process_time()
        errors.append(abs(al.js_distance(a, b, threads=1) - truth))
        times.append(time.process_time() - start)
    report(mean_error=np.mean(errors), worst_error=max(errors), seconds=np.median(times))
    assert max(errors) < allowed


@pytest.mark.parametrize("correlation", [0.5, 0.9, 0.99, 0.999])
def test_error_on_dependent_rows(report, correlation):
    rng, same, moved = np.random.default_rng(0), [], []
    for _ in range(DRAWS):
        a, b = (CASES["autoregressive"](rng, ROWS, 3, correlation) for _ in "ab")
        same.append(al.shift.compare(a, b).distance)
        moved.append(al.shift.compare(a, b + np.array([2, 0, 0])).distance)
    same, moved = ([x for x in found if not np.isnan(x)] for found in (same, moved))
    report(
        cannot_tell=2 * DRAWS - len(same) - len(moved),
        worst_false_distance=max(same, default=0),
        worst_error_where_truly_0_697=max((abs(x - 0.697) for x in moved), default=0),
    )
    assert max(same, default=0) < 0.2
