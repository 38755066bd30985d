"""Logs with no states, with the state among the columns, and of machines that take input."""

import csv
import random
import runpy
from dataclasses import replace

import listed_programs as listed
import numpy as np
import pytest

import algolearn as al
from algolearn.cli import main


def lists(count=120):
    rng = random.Random(0)
    return [(listed.numbers(rng, rng.randint(0, 10), -2),) for _ in range(count)]


def unlabelled(log):
    return replace(log, state=None, state_names=())


def without_idle_steps(log):
    """Only the steps that follow a change, and each frame's first and last."""
    rows = [
        {x: own[k] for x, own in log.variables.items() if own[k] is not al.UNSET}
        for k in range(len(log))
    ]
    return al.read_log(
        [
            {"run": int(log.run[k]), **row}
            | ({} if log.returned[k] is al.UNSET else {"return": log.returned[k]})
            for k, row in enumerate(rows)
            if log.previous[k] < 0 or row != rows[k - 1] or log.returned[k] is not al.UNSET
        ]
    )


@pytest.mark.parametrize("strip", [unlabelled, without_idle_steps])
@pytest.mark.parametrize("name", ["insertion_sort", "straight_selection_sort"])
def test_a_sort_comes_back_with_no_states(name, strip):
    log = strip(al.record(al.programs.ALL[name], lists()))
    found, values = al.recover(log), random.Random(1).choices(range(10**9), k=300)
    assert found.verified, found
    assert al.run(found.program, values) == sorted(values)
    assert found.replay(log) == (120, 120)


def three_loops(a):
    total = 0
    for i in range(len(a)):
        total += a[i]
    b = [0] * len(a)
    for i in range(len(a)):
        b[i] = total - a[i]
    for i in range(len(a)):
        a[i] = b[i] + 1
    return total


def test_one_update_that_stands_in_three_loops():
    found = al.recover(unlabelled(al.record(three_loops, lists())))
    for size in (0, 1, 2, 40):
        own, theirs = ([random.Random(size).choices(range(5), k=size)] for _ in range(2))
        assert (found.function(*own), own) == (three_loops(*theirs), theirs)


def test_few_runs_with_no_states_are_a_gap():
    found = al.recover(unlabelled(al.record(al.programs.insertion_sort, lists(25))))
    assert any("needs at least 40" in gap for gap in found.gaps)


def with_state_as_a_column(log, values):
    variables = {**log.variables, "q": np.array(values, object)}
    return replace(unlabelled(log), variables=variables, order=((*log.order[0], "q"),))


def test_a_program_counter_among_the_columns_gives_the_labelled_result():
    log = al.record(al.programs.shell_sort, lists())
    found = al.recover(with_state_as_a_column(log, (3 * log.state + 10).tolist()))
    assert (found.source, found.verified) == (al.recover(log).source, True)
    assert "The column q acts as the program counter" in str(found)


def test_replay_finds_the_state_among_the_columns():
    log = al.record(al.programs.insertion_sort, lists(60))
    hidden = with_state_as_a_column(log, [log.state_names[state] for state in log.state])
    # Its variables change as before, but it takes one step in another state.
    states = hidden.variables["q"].copy()
    states[1] = states[0]
    for found in (al.recover(hidden), al.recover(log)):
        assert found.replay(hidden) == (60, 60)
        assert found.replay(with_state_as_a_column(log, states)) == (59, 60)


def capped_total(a):
    total = 0
    for i in range(len(a)):
        if a[i] < 500:
            total += a[i]
        else:
            total -= 1
    return total


def test_test_runs_with_no_states_are_checked_and_never_learned_from():
    rng = random.Random(1)
    large = [([rng.randint(490, 510) for _ in range(rng.randint(2, 6))],) for _ in range(40)]
    log, alike, unlike = (
        unlabelled(al.record(capped_total, x)) for x in (lists()[:80], lists()[80:], large)
    )
    passed, failed = al.recover(log, test=alike), al.recover(log, test=unlike)
    assert (passed.verified, passed.verdict.held_out) == (True, 37)
    assert "changes memory otherwise" in failed.gaps[0]
    assert "total -= 1" not in failed.source


def traffic_light(light, timer):
    if timer > 0:
        return light, timer - 1
    return {"red": ("green", 7), "green": ("amber", 2), "amber": ("red", 5)}[light]


def connection(phase, retries, event):
    if event == "reset":
        return "closed", 0
    if phase == "closed" and event == "open":
        return "syn_sent", 0
    if phase == "syn_sent" and event == "syn_ack":
        return "established", 0
    if phase == "syn_sent" and event == "timeout":
        return ("closed", 0) if retries >= 3 else ("syn_sent", retries + 1)
    if phase == "established" and event == "close":
        return "fin_wait", retries
    if phase == "fin_wait" and event in ("ack", "timeout"):
        return "closed", retries
    return phase, retries


def events(count, seed):
    names = ["open", "syn_ack", "timeout", "ack", "close", "data", "reset"]
    return random.Random(seed).choices(names, [4, 2, 8, 2, 2, 2, 1], k=count)


def write(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


def connection_log(path, after=False):
    memory, rows = ("closed", 0), []
    for event in events(4000, seed=0):
        following = connection(*memory, event)
        rows.append([*(following if after else memory), event])
        memory = following
    return write(path, ["phase", "retries", "event"], rows)


def test_a_traffic_light_comes_back_from_a_log_that_simply_stops(tmp_path):
    rows = [("red", 5)]
    for _ in range(400):
        rows.append(traffic_light(*rows[-1]))
    found = al.recover(al.read_log(write(tmp_path / "log.csv", ["light", "timer"], rows)))
    memory = rows[0]
    for _ in range(10_000):
        assert found.step(*memory) == (memory := traffic_light(*memory))


@pytest.mark.parametrize("after", [False, True])
def test_a_connection_comes_back_as_a_step_function(after, tmp_path):
    log, out, drawing = (
        connection_log(tmp_path / "log.csv", after),
        tmp_path / "f.py",
        tmp_path / "f.mmd",
    )
    with pytest.raises(SystemExit, match="0"):
        main(["recover", log, "--input", "event", "--out", str(out), "--draw", str(drawing)])
    step, memory = runpy.run_path(str(out))["recovered"], ("closed", 0)
    for event in events(10_000, seed=1):
        assert step(*memory, event) == (memory := connection(*memory, event))
    assert all(word in drawing.read_text() for word in ("syn_sent", "timeout", "retries"))


def test_an_input_that_is_not_declared_is_suggested(tmp_path, short_search):
    log = al.read_log(connection_log(tmp_path / "log.csv"))
    assert "--input event" in al.recover(log).gaps[0]
    with pytest.raises(al.InputError, match="event"):
        al.recover(log, inputs=["evnt"])


def counter_log(steps, events, seed, late=False):
    count, rows = 0, []
    for event in random.Random(seed).choices(events, k=steps):
        following = {"up": count + 1, "reset": 0, "down": count - 1, "wait": count}[event]
        rows.append({"count": following if late else count, "event": event})
        count = following
    return al.read_log(rows)


def test_a_machine_s_test_runs_are_checked_and_never_learned_from():
    log = counter_log(400, ["up", "up", "reset"], seed=0)
    passed = al.recover(log, ["event"], test=counter_log(400, ["up", "reset"], seed=1))
    assert (passed.verified, passed.verdict.held_out) == (True, 40)
    failed = al.recover(log, ["event"], test=counter_log(400, ["up", "reset", "down"], seed=1))
    assert "another way" in failed.gaps[0]
    assert "down" not in failed.source


@pytest.mark.parametrize("late", [False, True])
def test_a_machine_replays_other_runs(late):
    found = al.recover(counter_log(400, ["up", "up", "wait", "reset"], 0, late), ["event"])
    assert found.verified, found
    assert found.replay(counter_log(100, ["up", "reset"], 1, late)) == (1, 1)
    assert found.replay(counter_log(100, ["up", "down"], 1, late)) == (0, 1)
