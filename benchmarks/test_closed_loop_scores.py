"""Accuracy for one decision beside the share of inputs sorted, and what balancing does."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

import algolearn as al
from algolearn.methods import DEFAULT_METHODS

SORTS = ["insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort"]
PRESET, INPUTS = al.PRESETS["values"], {20: 200, 64: 100}
LEARNERS = [
    (method, encoder) for encoder in ("comparison", "standardized") for method in DEFAULT_METHODS
]


@cache
def unseen_runs(sort):
    return al.sample(al.programs.ALL[sort], PRESET.test, seed=1)


@cache
def fitted(sort, method, encoder, balanced=False):
    traces = al.sample(al.programs.ALL[sort], PRESET.train, balanced=balanced, seed=0)
    model = al.fit(traces, method, **({"encoder": encoder} if encoder else {}))
    return model, al.evaluate(model, unseen_runs(sort))


def solved(sort, model, length):
    inputs = np.ceil(np.random.default_rng(length).normal(0, 100, (INPUTS[length], length)))
    return 100 * al.solve(al.programs.ALL[sort], model, inputs.astype(int).tolist()).solved


@pytest.mark.parametrize(("method", "encoder"), [("rules", None), *LEARNERS])
@pytest.mark.parametrize("sort", SORTS)
def test_decisions_and_whole_runs(report, sort, method, encoder):
    model, scores = fitted(sort, method, encoder)
    shares = {f"sorted_at_{length}": solved(sort, model, length) for length in INPUTS}
    report(wrong_in_a_million=1e6 * (1 - scores.worst_domain), **shares)
    assert scores.worst_domain > scores.baseline_worst_domain


@pytest.mark.parametrize("encoder", ["comparison", "standardized", "raw"])
@pytest.mark.parametrize("sort", SORTS)
def test_balancing_and_the_rarest_branch(report, sort, encoder):
    test = unseen_runs(sort)
    counts = Counter(zip(test.state.tolist(), test.successor.tolist(), strict=True))
    (state, successor), rows = counts.most_common()[-1]
    natural, balanced = fitted(sort, "erm", encoder)[1], fitted(sort, "erm", encoder, True)[1]
    report(
        state=state,
        successor=successor,
        percent_of_rows=100 * rows / len(test),
        branch=100 * natural.by_branch[state][successor],
        branch_balanced=100 * balanced.by_branch[state][successor],
        wrong_in_a_million=1e6 * (1 - natural.accuracy),
        wrong_in_a_million_balanced=1e6 * (1 - balanced.accuracy),
    )
    assert balanced.by_branch[state][successor] > natural.by_branch[state][successor] - 0.05
