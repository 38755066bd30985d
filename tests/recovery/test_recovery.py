import itertools
import math
import random
import runpy

import logged_programs as logged
import numpy as np
import pytest

import algolearn as al
from algolearn.cli import main
from algolearn.ir.expressions import Constant, Variable
from algolearn.recovery.write.printing import Printer, identifiers
from algolearn.synthesis.terms.building import negated, op


def learn(path, out):
    with pytest.raises(SystemExit, match="0"):
        main(["learn", str(path), "--method", "rules", "--out", str(out)])
    return runpy.run_path(str(out / "recovered.py"))["recovered"]


def test_gcd_from_the_sample_file(shared, tmp_path, capsys):
    path = shared / "samples" / "gcd_runs.csv"
    recovered, largest = learn(path, tmp_path), int(al.read_traces(path).features.max())
    assert (tmp_path / "recovered.py").read_text() in capsys.readouterr().out
    for a, b in np.random.default_rng(0).integers(largest + 1, 10**6, (1000, 2)).tolist():
        assert recovered(a, b) == (math.gcd(a, b),) * 2


@pytest.mark.parametrize(
    "function",
    [
        logged.collatz,
        logged.collatz_at_the_loop_only,
        logged.square_root,
        logged.square_root_by_bisection,
        logged.square_root_by_newton,
        logged.power,
        logged.euclid,
        logged.reverse_digits,
        logged.count_factors,
    ],
)
def test_a_logged_program_is_recovered(function, tmp_path):
    logged.write_log(tmp_path / "log.csv", function, logged.random_inputs(function, 150, 1, 1000))
    recovered = learn(tmp_path / "log.csv", tmp_path)
    compiled = al.algorithm(recovered)
    for arguments in logged.random_inputs(function, 1000, 1001, 10**6):
        expected = function(logged.silent, *arguments)
        assert recovered(*arguments) == al.run(compiled, *arguments) == expected


def test_an_update_that_nothing_explains_is_named_and_never_guessed(tmp_path, short_search):
    def noisy(log, n):
        noise = 0
        while log("loop", n=n, noise=noise) or n > 0:
            n, noise = n - 1, random.Random(n).randrange(10**6)

    logged.write_log(tmp_path / "log.csv", noisy, [[n] for n in range(40)])
    recovery = al.recover(al.read_traces(tmp_path / "log.csv"))
    assert recovery.unexplained == ((("loop", "loop"), "noise"),)
    assert "n -= 1" in recovery.source
    # Only the run that never enters the loop does without the missing update.
    assert recovery.replay(al.read_traces(tmp_path / "log.csv")) == (1, 40)
    recovery.save(tmp_path / "r.py")
    assert "noise = UNEXPLAINED" in recovery.source
    with pytest.raises(NotImplementedError, match="gaps"):
        runpy.run_path(str(tmp_path / "r.py"))["recovered"](3)


def test_a_recovery_is_checked_against_other_runs(tmp_path):
    logged.write_log(
        tmp_path / "log.csv", logged.euclid, logged.random_inputs(logged.euclid, 30, 1, 99)
    )
    train, test = al.read_traces(tmp_path / "log.csv").split(seed=0)
    recovery = al.recover(train)
    assert recovery.replay(test) == (6, 6)
    features = test.features.copy()
    features[-1] += 1
    assert recovery.replay(test.replace(features=features)) == (5, 6)


def test_any_names_become_plain_identifiers():
    names = ["n", "a[j]", "a j", "for", "2x", "", "é", "x): import os #", "\n"]
    expected = ["n", "a_j", "a_j_", "for_", "x2x", "x", "é", "x_import_os", "x_"]
    assert identifiers(names) == dict(zip(names, expected, strict=True))


@pytest.mark.parametrize("relation", ["<", "<=", ">", ">=", "==", "!="])
def test_a_negated_condition_is_the_opposite_for_nan_too(relation):
    comparison = op(relation, Variable("x"), Variable("y"))
    for test in (comparison, op("or", op("<", Variable("y"), Constant(0)), comparison)):
        for x, y in itertools.product([-1.0, 2.0, math.nan], repeat=2):
            scope = {"x": x, "y": y}
            assert eval(str(negated(test)), scope) == (not eval(str(test), scope))


@pytest.mark.parametrize("name", al.programs.ALL)
def test_whole_runs_give_back_the_graph(name, tmp_path):
    graph = al.programs.ALL[name].graph
    traces = al.sample_runs(al.programs.ALL[name], [al.Domain(0, 5, 6, 3)], 60, seed=0)
    # Under other names, and with nothing but the order of the rows to go by.
    names = {state: f"s{state * 7919 % 1009}" for state in graph.nodes}
    frame = traces.to_pandas()[["run", "state"]].assign(state=[names[s] for s in traces.state])
    found = al.reconstruct(al.Traces.from_pandas(frame))
    edges = {(names[s], names[to]) for s, node in graph.nodes.items() for to in node.successors}
    ending = {(state, names[graph.terminal]) for state in found.ends}
    assert set(found.edges) | ending == edges
    assert found.starts == {names[graph.start]: 60}
    assert set(found.branching) == {
        names[s] for s, node in graph.nodes.items() if len(node.edges) > 1
    }
    assert al.reconstruct(traces).ends == {graph.terminal: 60}


def test_what_cannot_be_recovered_says_why():
    with pytest.raises(al.InputError, match="not whole runs"):
        al.recover(al.sample(al.programs.quick_sort, rows=9, seed=0))
    with pytest.raises(al.InputError, match="only some cells"):
        al.recover(al.sample_runs(al.programs.quick_sort, runs=2, seed=0))
    with pytest.raises(al.InputError, match="expected a Log"):
        al.recover("log.jsonl")
    with pytest.raises(al.LimitError, match="up to 64 variables"):
        al.recover(al.read_log([{"run": 0, "state": 0} | {f"x{k}": k for k in range(65)}]))


def test_our_own_whole_runs_are_recovered(define):
    gcd = define("""
        def f(a, b):
            while a != b:
                if a > b:
                    a -= b
                else:
                    b -= a
            return a
    """)
    runs = al.sample_runs(gcd, [lambda rng: tuple(rng.integers(1, 50, 2).tolist())], 60, seed=0)
    assert al.recover(runs).function(1071, 462) == (21, 21)


def test_a_misprint_in_a_rare_branch_of_a_large_log_is_found(monkeypatch):
    def capped(x):
        if x > 600:
            x = x - 600
        return x

    monkeypatch.setattr("algolearn.recovery.verify.source_check._STEPS_OF_THE_SOURCE", 1)
    log = al.record(capped, [(x,) for x in range(640)])
    assert al.recover(log).verified
    printed = Printer.term
    monkeypatch.setattr(Printer, "term", lambda *given: printed(*given).replace("600", "599"))
    assert "the source as written fails" in al.recover(log).gaps[0]


@pytest.mark.parametrize("progress", [False, True])
def test_a_long_recovery_says_what_it_is_doing_if_asked(progress, monkeypatch, capsys):
    monkeypatch.setattr("algolearn.reporting.progress.PATIENCE", 0)
    assert al.recover(al.programs.insertion_sort, progress=progress).verified
    printed = capsys.readouterr()
    assert not printed.out
    assert ("recover: 00:" in printed.err and "verifying" in printed.err) == progress
