"""The time that whole matrices take, and their figures beside two independent estimates."""

import time

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import algolearn as al
from algolearn.experiments.shift import table_matrix

SORTS = ["insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort"]
SECONDS = 120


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
    assert seconds < SECONDS


@pytest.mark.parametrize("name", SORTS)
def test_reference_matrix(report, shared, name):
    folder = shared / "reference-traces" / name / "test"
    matrix, seconds, cpu = timed(
        lambda: al.shift.distance_matrix(al.read_traces(folder), threads=2)
    )
    report(seconds=seconds, cpu_seconds=cpu, diagonal=matrix.distance.diagonal().max())
    assert matrix.distance.shape == (13, 13)
    assert seconds < SECONDS


@pytest.mark.parametrize("name", SORTS)
def test_beside_boosted_trees(report, name):
    """A classifier's held-out loss is a lower bound too, and shows how much ours leaves."""
    traces = al.sample(al.programs.ALL[name], al.PRESETS["values"].train[:2], seed=0)
    table = np.column_stack([traces.features, np.unique(traces.state, return_inverse=True)[1]])
    width = len(traces.feature_names)
    trees = HistGradientBoostingClassifier(
        max_leaf_nodes=15, early_stopping=True, categorical_features=[width], random_state=0
    )
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    chances = cross_val_predict(trees, table, traces.domain_index, cv=folds, method="predict_proba")
    peer = np.sqrt(1 + np.log2(chances[np.arange(len(table)), traces.domain_index]).mean())
    ours = al.shift.distance_matrix(traces).distance[0, 1]
    report(ours=ours, trees=peer)
    assert ours > peer - 0.1
