"""Programs with lists, loops and calls come back from their logs, or end in a named gap."""

import copy
import json
import marshal
import math
import random
import runpy
import types
from dataclasses import replace
from datetime import datetime, timedelta

import listed_programs as listed
import pytest

import algolearn as al
from algolearn.cli import main


def lists(count=120, seed=0):
    rng = random.Random(seed)
    return [(listed.numbers(rng, rng.randint(0, 10), -2),) for _ in range(count)]


def outcome(function, arguments):
    own = copy.deepcopy(arguments)
    return function(*own), own


def steps_of(log, folder):
    log.save(folder / "steps.jsonl")
    return [json.loads(line) for line in (folder / "steps.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("name", al.programs.ALL)
def test_each_sort_comes_back(name):
    found = al.recover(al.record(al.programs.ALL[name], lists()))
    values = random.Random(1).choices(range(10**9), k=300)
    assert found.verified, found
    assert al.run(found.program, values) == sorted(values)


@pytest.mark.parametrize("function", listed.PROGRAMS, ids=lambda x: x.__name__)
def test_a_textbook_program_comes_back(function):
    rng = random.Random(0)
    found = al.recover(al.record(function, listed.inputs(function, rng, 150, (0, 8))))
    assert found.verified, found
    for arguments in listed.inputs(function, rng, 20, (9, 25)):
        assert outcome(found.function, arguments) == outcome(function, arguments), found
    run = found.program.start(*arguments).finish()
    assert run.outcome[0] == outcome(function, arguments)[0]


def test_the_source_reads_like_the_original():
    assert al.recover(al.record(al.programs.quick_sort, lists())).source == (
        "def recovered(a):\n"
        "    sort_range(a, 0, len(a) - 1)\n"
        "\n\n"
        "def sort_range(a, low, high):\n"
        "    if low < high:\n"
        "        pivot = a[high]\n"
        "        i = low\n"
        "        for j in range(low, high):\n"
        "            if a[j] < pivot:\n"
        "                a[i], a[j] = a[j], a[i]\n"
        "                i += 1\n"
        "        a[i], a[high] = a[high], a[i]\n"
        "        sort_range(a, low, i - 1)\n"
        "        sort_range(a, i + 1, high)\n"
    )


def test_recovery_needs_no_source_and_no_order_among_labels(tmp_path):
    code = al.programs.shell_sort.function.__code__.replace(co_filename="<nowhere>")
    function = types.FunctionType(marshal.loads(marshal.dumps(code)), {"__name__": "nowhere"})
    steps = steps_of(al.record(function, lists()), tmp_path)
    labels = sorted({step["state"] for step in steps})
    numbers = dict(zip(labels, random.Random(0).sample(range(999), len(labels)), strict=True))
    text = "".join(json.dumps(step | {"state": numbers[step["state"]]}) + "\n" for step in steps)
    (tmp_path / "log.jsonl").write_text(text)
    with pytest.raises(SystemExit, match="0"):
        main(["recover", str(tmp_path / "log.jsonl"), "--out", str(tmp_path / "found.py")])
    values = random.Random(1).choices(range(10**9), k=200)
    recovered = runpy.run_path(str(tmp_path / "found.py"))["recovered"]
    assert outcome(recovered, [values]) == (None, [sorted(values)])
    assert (tmp_path / "found.py").read_text().startswith("# Verified: this program replays 120")


def test_a_date_and_time_is_left_out(tmp_path):
    rng, now = random.Random(0), datetime(2024, 5, 1)
    steps = steps_of(clean := al.record(al.programs.insertion_sort, lists()), tmp_path)
    for step in steps:
        now += timedelta(seconds=rng.random())
        step |= {"logged_at": str(now)}
    found = al.recover(al.read_log(steps))
    assert (found.source, found.verified) == (al.recover(clean).source, True)
    assert found.verdict.ignored == ("logged_at",)


def test_names_from_the_log_stay_names():
    log = al.record(
        listed.clear_rows, listed.inputs(listed.clear_rows, random.Random(0), 60, (0, 5))
    )
    names = {"table": "len", "row": "x); import os #", "k": "range"}
    variables = {names.get(name, name): column for name, column in log.variables.items()}
    found = al.recover(replace(log, variables=variables, order=(tuple(variables),)))
    assert outcome(found.function, [[[1, 2, 3]]]) == (None, [[[1, 3, 6]]])


def test_the_verdict_gives_sizes_and_one_sided_branches():
    def total(a):
        if len(a) > 16:
            return -1
        result = 0
        for x in a:
            result += x
        return result

    verdict = al.recover(al.record(total, lists())).verdict
    assert (verdict.runs, verdict.gaps, len(verdict.one_sided)) == (120, (), 1)
    assert verdict.held_out >= 20
    assert verdict.sizes == ("a of 0 to 10 items, each from -2 to 100",)
    # With the function at hand, larger inputs show the branch.
    found = al.recover(total, lists())
    assert [found.function([1] * n) for n in (16, 17)] == [16, -1]


def test_a_function_is_tried_on_ties_that_its_inputs_lack():
    def first_largest(a):
        best = 0
        for i in range(len(a)):
            if a[i] >= a[best]:
                best = i
        return best

    rng = random.Random(0)
    inputs = [(rng.sample(range(1, 1000), rng.randint(1, 9)),) for _ in range(60)]
    assert "with no ties" in al.recover(al.record(first_largest, inputs)).verdict.sizes[0]
    assert al.recover(first_largest, inputs).function([5, 7, 7, 1]) == 2


def test_a_function_needs_no_inputs(folder):
    (folder / "f.py").write_text(
        "def gcd(a, b):\n    while b:\n        a, b = b, a % b\n    return a\n"
    )
    with pytest.raises(SystemExit, match="0"):
        main(["recover", "f.py:gcd", "--out", "found.py", "--draw", "found.dot"])
    assert runpy.run_path("found.py")["recovered"](1071, 462) == 21
    assert "a % b" in (folder / "found.dot").read_text()


def hashed(a):
    total = 0
    for x in a:
        total = hash((total, x)) % 1000
    return total


def by_chance(a):
    count = 0
    for _ in a:
        if random.random() < 0.5:
            count += 1
    return count


def as_bytes(a):
    return bytes(len(a))


@pytest.mark.parametrize(
    ("function", "gap"),
    [(hashed, "nothing explains total"), (by_chance, "the branch"), (as_bytes, "the result")],
)
def test_what_cannot_be_explained_is_a_gap(function, gap, folder, short_search, capsys):
    al.record(function, lists(60)).save("log.jsonl")
    with pytest.raises(SystemExit, match="3"):
        main(["recover", "log.jsonl", "--out", "found.py"])
    assert gap in capsys.readouterr().err
    assert (folder / "found.py").read_text().startswith("# INCOMPLETE")
    with pytest.raises(NotImplementedError):
        runpy.run_path("found.py")["recovered"]([1, 2])


def test_a_missing_list_is_a_gap(short_search):
    found = al.recover(al.record(al.programs.insertion_sort, lists()).without("a"))
    assert not found.verified
    with pytest.raises(al.InputError, match="cannot run"):
        found.program  # noqa: B018


def test_a_choice_that_the_log_leaves_open_is_a_gap():
    def halvings(gap, floor):
        count = 0
        while gap > floor:
            gap //= 2
            count += 1
        return count

    rng = random.Random(0)
    # The two never start equal or meet, so `>` and `>=` look the same.
    inputs = [(2 ** rng.randint(3, 9), rng.choice([3, 5, 6, 7, 9, 11, 13])) for _ in range(80)]
    assert "no run tells" in al.recover(al.record(halvings, inputs)).gaps[0]


def test_a_made_up_input_on_which_the_function_never_ends_is_passed_over():
    def power(base, exponent):
        result = 1
        while exponent:
            if exponent % 2:
                result *= base
            base *= base
            exponent //= 2
        return result

    inputs = [(base, exponent) for base in range(2, 9) for exponent in range(9)]
    assert al.recover(power, inputs).function(3, 21) == 3**21


def test_a_comparison_that_met_nan_is_not_turned_round():
    def count_positive(a):
        count = 0
        for x in a:
            if x > 0:
                count += 1
                continue
            return count
        return -1

    rng = random.Random(0)
    inputs = [([rng.uniform(-1, 4) for _ in range(rng.randint(0, 10))],) for _ in range(300)]
    assert "x <= 0" in al.recover(al.record(count_positive, inputs)).source
    found = al.recover(al.record(count_positive, [*inputs, ([1.0, math.nan, 2.0],)]))
    assert found.verified, found
    assert found.function([3.0, 4.0, math.nan, 5.0]) == 2
    assert found.function([1.0, 2.0, 3.0]) == -1


def test_test_runs_that_repeat_the_log_leave_its_own_held_out():
    log = al.record(al.programs.insertion_sort, lists(60))
    held_out = al.recover(log).verdict.held_out
    assert al.recover(log, test=log).verdict.held_out == held_out > 0


def test_a_result_that_the_log_leaves_open_has_a_guard_in_a_run_of_one_step():
    steps = [{"run": n, "state": "end", "n": n, "return": n > 500} for n in range(5, 1000, 40)]
    assert "`n` above 485 and below 525" in al.recover(al.read_log(steps)).guards[0]
