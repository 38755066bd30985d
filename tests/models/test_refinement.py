"""Refinement and closed-loop runs on arguments of any type."""

import copy
import math
from collections import deque
from dataclasses import replace

import numpy as np
import pytest

import algolearn as al
from algolearn.ir.types import type_of
from algolearn.models.variants import long_variant, short_variants
from algolearn.synthesis.rules.rule import Rule

# A condition that only a tie tells from its strict form, an input with no tie, and one with a tie.
TIES = {
    "floats": ("a[0] <= a[1]", lambda rng: rng.random(5).tolist(), [0.5, 0.5]),
    "matrix": ("a[0][1] <= a[1][0]", lambda rng: rng.random((3, 3)).tolist(), [[0.5] * 2] * 2),
    "records": (
        "a[0][1] <= a[1][1]",
        lambda rng: list(enumerate(rng.random(4).tolist())),
        [(0, 0.5), (1, 0.5)],
    ),
    "tuple": ("a[0] <= a[1]", lambda rng: tuple(rng.random(2).tolist()), (0.5, 0.5)),
    "string": ("a[0] <= a[1]", lambda rng: "".join(rng.permutation(list("abcdefg"))), "zz"),
    "dict": (
        "a[0] <= a[1]",
        lambda rng: dict(enumerate(rng.permutation(99)[:3].tolist())),
        {0: 4, 1: 4},
    ),
}


@pytest.mark.parametrize("kind", TIES)
def test_refinement_finds_ties_in_any_argument(define, kind):
    condition, draw, tied = TIES[kind]
    program = define(f"def f(a):\n    if {condition}:\n        return 1\n    return 0")
    domains = {"distinct": lambda rng: (draw(rng),)}
    traces = al.sample(program, domains, 300, seed=0)
    assert al.run(program, tied, model=al.fit(traces, "rules")) == 0
    assert al.run(program, tied, model=al.refine(program, traces, domains)) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ([0.5, math.inf, math.nan], True, None),
        ([[1, 2], [], [0]], 2**63 - 1),
        ({"ab": [1.5], "c": []}, {(1, 2), (3, 4)}, deque([3, 1])),
        ("", "text", [None, 1, "x"], 2.5),
        (),
    ],
)
def test_variants_keep_their_types_and_leave_the_input_alone(arguments):
    rng, before = np.random.default_rng(0), copy.deepcopy(arguments)
    for _ in range(30):
        for variant in (*short_variants(arguments, rng), long_variant(arguments, rng)):
            pairs = zip(arguments, variant, strict=True)
            assert all(type_of(own).covers(type_of(other)) for own, other in pairs)
    assert repr(arguments) == repr(before)


def always(model, arm):
    return replace(model, rules=(Rule((), model.schema.choices[0][arm]), *model.rules[1:]))


@pytest.mark.parametrize(
    ("right", "other", "solved"),
    [
        ("1", "True", False),
        ("[1]", "[1.0]", False),
        ("{1: 0}", "{1: False}", False),
        ("[x * 1e999 * 0]", "[-x * 1e999 * 0]", True),
        ("{1: 2, 3: 4}", "{3: 4, 1: 2}", True),
    ],
)
def test_a_solved_run_has_the_programs_types(define, right, other, solved):
    program = define(f"def f(x):\n    if x > 0:\n        return {right}\n    return {other}")
    model = al.fit(al.sample_runs(program, [1, -1]), "rules")
    assert al.solve(program, always(model, 1), [1]).solved == solved


GUARDED = """
    def f(n):
        if n < 0:
            raise ValueError("negative")
        assert n != 3
        return 2 * n
"""


def test_a_run_must_raise_where_the_program_does(define):
    program = define(GUARDED)
    model = al.fit(al.sample_runs(program, [1, 2, 5]), "rules")
    runs = al.solve(program, model, [4, -1, 3]).runs
    assert [run.status for run in runs] == ["solved", "wrong output", "wrong output"]
    assert "the program stops" in runs[1].explanation
    assert runs[1].mistake.features["n"] == -1
    assert al.solve(program, always(model, 0), [4, -1, 3]).counts == {"fault": 2, "solved": 1}
    with pytest.raises(al.RunError, match="raised an exception"):
        al.run(program, -1, model=always(model, 0))


def test_refinement_learns_the_guard_of_a_raise(define):
    program, inputs = define(GUARDED), [1, 2, 5, 40]
    refined = al.refine(program, al.sample_runs(program, inputs), inputs)
    assert al.solve(program, refined, [-70, -1, 0, 3, 99]).solved == 1


def test_an_input_on_which_the_program_faults_is_an_error(define):
    program = define("def f(a):\n    if a[0] > 0:\n        return 1\n    return 0")
    model = al.fit(al.sample_runs(program, [[1], [-1]]), "rules")
    with pytest.raises(al.RunError, match="out of range"):
        al.solve(program, model, [[1], []])
