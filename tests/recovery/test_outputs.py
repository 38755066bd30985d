"""Recovery from inputs and outputs alone. Each result is judged against the plain function."""

import random
import runpy

import pytest

import algolearn as al


def logged(step, start, draw, runs=20, steps=30, seed=0):
    """`step` takes the memory and a row's inputs, and gives its outputs and the next memory."""
    rng, rows = random.Random(seed), []
    for run in range(runs):
        memory = start
        for _ in range(steps):
            inputs = draw(rng)
            outputs, memory = step(memory, **inputs)
            rows.append({"run": run, **inputs, **outputs})
    return rows


def recovered(step, start, draw, **sizes):
    inputs = draw(random.Random(0))
    outputs, _ = step(start, **inputs)
    log = al.read_log(logged(step, start, draw, **sizes))
    return al.recover(log, list(inputs), outputs=list(outputs))


def running_total(total, x):
    return {"total": total + x}, total + x


def digit(rng):
    return {"x": rng.randint(0, 9)}


def test_a_table_with_no_memory_gives_a_plain_function():
    rows = [{"a": a, "b": b, "c": a * b + 1} for a in range(12) for b in range(9)]
    found = al.recover(al.read_log(rows), ["a", "b"], outputs=["c"])
    assert found.verified and found.parameters == ("a", "b")
    assert found.function(100, 70) == al.run(found.program, 100, 70) == 7001
    assert found.replay(al.read_log([*rows[:4], {"a": 1, "b": 1, "c": 0}])) == (4, 5)


def test_the_saved_file_runs_rows_from_the_initial_state(tmp_path):
    found = recovered(running_total, 50, digit)
    found.save(tmp_path / "found.py")
    run = runpy.run_path(str(tmp_path / "found.py"))["run"]
    assert list(run([{"x": 1000}, {"x": 5}])) == [{"total": 1050}, {"total": 1055}]
    assert "Hidden: `last_total`" in str(found)
    assert found.step(7, 2) == (9, 9)


def test_a_test_run_that_goes_otherwise_is_a_gap():
    log, other = (al.read_log(logged(running_total, x, digit)) for x in (0, 1))
    assert al.recover(log, ["x"], outputs=["total"], test=log).verified
    assert "other outputs" in al.recover(log, ["x"], outputs=["total"], test=other).gaps[0]


def test_a_column_cannot_be_both_an_input_and_an_output():
    with pytest.raises(al.InputError, match="both as an input and as an output"):
        al.recover(al.read_log(logged(running_total, 0, digit)), ["x"], outputs=["x"])
