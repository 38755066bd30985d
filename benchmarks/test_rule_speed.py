"""Learning rules from noisy rows, and running them beside the program's own graph."""

import numpy as np
import pytest

import algolearn as al
from timing import cpu_times


@pytest.mark.parametrize("name", al.programs.ALL)
def test_rules_beside_the_graph(report, monkeypatch, name):
    # Otherwise one of the two may be compiled some rounds before the other.
    monkeypatch.setenv("ALGOLEARN_BACK_END", "native")
    program = al.programs.ALL[name]
    model = al.fit(al.sample(program, seed=0), "rules")
    inputs = np.random.default_rng(0).integers(-(10**9), 10**9, (4, 2000)).tolist()

    def running(**options):
        return lambda: [al.run(program, a, **options) for a in inputs]

    assert running(model=model)() == list(map(sorted, inputs))
    rules, own = cpu_times(running(model=model), running(), rounds=15)
    report(time_ratio=rules / own, milliseconds=250 * rules)
    assert rules <= 2 * own


@pytest.mark.parametrize(("states", "rows", "wrong"), [(1, 2000, 1), (10, 20_000, 200)])
def test_learning_amid_wrong_rows(report, states, rows, wrong):
    rng, every = np.random.default_rng(0), np.arange(rows)
    values, state = rng.integers(0, 100, (rows, 10)), rng.integers(0, states, rows)
    less = values[every, state] < values[every, (state + 1) % 10]
    traces = al.Traces(values, state, less ^ (every < wrong))
    assert sum(rule.errors for rule in al.fit(traces, "rules").rules) == wrong
    (seconds,) = cpu_times(lambda: al.fit(traces, "rules"))
    report(seconds=seconds)
    assert seconds < 10
