"""A number that a log lacks is inferred, and what the log does not show of it is no evidence."""

import copy
import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import algolearn as al


def lists(low=0, high=30, longest=8, count=120, seed=0):
    rng = random.Random(seed)
    sizes = [rng.randint(1, longest) for _ in range(count)]
    return [([rng.randint(low, high) for _ in range(size)],) for size in sizes]


def outcome(function, arguments):
    own = copy.deepcopy(arguments)
    return function(*own), own


def answered_share(found, function, inputs):
    answers = 0
    for arguments in inputs:
        with suppress(NotImplementedError):
            assert outcome(found.function, arguments) == outcome(function, arguments), found
            answers += 1
    return answers / len(inputs)


def evens(a):
    kept = []
    for i in range(len(a)):
        if a[i] % 2 == 0:
            kept.append(i)
    return kept


def peak(a):
    best = 0
    for i in range(len(a)):
        if a[i] > a[best]:
            best = i
    return best


def running_sums(a):
    total = 0
    sums = []
    for x in a:
        total += x
        if x % 3 == 0:
            sums.append(total)
    return sums


def double_from(a, start):
    if start < len(a):
        a[start] = 2 * a[start]
        double_from(a, start + 1)


def doubled(a):
    double_from(a, 0)


@pytest.mark.parametrize(
    ("function", "missing", "name"),
    [
        (evens, "i", "index"),
        (peak, "best", "saved"),
        (running_sums, "total", "total"),
        (doubled, "start", "index"),
    ],
)
def test_a_missing_variable_is_inferred_and_named(function, missing, name):
    found = al.recover(al.record(function, lists()).without(missing))
    assert answered_share(found, function, lists(high=999, longest=40, seed=1)) == 1
    assert any(x.startswith(f"Hidden: `{name}") for x in found.verdict.notes), found
    assert found.replay(al.record(function, lists(seed=2)).without(missing)) == (120, 120)


def test_with_no_return_an_inferred_variable_is_none_of_the_results():
    log = al.record(running_sums, lists()).without("total")
    found = al.recover(replace(log, returned=np.full(len(log), al.UNSET, object)))
    assert found.function([5, 6]) == ([5, 6], [11], 6)


def test_a_first_value_that_the_log_leaves_open_is_not_guessed():
    def rises(a):
        best = -1
        count = 0
        for x in a:
            if x > best:
                count += 1
                best = x
        return count

    found = al.recover(al.record(rises, lists()).without("best"))
    assert answered_share(found, rises, lists(count=2000, seed=1)) == 1
    # A first value of 0 fits too if no list starts with one.
    logged = [(a,) for (a,) in lists() if a[0]]
    assert "no run tells" in al.recover(al.record(rises, logged).without("best")).gaps[0]


def test_a_missing_argument_is_a_gap(short_search):
    def count_above(a, limit):
        count = 0
        for x in a:
            if x > limit:
                count += 1
        return count

    inputs = [(a, k % 29) for k, (a,) in enumerate(lists())]
    assert not al.recover(al.record(count_above, inputs).without("limit")).verified
