"""A verified program gives the original's answer or refuses, and its verdict says where and why."""

import random
import re
import runpy
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest

import algolearn as al
from algolearn.cli import main
from algolearn.recovery.verify import policy
from algolearn.recovery.verify.trial import _snapshot


def numbers(*highs, count=200, seed=0):
    rng = random.Random(seed)
    return [tuple(rng.randint(0, high) for high in highs) for _ in range(count)]


def lists(high, lengths=(0, 8), count=200, seed=0):
    rng = random.Random(seed)
    sizes = [rng.randint(*lengths) for _ in range(count)]
    return [([rng.randint(0, high) for _ in range(size)],) for size in sizes]


def answered_share(found, function, inputs):
    """Every answer must be the function's."""
    answers = 0
    for arguments in inputs:
        with suppress(NotImplementedError):
            assert found.function(*arguments) == function(*arguments), (arguments, found)
            answers += 1
    return answers / len(inputs)


def line_named(found, sentence):
    return str(found).splitlines()[int(re.search(r"lines? (\d+)", sentence)[1]) - 1].strip()


def above(x):
    r = 0
    if x > 737:
        r = 1
    return r


def tax(income):
    due = 0
    if income > 12570:
        due = (income - 12570) // 5
    return due


def outbids(bid, best):
    return bid >= best + 3


def both_high(x, y):
    return x > 412 and y > 418


def blocks(weight):
    return (weight + 249) // 250


def doublings(x):
    count = 0
    while x < 4321:
        x = 2 * x + 1
        count += 1
    return count


def alarms(a):
    count = 0
    for x in a:
        count += 1 if x > 7300 else 0
    return count


def squared_above(x):
    return square(x if x > 737 else 0)


def square(x):
    return x * x


@pytest.mark.parametrize(
    ("function", "draw", "highs"),
    [
        (above, numbers, [1000]),
        (tax, numbers, [60_000]),
        (outbids, numbers, [1000, 1000]),
        (both_high, numbers, [1000, 1000]),
        (blocks, numbers, [2400]),
        (doublings, numbers, [6000]),
        (alarms, lists, [10_000]),
        (squared_above, numbers, [1000]),
    ],
)
def test_only_what_the_log_leaves_open_is_refused(function, draw, highs):
    logged = draw(*highs)
    found = al.recover(log := al.record(function, logged))
    assert found.verified and found.guards, found
    assert 0.9 < answered_share(found, function, draw(*highs, count=5000, seed=1)) < 1
    assert answered_share(found, function, logged) == 1
    assert al.run(found.program, *logged[0]) == function(*logged[0])
    assert found.replay(log) == (200, 200)


def test_a_threshold_that_the_log_pins_down_has_no_guard():
    found = al.recover(al.record(above, [*numbers(1000), (737,), (738,)]))
    assert (found.verified, found.guards) == (True, [])
    assert answered_share(found, above, [(x,) for x in range(-9, 2000)]) == 1


def test_a_guard_is_named_by_its_line_and_guess_leaves_it_out(folder):
    log = al.record(above, [(x,) for x in range(0, 1000, 10)])
    found = al.recover(log)
    assert line_named(found, found.guards[0]) == "if 730 < x < 740:"
    with pytest.raises(NotImplementedError, match="`x` above 730 and below 740"):
        found.function(735)
    with pytest.raises(al.RunError, match="no run decides"):
        al.run(found.program, 735)
    log.save("log.jsonl")
    with pytest.raises(SystemExit, match="0"):
        main(["recover", "log.jsonl", "--guess", "--out", "found.py"])
    assert runpy.run_path("found.py")["recovered"](735) in (0, 1)
    assert "# GUESS: " in (folder / "found.py").read_text()
    assert "raise" not in al.recover(log, guess=True).source


def test_a_total_that_was_only_ever_added_to_once_is_not_guessed():
    def large_total(a):
        total = 0
        for x in a:
            if x > 98:
                total += x
        return total

    logged = [x for x in lists(100) if sum(y > 98 for y in x[0]) < 2]
    found = al.recover(al.record(large_total, logged))
    assert answered_share(found, large_total, [*logged, ([99, 5, 100],)]) > 0.99


def test_with_no_states_a_loop_that_no_run_skipped_may_still_be_skipped():
    log = al.record(doublings, numbers(4000))
    found = al.recover(replace(log, state=None, state_names=()))
    assert answered_share(found, doublings, [(x,) for x in range(0, 5000, 7)]) > 0.7


def test_with_no_states_a_rare_branch_that_never_came_twice_running_is_not_guessed():
    def last_streak(a):
        total = 0
        for x in a:
            if x > 950:
                total += x
            else:
                total = 0
        return total

    logged = [(a,) for (a,) in lists(1000) if all(min(pair) <= 950 for pair in pairwise(a))]
    found = al.recover(replace(al.record(last_streak, logged), state=None, state_names=()))
    assert 0.9 < answered_share(found, last_streak, lists(1000, count=5000, seed=1)) < 1


def test_numbers_too_large_for_a_float_give_a_verdict(short_search):
    def hashed_power(a):
        return 10 ** (400 + len(a)) + hash(tuple(a))

    assert "nothing explains" in al.recover(al.record(hashed_power, lists(9, count=30))).gaps[0]


def turnstile(events):
    table = {("locked", "coin"): "open", ("open", "push"): "locked", ("open", "kick"): "locked"}
    state, reply, rows = "locked", "none", []
    for event in events:
        if (state, event) != ("locked", "kick"):
            rows.append({"state": state, "reply": reply, "event": event})
            after = table.get((state, event), state)
            state, reply = after, "click" if after != state else "buzz"
    return al.read_log(rows)


def test_a_machine_gives_its_output_and_refuses_an_event_that_a_state_never_saw():
    found = al.recover(
        turnstile(random.Random(0).choices(["coin", "push", "kick"], k=600)), "event"
    )
    assert found.step("locked", "buzz", "coin") == ("open", "click")
    assert found.step("open", "click", "coin") == ("open", "buzz")
    for state, event in ("locked", "kick"), ("open", "card"):
        with pytest.raises(NotImplementedError, match="no run shows"):
            found.step(state, "buzz", event)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_same_runs_again_are_no_more_evidence(copies):
    found = al.recover(al.record(above, [*numbers(99, count=40), (950,)] * copies))
    assert "too few runs bear out" in found.gaps[0]
    assert line_named(found, found.gaps[0]) == "if x == 950:"


def test_a_base_case_needs_only_its_one_input():
    def mean(a):
        if not a:
            return -1
        return sum(a) // len(a)

    assert al.recover(al.record(mean, lists(99))).function([]) == -1


def test_a_result_that_is_nearly_always_alike_is_a_gap(short_search):
    def is_sorted(a):
        return all(a[i] <= a[i + 1] for i in range(len(a) - 1))

    unsorted = [x for x in lists(99, (4, 8)) if not is_sorted(*x)]
    assert "every run returns False" in al.recover(al.record(is_sorted, unsorted)).gaps[0]
    rare = [*unsorted, ([3, 20, 41, 77],), ([9, 12, 60, 61, 98],)]
    assert not al.recover(al.record(is_sorted, rare)).verified


def counting_log(column, values):
    rows = []
    for run, (n,) in enumerate(numbers(30, count=60)):
        for i, value in zip(range(n + 1), values(run), strict=False):
            state = "loop" if i < n else "done"
            rows.append({"run": run, "state": state, "n": n, "i": i, column: value})
    return al.read_log(rows)


def test_a_variable_that_looks_like_a_clock_is_kept():
    found = al.recover(counting_log("position", lambda run: range(100 * run, 100 * run + 99, 2)))
    assert found.function(4, 50) == (4, 4, 58)


def test_a_clock_of_numbers_is_a_gap_that_says_how_to_leave_it_out(short_search):
    def clock(run):
        return sorted(run + random.Random(f"{run} {k}").random() for k in range(31))

    log = counting_log("elapsed", clock)
    found = al.recover(log)
    assert "--ignore elapsed" in found.gaps[0] and "--input" not in found.gaps[0]
    assert line_named(found, found.gaps[0]) == "elapsed = UNEXPLAINED"
    assert al.recover(log.without("elapsed")).function(7) == (7, 7)


def test_a_log_with_nothing_but_a_time_is_refused():
    rows = [{"run": k // 3, "logged_at": f"2024-05-01 10:00:{k:02}"} for k in range(60)]
    with pytest.raises(al.InputError, match="only times"):
        al.recover(al.read_log(rows))


def test_a_gap_shows_the_closest_term_and_rows_that_it_fails_on(short_search):
    rows = [
        {"run": k, "state": "end", "x": x, "return": 3 * x + (k % 9 == 0) * k}
        for k, (x,) in enumerate(numbers(500))
    ]
    (gap,) = al.recover(al.read_log(rows)).gaps
    run, given, logged = map(int, re.search(r"run (\d+) it gives (\d+), not (\d+)", gap).groups())
    assert "The closest is `3 * x`" in gap
    assert (given, logged) == (3 * rows[run]["x"], rows[run]["return"])


@pytest.mark.parametrize("column", ["level", "total"])
def test_a_row_is_wrong_only_if_later_rows_go_on_from_another_value(column, short_search):
    rows = []
    for run, (a,) in enumerate(lists(999, (4, 8), count=80)):
        for i in range(len(a) + 1):
            step = {"run": run, "state": "loop" if i < len(a) else "done", "a": a, "i": i}
            rows.append(step | {"level": a[i - 1] if i else 0, "total": sum(a[:i]) * 3 + i})
    next(x for x in rows if (x["run"], x["i"]) == (7, 2))[column] = -1
    found = al.recover(al.read_log(rows))
    # The level is overwritten at the next step, so a rare branch may have set it.
    expected = {"level": (False, []), "total": (True, ["row 2 of run 7"])}
    assert (found.verified, list(map(str, found.wrong_rows))) == expected[column]


def test_test_runs_settle_neither_a_parameter_nor_a_threshold():
    def scaled(x, factor):
        return x * factor

    log, test = (al.record(scaled, [(x, k) for x in range(40)]) for k in (3, 4))
    found = al.recover(log, test=test)
    assert (found.verified, found.parameters) == (False, ("x",))

    log = al.record(above, [(x,) for x in range(0, 1000, 10)])
    found = al.recover(log, test=al.record(above, [(x,) for x in range(701, 760, 2)]))
    assert found.verified and "730 < x < 740" in found.source


def test_the_error_rate_rests_on_runs_that_the_search_never_saw():
    def triple(x):
        return 3 * x

    verdict = al.recover(al.record(triple, [(x,) for x in range(200)] * 2)).verdict
    assert verdict.held_out == 40
    assert (1 - verdict.error_rate) ** 40 == pytest.approx(0.05)
    # Some of these logs have a held-out run that moves the threshold.
    logs = (al.record(above, numbers(2000, seed=seed)) for seed in range(12))
    verdicts = [al.recover(log).verdict for log in logs]
    assert min(x.held_out for x in verdicts) < 30 < max(x.held_out for x in verdicts)


def test_snapshots_of_a_growing_table_share_its_rows():
    table = [[1, 2], [3]]
    before = _snapshot(table, None)
    table[1].append(4)
    table.append([5])
    after = _snapshot(table, before)
    assert (before, after) == ([[1, 2], [3]], table)
    assert after[0] is before[0] is not table[0]


def without_states(function, inputs):
    return al.recover(replace(al.record(function, inputs), state=None, state_names=()))


def test_a_step_that_never_changed_anything_may_copy_an_equal_variable():
    def price(base, age):
        due = base
        if age > 80:
            due += 7
        if base < 200:
            due = base
        return due

    logged = [(x, y) for x, y in numbers(1000, 100) if x >= 200 or y <= 80]
    found = al.recover(al.record(price, logged))
    assert 0.85 < answered_share(found, price, numbers(1000, 100, count=3000, seed=1)) < 1


def test_with_no_states_a_maximum_may_stand_for_a_branch():
    def rebate(x):
        r = x - 500 if x >= 480 else 0
        return r

    found = without_states(rebate, [x for x in numbers(1000) if not 480 <= x[0] <= 500])
    assert 0.9 < answered_share(found, rebate, [(x,) for x in range(1000)]) < 1


def test_with_no_states_two_tests_that_never_held_together_may_stand_in_either_order():
    def fee(x, y):
        r = 5
        if x > 800:
            r = x
        elif y > 800:
            r = y + 1
        return r

    def other_fee(x, y):
        return y + 1 if y > 800 else x if x > 800 else 5

    found = without_states(fee, [x for x in numbers(1000, 1000) if min(x) <= 800])
    for function in (fee, other_fee):
        assert answered_share(found, function, numbers(1000, 1000, count=3000, seed=1)) > 0.8


def test_a_threshold_on_a_difference_may_be_on_another_variable():
    def surcharge(x, y):
        twice = 2 * x
        if twice - y > 1800:
            return 9
        return 0

    found = al.recover(al.record(surcharge, numbers(1000, 100)))
    assert answered_share(found, surcharge, numbers(1000, 100, count=20_000, seed=1)) > 0.9


def test_a_result_that_only_the_empty_list_had_is_a_gap():
    def all_equal(a, x):
        return all(y == x for y in a)

    logged = [(a, 100 + k) for k, (a,) in enumerate(lists(99))]
    assert not al.recover(al.record(all_equal, logged)).verified


def test_a_finding_that_the_policy_has_no_rule_for_is_not_passed_over():
    with pytest.raises(AssertionError):
        policy.has_gap([object()])


def test_a_sum_that_never_wrapped_is_refused_where_it_may():
    def adler(data):
        a, b = 1, 0
        for x in data:
            a = (a + x) % 65521
            b = (b + a) % 65521
        return b << 16 | a

    rng = random.Random(0)
    inputs = [(rng.choices(range(256), k=rng.randrange(60)),) for _ in range(100)]
    found = al.recover(al.record(adler, inputs))
    assert found.function([200] * 100) == zlib.adler32(bytes([200] * 100))
    with pytest.raises(NotImplementedError, match="wraps at 65521"):
        found.function([200] * 1000)


def spares_one(a):
    total = 0
    for x in a:
        if x == 186:
            total -= x
        else:
            total += x
    return total > 2000


def test_a_rare_state_is_no_wrong_row_where_the_log_lacks_what_it_changes():
    inputs = [([x + (x == 186) for x in a],) for (a,) in lists(999)]
    log = al.record(spares_one, [*inputs, ([7, 186, 40],)]).without("total")
    assert not al.recover(log).verified
