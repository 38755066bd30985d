"""A rule means what Python makes of it, on a table and in a closed-loop run alike."""

import math
import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import algolearn as al
from algolearn.ir.expressions import Compare, Constant, Not, Operation
from algolearn.synthesis.evaluation import feature
from algolearn.synthesis.rules.comparisons import OPERATIONS
from algolearn.synthesis.rules.rule import Rule

INTEGERS = [0, 1, -1, 3, -7, 2**32, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 0.5, -2.0, 2.0**53, 2.0**63, 1e308, math.inf, -math.inf, math.nan]
NAMES = ["a", "b", "x", "y"]


def side(term, values):
    """What the docs promise, by Python's own `eval`."""
    whole = {k: int(v) if v % 1 == 0 and -(2**63) <= v < 2**63 else v for k, v in values.items()}
    try:
        return eval(str(term), {"inf": math.inf}, whole)
    except ArithmeticError:
        return 0


def random_term(rng, depth):
    if depth and rng.random() < 0.7:
        operands = random_term(rng, depth - 1), random_term(rng, depth - 1)
        return Operation(rng.choice(OPERATIONS), operands)
    return feature(rng.randrange(4)) if rng.random() < 0.8 else Constant(rng.choice([0, 2, 0.5]))


def test_tables_and_runs_choose_as_python_does_at_the_extremes(define):
    program = define("def f(a, b, x, y):\n    if a < b:\n        return 1\n    return 0")
    rng, every = random.Random(0), list(product(INTEGERS, INTEGERS, REALS, REALS))
    fitted = al.fit(al.sample(program, every[::97], 50, seed=0), "rules")
    assert list(fitted.schema.feature_names[:4]) == NAMES
    yes, no = fitted.schema.choices[0]
    for _ in range(80):
        test = Compare(
            random_term(rng, 2), rng.choice(["<", ">=", "==", "!="]), random_term(rng, 1)
        )
        negated = rng.random() < 0.3
        model = replace(fitted, rules=(Rule(((Not(test) if negated else test, yes),), no),))
        # Without the large integers, the table is one of float64.
        pool = every if rng.random() < 0.5 else [x for x in every[:5000] if abs(x[1]) < 2**53]
        inputs = rng.sample(pool, 20)
        expected = []
        for arguments in inputs:
            values = {feature(j).name: value for j, value in enumerate(arguments)}
            sides = {"left": side(test.left, values), "right": side(test.right, values)}
            expected.append(int(eval(f"left {test.relation} right", {}, sides) != negated))
        rows = al.sample_runs(program, inputs)
        chosen = model.predict(rows)[rows.branching] == model.schema.classes[yes]
        assert chosen.tolist() == expected, test
        assert [run.output for run in al.solve(program, model, inputs).runs] == expected, test
        assert al.run(program, *inputs[0], model=model) == expected[0]


def test_arithmetic_and_real_constants_run_on_the_machine(define, monkeypatch):
    program = define("def f(n, d):\n    while n > 0:\n        n -= 1\n    return n")
    fitted = al.fit(al.sample(program, [(3, 0), (5, 1)], 50, seed=0), "rules")
    again, done = fitted.schema.choices[0]
    ratio = Operation("divide", (feature(0), feature(1)))
    model = replace(fitted, rules=(Rule(((Compare(ratio, ">", 2.5), again),), done),))
    monkeypatch.setattr(model, "choose", None)
    assert [al.run(program, 100, d, model=model) for d in (1, 7, 0)] == [2, 20, 100]


@pytest.mark.parametrize(
    "condition", ["x < y", "not x < y", "x != x", "not x <= y and z > 0", "x < y or not y > z"]
)
def test_nan_is_learned_and_stored(define, tmp_path, condition):
    program = define(f"def f(x, y, z):\n    if {condition}:\n        return 1\n    return 0")
    train, test = (
        list(product([-math.inf, -scale, 0.0, scale, 3 * scale, math.inf, math.nan], repeat=3))
        for scale in (0.5, 70.0)
    )
    al.fit(al.sample_runs(program, train), "rules").save(tmp_path / "m")
    model = al.load_model(tmp_path / "m")
    assert model.inexact == []
    assert [run.output for run in al.solve(program, model, test).runs] == [
        program(*arguments) for arguments in test
    ]


def test_infinity_in_a_users_table():
    values = np.random.default_rng(0).uniform(0, 9, (600, 2))
    values[::7, 0] = np.inf
    traces = al.Traces(values, [0] * 600, np.isinf(values[:, 0]) | (values[:, 1] < 3))
    model = al.fit(traces[:500], "rules")
    assert model.inexact == []
    assert al.evaluate(model, traces[500:]).accuracy >= 0.98
