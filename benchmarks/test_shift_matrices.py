"""The time that whole matrices take, and their figures beside two independent estimates."""

import time
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import algolearn as al
from algolearn.experiments.shift import table_matrix
from histogram_program import largest_rectangle
from timing import cpu_times

SORTS = ["insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort"]
CPU_SECONDS = 240


def timed(function):
    """The result, the seconds on the clock, and the seconds of all cores together."""
    start, cpu = time.perf_counter(), time.process_time()
    result = function()
    return result, time.perf_counter() - start, time.process_time() - cpu


def table_5_1(rows):
    traces = al.sample(al.programs.insertion_sort, al.PRESETS["small"].train, rows, 0, threads=2)
    return al.shift.distance_matrix(traces, threads=2)


@pytest.fixture(scope="module")
def frequencies():
    return table_matrix("frequency", 2**22, seed=1).distance


@pytest.mark.parametrize("rows", [8192, 2**20])
def test_table_5_1(report, frequencies, rows):
    matrix, seconds, cpu = timed(lambda: table_5_1(rows))
    gap, floor = np.triu(abs(matrix.distance - frequencies), 1).max(), matrix.distance.diagonal()
    report(seconds=seconds, cpu_seconds=cpu, gap_to_frequencies=gap, diagonal=floor.max())
    assert gap < 0.08
    assert floor.max() < 0.05
    assert cpu < CPU_SECONDS


@pytest.mark.parametrize("name", SORTS)
def test_reference_matrix(report, shared, name):
    folder = shared / "reference-traces" / name / "test"
    matrix, seconds, cpu = timed(
        lambda: al.shift.distance_matrix(al.read_traces(folder), threads=2)
    )
    report(seconds=seconds, cpu_seconds=cpu, diagonal=matrix.distance.diagonal().max())
    assert matrix.distance.shape == (13, 13)
    assert cpu < CPU_SECONDS


def beside_boosted_trees(program, domains):
    """On 40,000 rows: the speed over the trees', our bound and theirs."""
    traces = al.sample(program, domains, 20_000, seed=1)
    table, first = np.column_stack([traces.features, traces.state]), traces.domain_index == 0
    trees, found = HistGradientBoostingClassifier(random_state=0), {}

    def ours():
        found["ours"] = al.js_distance(table[first], table[~first], threads=1)

    def peer():
        chances = cross_val_predict(trees, table, first, cv=2, method="predict_proba")
        found["peer"] = np.sqrt(1 + np.log2(chances[np.arange(len(table)), 1 * first]).mean())

    with threadpool_limits(1):
        our_time, peer_time = cpu_times(ours, peer, rounds=2)
    return peer_time / our_time, found["ours"], found["peer"]


def test_beside_boosted_trees(report):
    """A classifier's held-out loss is a lower bound too, and shows how much ours leaves."""
    cases = {name: (al.programs.ALL[name], al.PRESETS["values"].train[:2]) for name in SORTS}
    speed_ups = []
    for name, case in (cases | {"largest_rectangle": (largest_rectangle, None)}).items():
        speed_up, ours, peer = beside_boosted_trees(*case)
        speed_ups.append(speed_up)
        report(**{name: speed_up}, goal=2, bound=ours, of_the_trees=peer)
        assert ours > peer - 0.02
    report(geometric_mean=geometric_mean(speed_ups), goal=2)
    assert geometric_mean(speed_ups) >= 1.2
