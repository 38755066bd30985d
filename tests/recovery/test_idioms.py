"""Forms that everyday code has, and that no short term says. Each must be right on longer lists."""

import copy
import random

import pytest

import algolearn as al


def place_of_the_greatest(a):
    places = []
    for end in range(1, len(a) + 1):
        place = a.index(max(a[:end]))
        places.append(place)
    return places


def sparse(a):
    return [(i, x) for i, x in enumerate(a) if x != 0]


def ranked(a):
    return sorted((x, i + 1) for i, x in enumerate(a))


def chosen_by_mask(a):
    mask = sum(a)
    return [x for i, x in enumerate(a) if mask & (1 << i)]


def spelled(a):
    alphabet, text = "qwertyuiopasdfghjklz", ""
    for x in a:
        text += alphabet[x - len(a) % 2]
    return "<" + text[::-1]


def zigzags(a):
    count = 0
    for i in range(len(a)):
        if (i % 2 == 1) == (a[i - 1] > a[i]):
            count += 1
    return count


def without_even_keys(a):
    table = dict.fromkeys(a, 0)
    for key in list(table):
        if key % 2 == 0:
            del table[key]
    return table


def first_of_each_pair(a):
    firsts = []
    for _ in range(len(a)):
        firsts.append(a.pop())
        if len(a) < 2:
            break
        a.pop()
    return firsts


def _extend(row):
    row.append(len(row))


def rows_extended(a):
    rows = [[x] for x in a]
    for row in rows:
        _extend(row)
    return rows


IDIOMS = [place_of_the_greatest, sparse, ranked, chosen_by_mask, spelled, zigzags]


@pytest.mark.parametrize(
    "function", [*IDIOMS, without_even_keys, first_of_each_pair, rows_extended]
)
def test_an_idiom_comes_back(function):
    rng = random.Random(0)
    inputs = [(rng.choices(range(20), k=rng.randint(0, 6)),) for _ in range(120)]
    found = al.recover(al.record(function, inputs))
    assert found.verified, str(found)
    for a in (rng.choices(range(20), k=size) for size in range(30)):
        assert found.function(copy.copy(a)) == function(a)
