"""Logs that are cut off or have wrong rows give the right program or a gap, never another."""

import random
import runpy
from collections import Counter
from contextlib import suppress

import damage
import logged_programs as logged
import pandas
import pytest

import algolearn as al
from algolearn.cli import main

# Each program, with its number of runs and its largest input.
PROGRAMS = {
    logged.gcd: (40, 40),
    logged.euclid: (50, 500),
    logged.collatz: (30, 40),
    logged.reverse_digits: (50, 9000),
    logged.is_prime: (80, 150),
}
# Each kind of damage, with the share of cases in which the program must come back with no gap.
DAMAGE = {
    damage.cut_tail: 0.9,
    damage.cut_head: 0.9,
    damage.corrupt: 0.6,
    damage.cut_some_runs: 0.6,
    damage.corrupt_many: 0.3,
    damage.corrupt_a_run_s_end: 0,
    damage.cut_every_run: 0,
    damage.limit_rows: 0,
}


def log_of(function, seed=0):
    runs, largest = PROGRAMS[function]
    return logged.rows_of(function, logged.random_inputs(function, runs, 1, largest, seed))


def saved_function(recovery, folder):
    recovery.save(folder / "recovered.py")
    return runpy.run_path(str(folder / "recovered.py"))["recovered"]


@pytest.mark.parametrize("harm", DAMAGE)
def test_a_damaged_log_gives_the_right_program_or_a_named_gap(harm, tmp_path, short_search):
    outcomes = Counter()
    for function in PROGRAMS:
        for seed in range(3 if DAMAGE[harm] > 0.5 else 2):
            rng, rows = random.Random(f"{function.__name__} {seed}"), log_of(function, seed)
            rows = damage.with_successors(rows) if seed % 2 else rows
            rows = damage.interleaved(rows, rng) if seed == 2 else rows
            recovery = al.recover(damage.traces_of(harm(rows, rng)))
            inputs = logged.random_inputs(function, 50, 1, 5 * PROGRAMS[function][1], seed=99)
            if recovery.gaps:
                with pytest.raises(NotImplementedError):
                    saved_function(recovery, tmp_path)(*[1] * len(recovery.parameters))
                assert (tmp_path / "recovered.py").read_text().startswith("# INCOMPLETE")
            else:
                answers = {}
                for arguments in inputs:
                    with suppress(NotImplementedError):
                        answers[tuple(arguments)] = recovery.function(*arguments)
                assert len(answers) > 30, recovery
                for arguments, answer in answers.items():
                    found = al.run(recovery.program, *arguments)
                    assert found == answer == function(logged.silent, *arguments), recovery
            outcomes[not recovery.gaps] += 1
    assert outcomes[True] >= DAMAGE[harm] * outcomes.total()


def test_the_sample_cut_at_any_row_gives_the_same_program_and_names_the_run(shared):
    frame = pandas.read_csv(shared / "samples" / "gcd_runs.csv")
    clean = al.recover(al.Traces.from_pandas(frame))
    last_run = int((frame["run"] == 59).sum())
    for lost in (1, 2, 3, 4, last_run - 1):
        traces = al.Traces.from_pandas(frame[:-lost])
        recovery, model = al.recover(traces), al.fit(traces, "rules")
        assert (recovery.source, recovery.gaps) == (clean.source, [])
        assert recovery.cut_runs == list(al.reconstruct(traces).cut) == ["run 59 in large"]
        assert al.reconstruct(traces).ends == {"done": 59}
        assert (model.inexact, al.evaluate(model, traces).accuracy) == ([], 1)


def test_a_log_that_stops_at_an_unusual_row_is_still_just_cut(shared):
    frame = pandas.read_csv(shared / "samples" / "gcd_runs.csv")
    recovery = al.recover(al.Traces.from_pandas(frame[:1864]))
    assert (recovery.gaps, recovery.cut_runs) == ([], ["run 23 in large"])
    assert recovery.function(1071, 462) == (21, 21)


@pytest.mark.parametrize("key", ["state", "successor", "a"])
def test_a_wrong_row_is_named(key):
    rows = damage.with_successors(log_of(logged.gcd))
    position = next(i for i, row in enumerate(rows) if row["run"] == 5) + 2
    recovery = al.recover(damage.traces_of(damage.corrupt(rows, random.Random(0), position, key)))
    assert (recovery.source, recovery.gaps) == (al.recover(damage.traces_of(rows)).source, [])
    assert list(map(str, recovery.wrong_rows)) == ["row 2 of run 5"]


def traffic_light(runs, length):
    rng, following = random.Random(0), {"red": ("green", 7), "green": ("amber", 2)}
    for run in range(runs):
        state, timer = "red", rng.randint(1, 9)
        for tick in range(length or rng.randint(30, 90)):
            yield {"run": run, "state": state, "timer": timer, "tick": tick}
            state, timer = (state, timer - 1) if timer else following.get(state, ("red", 5))


@pytest.mark.parametrize(("runs", "length"), [(30, None), (30, 50), (1, 900)])
def test_a_machine_that_never_ends(runs, length):
    traces = damage.traces_of(list(traffic_light(runs, length)))
    model, graph, recovery = al.fit(traces, "rules"), al.reconstruct(traces), al.recover(traces)
    assert (model.inexact, al.evaluate(model, traces).accuracy) == ([], 1)
    assert (graph.ends, len(graph.cut), len(recovery.cut_runs)) == ({}, runs, runs)
    assert recovery.gaps == []
    assert "while True" in recovery.source
    assert "return" not in recovery.source.partition("def step")[0]
    assert recovery.step("green", 0, 7) == ("amber", 2, 8)


def countdown(rare):
    def function(log, n):
        total = 0
        while log("loop", n=n, total=total) or n > 0:
            if log("test", n=n, total=total) or n >= rare:
                log("bonus", n=n, total=total)
                total += 100
            n, total = n - 1, total + 1
        return n, total

    return function


def test_a_rare_branch_is_kept_or_is_a_gap(tmp_path):
    inputs = [[n] for n in range(1, 41)]
    kept = al.recover(damage.traces_of(logged.rows_of(countdown(35), inputs)))
    assert saved_function(kept, tmp_path)(90) == countdown(35)(logged.silent, 90)
    once = al.recover(damage.traces_of(logged.rows_of(countdown(40), inputs)))
    assert "rests on run 39" in once.gaps[0]


def test_a_rare_update_that_is_soon_overwritten_is_not_taken_for_noise(tmp_path):
    def flagging(log, n, k):
        flag = 0
        while log("loop", n=n, k=k, flag=flag) or n > 0:
            n, flag = n - 1, int(n == k)
        return n, k, flag

    inputs = logged.random_inputs(flagging, 60, 1, 40)
    recovery = al.recover(damage.traces_of(logged.rows_of(flagging, inputs)))
    assert recovery.wrong_rows == []
    assert saved_function(recovery, tmp_path)(50, 1) == (0, 1, 1)


def test_a_threshold_that_no_run_pins_down_has_a_guard():
    def tripling(log, x):
        while log("loop", x=x) or x < 1000:
            x *= 3

    recovery = al.recover(
        damage.traces_of(logged.rows_of(tripling, [[x] for x in range(5, 900, 40)]))
    )
    assert recovery.function(5) == 1215
    with pytest.raises(NotImplementedError, match="no run decides"):
        recovery.function(1000)


def test_a_handful_of_runs_is_a_gap_in_the_saved_file(tmp_path, capsys):
    logged.write_log(tmp_path / "log.csv", logged.gcd, [[12, 18], [35, 14], [9, 24], [40, 15]])
    with pytest.raises(SystemExit, match="0"):
        main(["learn", str(tmp_path / "log.csv"), "-m", "rules", "--out", str(tmp_path / "out")])
    saved = tmp_path / "out" / "recovered.py"
    assert "Gap: it rests on 3 different whole run(s)" in saved.read_text()
    assert saved.read_text() in capsys.readouterr().out
    with pytest.raises(NotImplementedError, match="gaps"):
        runpy.run_path(str(saved))["recovered"](4, 6)


def test_a_held_out_run_that_goes_another_way_is_a_gap():
    train = damage.traces_of(logged.rows_of(countdown(50), [[n] for n in range(1, 41)]))
    test = damage.traces_of(logged.rows_of(countdown(50), [[7], [52]]))
    assert al.recover(train).gaps == []
    assert "another way" in al.recover(train, test=test).gaps[0]
