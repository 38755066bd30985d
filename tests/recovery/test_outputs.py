"""Recovery from inputs and outputs alone. Each result is judged against the plain function."""

import random
import runpy
from contextlib import suppress
from datetime import datetime, timedelta

import pytest

import algolearn as al
from algolearn.recovery.fit import outputs


def logged(step, start, draw, runs=20, steps=30, seed=0):
    """`step` takes the memory and a row's inputs, and gives its outputs and the next memory."""
    rng, rows = random.Random(seed), []
    for run in range(runs):
        memory = start
        for _ in range(steps):
            inputs = draw(rng)
            given, memory = step(memory, **inputs)
            rows.append({"run": run, **inputs, **given})
    return rows


def recovered(step, start, draw, **sizes):
    inputs = draw(random.Random(0))
    given, _ = step(start, **inputs)
    log = al.read_log(logged(step, start, draw, **sizes))
    return al.recover(log, list(inputs), outputs=list(given))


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


@pytest.mark.parametrize(
    "output", [lambda x: f"{x // 60}:{x % 60:02}", lambda x: round(x / 100)], ids=["padded", "ties"]
)
def test_padded_numbers_and_ties_to_even_hold_beyond_the_rows(output):
    rows = [{"x": x, "y": output(x)} for x in random.Random(0).choices(range(0, 5000, 5), k=600)]
    found = al.recover(al.read_log(rows), ["x"], outputs=["y"])
    assert all(found.function(x) == output(x) for x in range(5000, 9000, 5))


def payroll(rate=float):
    rng = random.Random(0)
    pairs = [(rng.randint(16, 110) / 2, rng.randint(15, 30)) for _ in range(300)]
    return [{"h": h, "r": rate(r), "pay": h * r + max(h - 40, 0) * r / 2} for h, r in pairs]


@pytest.mark.parametrize(
    ("rows", "words"),
    [([*payroll(), {"pay": 218172.5}], "a total"), (payroll("${:.2f}".format), "plain numbers")],
    ids=["total", "currency"],
)
def test_what_a_spreadsheet_adds_is_named(rows, words):
    with pytest.raises(al.InputError, match=words):
        al.recover(al.read_log(rows), ["h", "r"], outputs=["pay"])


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


def assert_right(found, step, start, draw, tolerance=0, steps=30):
    """On fresh runs it gives no wrong output, and answers nine rows in ten."""
    assert found.verified, found.gaps
    rows, answered = logged(step, start, draw, runs=60, steps=steps, seed=1), 0
    for first in range(0, len(rows), steps):
        own = rows[first : first + steps]
        with suppress(NotImplementedError):
            for given, row in zip(found.run(own), own, strict=True):
                for name, value in given.items():
                    assert value == (
                        pytest.approx(row[name], abs=tolerance) if tolerance else row[name]
                    )
                answered += 1
    assert answered > 0.9 * len(rows)


def strikes(count, event):
    count = count + 1 if event == "foul" else 0 if event == "pardon" else count
    return {"reply": "out" if count >= 3 else "in"}, count


def quota(used, size, kind):
    used = 0 if kind == "renew" else used
    fits = used + size <= 20
    return {"reply": "stored" if fits else "full"}, used + size * fits


def last_six(window, x):
    window = [*window, x][-6:]
    return {"high": max(window)}, window


def echo(kept, text):
    return {"said": [kept, 1] if text is None else []}, text or kept


def queue(items, x):
    items = [*items, x]
    return {"items": items}, items


def store(kept, verb, item):
    return {"got": kept if verb == "get" else "ok"}, item if verb == "put" else kept


def retry(tries, ok):
    return {"say": "{done}" if ok else f"again in {3 * tries - 2} s"}, 0 if ok else tries + 1


def visits(seen, user):
    return {"is_new": user not in seen}, {*seen, user}


def choice(**columns):
    return lambda rng: {name: rng.choice(values) for name, values in columns.items()}


@pytest.mark.parametrize(
    ("step", "start", "draw", "hidden"),
    [
        (strikes, 0, choice(event=["foul", "foul", "play", "play", "pardon"]), "`count`"),
        (quota, 0, choice(size=range(1, 9), kind=["renew", *5 * ["put"]]), "`total_size`"),
        (last_six, [], choice(x=range(1000)), "`recent_x`"),
        (echo, "a", choice(text=["a", "b", "c", None]), "`held_text`"),
        (store, "none", choice(verb=["put", "get", "ping"], item="abcd"), "`held_item`"),
        (retry, 0, choice(ok=[True, *5 * [False]]), "`last_say"),
        (visits, (), choice(user=range(100, 140)), "by_user`"),
        (queue, [], digit, "`last_items`"),
    ],
)
def test_hidden_state_is_found_and_named(step, start, draw, hidden):
    found = recovered(step, start, draw, runs=30)
    assert_right(found, step, start, draw)
    assert any(x.startswith("Hidden") and hidden in x for x in found.verdict.notes)


def test_rounding_does_not_add_up_in_a_slow_filter():
    def lag(state, x):
        first = state[0] + 0.03 * (x - state[0])
        second = state[1] + 0.05 * (first - state[1])
        return {"y": round(second, 2)}, (first, second)

    draw = choice(x=range(-900, 1000))
    found = recovered(lag, (0.0, 0.0), draw, steps=100)
    assert_right(found, lag, (0.0, 0.0), draw, tolerance=0.0101, steps=400)


def test_a_program_may_go_on_from_its_rounded_amounts():
    def account(balance, deposit):
        balance = round(balance * 1.0137 + deposit, 2)
        return {"balance": balance}, balance

    draw = choice(deposit=range(500))
    assert_right(recovered(account, 0.0, draw), account, 0.0, draw, tolerance=1e-9)


def test_inputs_may_be_rounded_too():
    rng = random.Random(0)
    readings = [rng.uniform(-30, 120) for _ in range(600)]
    rows = [{"c": round(c, 1), "f": round(1.8 * c + 32, 2)} for c in readings]
    found = al.recover(al.read_log(rows), ["c"], outputs=["f"])
    assert found.verified and "has rounded c" in str(found)
    assert found.function(1000) == pytest.approx(1832)


def test_the_time_between_events_comes_from_dates():
    rng, now, rows = random.Random(0), datetime(2024, 3, 1), []
    for _ in range(1200):
        pause = rng.randint(1, 120)
        now += timedelta(seconds=pause)
        rows.append({"at": now.isoformat(), "session": "new" if pause > 90 or not rows else "same"})
    found = al.recover(al.read_log(rows, features=["at", "session"]), ["at"], outputs=["session"])
    times = ["2031-01-01T23:59:00", "2031-01-02T00:00:30", "2031-01-02T00:02:01"]
    assert found.verified
    assert [x["session"] for x in found.run({"at": x} for x in times)] == ["new", "same", "new"]


def test_a_threshold_within_a_register_is_guarded():
    def alarm(hot, temp):
        hot = hot + 1 if temp > 733 else 0
        return {"alarm": int(hot >= 5)}, hot

    draw = choice(temp=[*range(600, 720), *range(750, 1000)])
    found = recovered(alarm, 0, draw, runs=30)
    assert_right(found, alarm, 0, draw)
    with pytest.raises(NotImplementedError):
        list(found.run([{"temp": 735}] * 5))


def test_a_start_that_one_run_leaves_open_is_refused_where_it_matters():
    def latch(on, key):
        on = {"set": 1, "clear": 0}.get(key, on)
        return {"on": on}, on

    rows = logged(latch, 0, choice(key=["set", "clear", "none"]), runs=1, steps=600)
    rows = [{"run": 0, "key": "clear", "on": 0}, *rows]
    found = al.recover(al.read_log(rows), ["key"], outputs=["on"])
    assert [x["on"] for x in found.run([{"key": "set"}, {"key": "none"}])] == [1, 1]
    with pytest.raises(NotImplementedError, match="starts as"):
        next(found.run([{"key": "none"}]))
    assert "last_on = 1" in found.diagram.dot()


def test_runs_with_starts_of_their_own_are_given_those():
    rows = [x | {"run": k} for k in range(20) for x in logged(running_total, k**3, digit, 1, 20, k)]
    found = al.recover(al.read_log(rows), ["x"], outputs=["total"])
    assert [x["total"] for x in found.run([{"x": 1, "total": 70}, {"x": 5}])] == [70, 75]
    with pytest.raises(NotImplementedError, match="first row must give"):
        next(found.run([{"x": 1}]))


@pytest.fixture
def quick(monkeypatch):
    """Without the tiers that take seconds to fail."""
    monkeypatch.setattr(outputs, "_HIDDEN", outputs._HIDDEN[:1])


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (lambda x, rng: round(2 * x + rng.gauss(0, 3), 2), "noise"),
        (lambda x, rng: x * rng.choice([2, 5]), "an input that is not named"),
    ],
)
def test_a_gap_says_what_it_looks_like(quick, output, cause):
    rng = random.Random(0)
    rows = [{"x": (x := rng.randint(0, 999)), "y": output(x, rng)} for _ in range(400)]
    found = al.recover(al.read_log(rows), ["x"], outputs=["y"], guess=True)
    assert f"It looks like {cause}" in found.gaps[0]
    with pytest.raises(al.InputError, match="cannot run"):
        found.function(1)


def test_the_names_of_columns_stay_text():
    names = ["row", "a'); import os #", "max", "def"]
    rows = [
        dict(zip(names, [a, b, max(a, b), a + b], strict=True)) for a in range(9) for b in range(9)
    ]
    found = al.recover(al.read_log(rows), names[:2], outputs=names[2:])
    assert list(found.run([{names[0]: 20, names[1]: 31}])) == [{"max": 31, "def": 51}]
