"""Models that take every branch."""

import bisect
import copy
import math
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import algolearn as al
from algolearn.ir.expressions import Compare, Constant, Operation
from algolearn.learning.sources import open_program
from algolearn.synthesis.evaluation import feature
from algolearn.synthesis.rules.rule import Rule

AWKWARD = [[], [5], [7] * 12, list(range(33)), list(range(33, 0, -1))]
INSERTION = al.programs.insertion_sort


def learned_whole(program, oracle):
    """Rules from the six training domains are right on the 13, on long inputs, and once refined."""
    traces = al.sample(program, al.PRESETS["values"].train, 8192, seed=0)
    model = al.fit(traces, "rules")
    test = al.sample(program, al.PRESETS["values"].test, 4096, seed=1)
    assert al.evaluate(model, test).worst_domain >= 0.9999
    rng = np.random.default_rng(2)
    for shape in [(1000, 64), (20, 2000)]:
        for a in rng.integers(-(10**9), 10**9, shape).tolist():
            assert al.run(program, a, model=model) == oracle(a)
    refined = al.refine(program, traces)
    assert all(al.run(program, a, model=refined) == oracle(a) for a in AWKWARD)


@pytest.mark.parametrize("name", al.programs.ALL)
def test_rules_learn_every_sort(name):
    learned_whole(al.programs.ALL[name], sorted)


@pytest.mark.parametrize("name", ["longest_rise", "best_stretch"])
def test_rules_learn_other_programs_over_an_array(root, name):
    program = open_program(f"{root}/examples/{name}.py")
    learned_whole(program, program.function)


def test_rules_learn_programs_with_domains_of_their_own(root):
    gcd, search = (open_program(f"{root}/examples/{name}.py") for name in ("gcd", "binary_search"))
    models, rng = {}, np.random.default_rng(0)
    for program in (gcd, search):
        traces = al.sample(program, seed=0)
        models[program] = al.fit(traces, "rules"), al.refine(program, traces)
        test = al.sample(program, program.test_domains, 2048, seed=1)
        assert al.evaluate(models[program][0], test).worst_domain >= 0.9999
    for a, b in rng.integers(1, 10**9, (1000, 2)).tolist():
        assert al.run(gcd, a, b, model=models[gcd][0]) == math.gcd(a, b)
    for length in [64] * 1000 + [2000] * 20:
        a = np.unique(rng.integers(-(10**9), 10**9, length)).tolist()
        key = int(rng.choice(a)) + int(rng.integers(2))
        place = bisect.bisect_left(a, key) if key in a else -1
        assert al.run(search, a, key, model=models[search][0]) == place
    for a, key in product(AWKWARD, [-1, 5, 7]):
        assert al.run(search, a, key, model=models[search][1]) == search(a, key)
    assert [al.run(gcd, *x, model=models[gcd][1]) for x in [(1, 1), (1, 9), (6, 6)]] == [1, 1, 6]


def test_refinement_mends_what_a_sample_without_ties_cannot_show(define):
    source = "def f(a):\n    return a[0] {} a[1]"
    domains, before, after = [al.Domain(std=10**12)], [], []
    for program in (define(source.format(relation)) for relation in ("<", "<=")):
        traces = al.sample(program, domains, 500, seed=0)
        before.append(al.run(program, [4, 4], model=al.fit(traces, "rules")))
        after.append(al.run(program, [4, 4], model=al.refine(program, traces, domains)))
    assert before[0] == before[1]
    assert after == [False, True]


class Stepped(al.Model):
    """The same choices, made from Python as a network's are."""

    def __init__(self, model):
        self.schema, self.choose = model.schema, model.choose

    choose = contents = None


def with_test(model, state, left, relation, right):
    """The model with another test for the first successor of a state."""
    first, second = model.schema.choices[state]
    rules = list(model.rules)
    rules[state] = Rule(((Compare(left, relation, right), first),), second)
    return replace(model, rules=tuple(rules))


@pytest.fixture(scope="module")
def exact():
    return al.fit(al.sample(INSERTION, rows=500, seed=0), "rules")


@pytest.mark.parametrize("wrap", [lambda model: model, Stepped])
def test_a_run_that_goes_wrong_says_how_and_where(exact, wrap):
    j = feature(INSERTION.graph.feature_names.index("j"))
    never, always = (with_test(exact, 1, j, r, Constant(-99)) for r in ("<", ">"))
    (run,) = al.solve(INSERTION, wrap(never), [[1, 3, 2]]).runs
    assert (run.status, run.output, run.expected) == ("wrong output", [1, 3, 2], [1, 2, 3])
    assert (run.mistake.order, run.mistake.features["key"]) == (3, 2)
    assert run.mistake.description.startswith("while j > 0")
    assert al.solve(INSERTION, wrap(always), [[1, 2], []]).counts == {"fault": 1, "solved": 1}
    with pytest.raises(al.RunError, match=r"(?s)out of range.*First mistake: decision 2"):
        al.run(INSERTION, [1, 2], model=wrap(always))


@pytest.mark.parametrize("wrap", [lambda model: model, Stepped])
def test_a_model_that_loops_meets_the_step_limit(define, wrap):
    program = define("def f(x):\n    while x > 0:\n        x //= 2")
    model = al.fit(al.trace(program, 9), "rules")
    endless = wrap(with_test(model, 0, feature(0), ">=", Constant(0)))
    assert al.solve(program, endless, [9]).counts == {"step limit": 1}
    with pytest.raises(al.RunError, match="steps"):
        al.run(program, 9, model=endless)


@pytest.mark.parametrize("name", ["heap_sort", "iverson_tree_selection_sort", "shell_sort"])
def test_any_rule_runs_on_the_machine_as_it_predicts(name):
    program, rng = al.programs.ALL[name], np.random.default_rng(0)
    model, statuses = al.fit(al.sample(program, rows=300, seed=0), "rules"), Counter()
    for _ in range(60):
        left, right, third = (
            feature(j) for j in rng.integers(len(model.schema.feature_names), size=3)
        )
        left = Operation("modulo", (left, third)) if rng.random() < 0.3 else left
        changed = with_test(model, rng.integers(len(model.rules)), left, "<", right)
        inputs = rng.integers(-3, 9, (4, 5)).tolist()
        native, stepped = (
            [(run.status, run.output, run.mistake) for run in al.solve(program, m, inputs).runs]
            for m in (changed, Stepped(changed))
        )
        assert native == stepped
        statuses.update(status for status, _, _ in native)
    assert len(statuses) >= 3


def test_a_network_runs_many_inputs_and_leaves_them_unchanged():
    model = al.fit(al.sample(INSERTION, rows=1000, seed=0), steps=400)
    inputs = np.random.default_rng(0).integers(-99, 99, (50, 12)).tolist()
    before = copy.deepcopy(inputs)
    outcomes = al.solve(INSERTION, model, inputs)
    assert outcomes.solved > 0.9
    assert all(
        (run.output == sorted(a)) == run.solved
        for run, a in zip(outcomes.runs, inputs, strict=True)
    )
    assert inputs == before


def branch_counts(traces):
    return Counter(zip(traces.state.tolist(), traces.successor.tolist(), strict=True))


def test_balanced_sampling_evens_out_the_branches_and_keeps_the_baseline():
    plain, even = (al.sample(INSERTION, [al.Domain()], 400, 0, balanced=b) for b in (False, True))
    assert min(branch_counts(plain).values()) < 20
    assert sorted(branch_counts(even).values()) == [99, 99, 101, 101]
    assert len(set(even.run)) == 400
    baselines = [al.evaluate(al.fit(traces, "rules"), plain).baseline for traces in (plain, even)]
    assert baselines[0] == baselines[1]


def test_balanced_fitting_favours_a_rare_branch():
    x = np.repeat([[0], [1], [1]], [900, 70, 30], axis=0)
    traces = al.Traces(x, [0] * 1000, [1] * 970 + [2] * 30)
    for method, options in [("rules", {}), ("erm", {"encoder": "comparison", "steps": 200})]:
        plain, even = (al.fit(traces, method, balanced=b, **options) for b in (False, True))
        assert [al.evaluate(m, traces).by_branch[0][2] for m in (plain, even)] == [0, 1]
        assert al.evaluate(even, traces).baseline == 0.97


def test_a_run_that_leaves_any_array_wrong_is_not_solved(define):
    clip = define("""
        def f(a, out):
            for i in range(len(a)):
                if a[i] > 50:
                    out[i] = 50
                else:
                    out[i] = a[i]
    """)
    model = al.fit(al.sample(clip, [([1, 2], [0, 0]), ([3], [0])], 64, seed=0), "rules")
    low, high = al.solve(clip, model, [([9, 1], [0, 0]), ([99, 1], [0, 0])]).runs
    assert (low.status, high.status) == ("solved", "wrong output")
    assert "leaves its arguments as ([99, 1], [50, 1])" in high.explanation


def test_refinement_takes_traces_with_unnamed_features():
    few = al.sample(INSERTION, al.Domain(0, 1000, 20, 0), 60, balanced=True, seed=0)
    refined = al.refine(INSERTION, al.Traces(few.features, few.state, few.successor))
    assert al.solve(INSERTION, refined, [[2, 2, 1, 2], [3, 1, 2]]).solved == 1
