import numpy as np
import pytest

import algolearn as al
from algolearn.domains import Arguments, Integers, Lists


def count_above(a, limit):
    count = 0
    for x in a:
        if x > limit:
            count += 1
    return count


def test_decisions_are_the_steps_with_several_successors():
    traces = al.record(count_above, [([5, 1, 7], 4), ([], 0)]).traces()
    frame = traces.to_pandas()
    assert frame["(turns)"].tolist() == [0, 0, 1, 0, 2, 0, 3, 0]
    assert frame["x"].tolist() == [0, 5, 5, 1, 1, 7, 7, 0]
    assert frame["len(a)"].tolist() == [3] * 7 + [0]
    assert (len(traces.flow.branching), traces.run.tolist()) == (2, ["0"] * 7 + ["1"])


def balanced(text, pairs):
    """Outside the subset: it has text, a dict and a set."""
    stack, seen = [], set()
    for letter in text:
        if letter in seen:
            continue
        if letter in pairs:
            stack.append(letter)
        elif stack:
            stack.pop()
        seen.add(letter)
    return len(stack)


def texts(rng):
    return "".join(rng.choice(list("abcdefgh"), rng.integers(2, 12))), {"a": "e", "c": "g", "h": ""}


@pytest.mark.parametrize(
    ("function", "inputs"),
    [(al.programs.quick_sort, None), (al.programs.lcs_length, None), (balanced, texts)],
)
def test_rules_from_a_log_decide_fresh_runs(function, inputs):
    train = al.record(function, inputs, runs=10 if inputs is None else 60, seed=0).traces()
    test = al.record(function, inputs, runs=5, seed=1).traces(like=train)
    assert test.feature_names == train.feature_names
    assert al.evaluate(al.fit(train, "rules"), test).accuracy == 1


def test_features_of_another_log_mean_the_same():
    log = al.record(al.programs.dijkstra, runs=1, seed=0)
    traces = log.traces()
    assert {"graph[u][v]", "distance[v]", "len(graph)"} <= set(traces.feature_names)
    assert np.array_equal(log.traces(like=traces).features, traces.features)


@pytest.fixture(scope="module")
def shifted():
    domains = {
        name: Arguments(Lists(Integers(low, low + 20), 6), Integers(low, low + 20))
        for name, low in (("low", 0), ("also low", 0), ("high", 100))
    }
    return al.record(count_above, domains, runs=120, seed=0).traces()


@pytest.mark.parametrize("method", ["erm", "mldg", "fish", "dibe", "ggd"])
def test_each_method_learns_from_a_log(shifted, method):
    train, test = shifted.split(seed=0)
    scores = al.evaluate(al.fit(train, method, steps=150, seed=0), test)
    assert scores.accuracy > max(0.9, scores.baseline)


def test_exceptions_and_cuts_are_no_decisions():
    def f(n):
        while n:
            n = n - 1 + 0 // (n - 5)

    log = al.record(f, [2, 6, -1], max_steps=21)
    assert len(set(log.traces().state)) == 1
    assert len(set(log.traces().successor)) == 2


def test_logs_without_decisions_say_so():
    with pytest.raises(al.InputError, match="no state column"):
        al.read_log([{"x": 1}]).traces()
    with pytest.raises(al.InputError, match="no decision"):
        al.read_log([{"state": 1}, {"state": 2}]).traces()


def test_a_variable_that_a_test_log_lacks_does_not_count_as_zero():
    def log(name):
        turns = [(run, n) for run in range(1, 6) for n in range(run, -1, -1)]
        return al.read_log(
            {"run": run, "state": "loop" if n else "done", name: n} for run, n in turns
        )

    with pytest.raises(al.InputError, match=r"no variable 'n', .* it has count"):
        log("count").traces(like=log("n").traces())
