"""Where a coincidence fits a log too, the plain `if` or loop comes back, and is right beyond it."""

import random
from dataclasses import replace
from itertools import product

import pytest

import algolearn as al
from algolearn.cli import main


def lists(top, count=120, shortest=0, seed=0):
    rng = random.Random(seed)
    return [([rng.randint(0, top) for _ in range(rng.randint(shortest, 7))],) for _ in range(count)]


def unlabelled(function, inputs):
    return replace(al.record(function, inputs), state=None, state_names=())


def machine(step, value, events, weights=None, steps=800):
    rows = []
    for event in random.Random(0).choices(events, weights, k=steps):
        rows.append({"value": value, "event": event})
        value = step(value, event)
    found = al.recover(al.read_log(rows), inputs=["event"])
    assert found.verified, found
    return found.function


def odd_total(a):
    total = 0
    for x in a:
        if x % 2:
            total += x
    return total


def digits_backwards(a):
    total = 0
    for x in reversed(a):
        total = 2 * total + x
    return total


def pairs_in_order(a):
    count = 0
    for x in a:
        for y in a:
            if x < y:
                count += 1
    return count


@pytest.mark.parametrize(
    ("function", "top"),
    [(odd_total, 10_000), (odd_total, 5), (digits_backwards, 1000), (pairs_in_order, 1000)],
)
def test_a_for_loop_with_no_states_keeps_its_place_among_ties(function, top):
    log = unlabelled(function, lists(top))
    found = al.recover(log)
    assert found.verified, found
    assert found.replay(log) == (120, 120)
    for (a,) in lists(3, seed=1):
        assert found.function(a * 3) == function(a * 3)


def doublings(x):
    count = 0
    while x < 100:
        x *= 2
        count += 1
    return count


def test_a_loop_that_no_run_skips_is_still_tested_on_entry():
    found = al.recover(unlabelled(doublings, [(x,) for x in range(1, 100)]))
    assert (found.function(500), found.function(3)) == (0, 6)


def grade(x, y):
    if x < 10:
        r = 9
    elif x < 20:
        r = y + 45
    elif x < 30:
        r = 5
    else:
        r = 7 * y
    return r


def test_each_arm_of_a_table_with_no_states_is_an_update_of_its_own():
    rng = random.Random(0)
    inputs = [(rng.randrange(40), rng.randrange(1000)) for _ in range(300)]
    found = al.recover(unlabelled(grade, inputs))
    assert all(found.function(*x) == grade(*x) for x in product(range(-5, 99), (-7, 5000)))


def test_a_quotient_does_not_stand_in_for_a_comparison():
    rng = random.Random(0)
    rows = [{"temp": rng.randint(15, 25), "setpoint": rng.randint(18, 22)} for _ in range(300)]
    cooler = 0
    for row in rows:
        row["cooler"], cooler = cooler, int(row["temp"] >= row["setpoint"])
    step = al.recover(al.read_log(rows), inputs=["temp", "setpoint"]).function
    for cooler, temp, setpoint in product((0, 1), (-5, 10, 70), (5, 20)):
        assert step(cooler=cooler, temp=temp, setpoint=setpoint) == (temp >= setpoint)


def test_a_range_that_no_run_finished_gives_way_to_a_while_loop():
    """As in a log of live registers, `last` is absent where it is dead."""
    rows = []
    for n in range(1, 11):
        for base in range(9):
            row, i = {"run": f"{n} {base}", "goal": base + 3 * n - base % 3}, 0
            rows.append({**row, "state": "start", "x": (x := base)})
            while x < row["goal"]:
                rows.append({**row, "state": "top", "x": x, "i": i})
                rows.append({**row, "state": "step", "x": x, "i": i, "last": (last := i)})
                x, i = x + 3, i + 1
            rows.append({**row, "state": "end", "x": x, "i": i, "last": last, "return": last})
    assert al.recover(al.read_log(rows)).function(300, 0) == 99


def fare(cents, day):
    due = (3 * cents + 5) // 10
    if day % 7 == 6:
        due += 250
    return due


def test_a_rate_a_remainder_and_an_offset_have_their_own_constants():
    rng = random.Random(0)
    inputs = [(rng.randrange(10_000), rng.randrange(365)) for _ in range(200)]
    found = al.recover(al.record(fare, inputs))
    assert all(found.function(*x) == fare(*x) for x in product(range(10**6, 10**6 + 20), range(30)))


def test_a_counter_is_not_taken_for_the_program_counter():
    rng, rows = random.Random(0), []
    for run in range(100):
        n, price, total = rng.randint(1, 8), rng.randint(1, 99), 0
        for i in range(n + 1):
            rows.append({"run": run, "n": n, "price": price, "i": i, "total": total})
            total += price if i >= 2 else 0
        rows[-1]["return"] = rows[-1]["total"]
    assert al.recover(al.read_log(rows)).function(50, 7) == 48 * 7


@pytest.mark.parametrize("count", [9, 30])
def test_a_machine_whose_events_have_ordinary_names(count):
    things, happenings = ["door", "light", "alarm", "key", "timer", "wifi"], "opened jumps quits"
    names = [f"{x}_{y}" for y in [*happenings.split(), "froze", "vexed"] for x in things][:count]

    def step(value, event):
        return {names[0]: "open", names[-1]: "shut"}.get(event, value)

    found = machine(step, "shut", names, steps=100 * count)
    assert all(found(*case) == step(*case) for case in product(("open", "shut"), names))


@pytest.mark.parametrize(("up", "down", "top"), [(1, 1, 5), (1, 1, 13), (3, 2, 19)])
def test_a_counter_that_saturates(up, down, top):
    def step(value, event):
        return min(value + up, top) if event == "put" else max(value - down, 0)

    found = machine(step, 0, ["put", "take"], [down, up], steps=1500)
    assert all(found(*case) == step(*case) for case in product(range(top + 1), ("put", "take")))


def test_a_column_can_be_declared_a_variable(tmp_path, capsys):
    rows, path = [], tmp_path / "log.csv"
    for run in range(60):
        rows += [f"{run},{tick % 4},{run + tick // 4}" for tick in range(12 + run % 5)]
    path.write_text("\n".join(["run,phase,laps", *rows]))
    for options, is_taken in (([], True), (["--variable", "phase"], False)):
        with pytest.raises(SystemExit):
            main(["recover", str(path), *options])
        assert ("acts as the program counter" in capsys.readouterr().out) == is_taken
    with pytest.raises(al.InputError, match="phase"):
        al.recover(al.read_log(path), variables=["phse"])
