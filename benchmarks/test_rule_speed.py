"""A run in which learned rules take every branch, beside the program's own graph."""

import numpy as np
import pytest

import algolearn as al
from timing import best_times


@pytest.mark.parametrize("name", al.programs.ALL)
def test_rules_beside_the_graph(report, name):
    program = al.programs.ALL[name]
    model = al.fit(al.sample(program, seed=0), "rules")
    inputs = np.random.default_rng(0).integers(-(10**9), 10**9, (4, 2000)).tolist()

    def running(**options):
        return lambda: [al.run(program, a, **options) for a in inputs]

    assert running(model=model)() == list(map(sorted, inputs))
    rules, own = best_times(running(model=model), running())
    report(time_ratio=rules / own, milliseconds=250 * rules)
    assert rules <= 2 * own
