"""Random rows of variables, with the values that are hard on a search, and Python as the judge."""

import math
import os
import random
from collections import deque

import numpy as np

from algolearn.files.object_columns import objects
from algolearn.files.snapshots import UNSET
from algolearn.synthesis.terms.examples import Examples

TABLES = int(os.environ.get("ALGOLEARN_FUZZ_TABLES", 25))
EDGES = [0, 1, -1, 2**31, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 + 3, 2**63 - 1, -(2**63)]
ODD = [2**63, 2**64 - 1, -(2**64), 3**70, 3**200, 10**400, math.inf, -math.inf, math.nan, -0.0]
ODD += [1e308, 5e-324, None, UNSET, True, "", "7", "-12", "é", "٣", b"x", (), range(3), [[]], {}]


def _items(rng, draw):
    return [draw(rng) for _ in range(rng.randint(0, 6))]


def _small(rng):
    return rng.randint(-3, 8)


def _text(rng):
    return "".join(rng.choices("ab1é", k=rng.randint(0, 4)))


INTEGERS = [
    _small,
    lambda rng: rng.randint(0, 5),
    lambda rng: rng.randint(-1000, 1000),
    lambda rng: rng.getrandbits(32),
    lambda rng: rng.getrandbits(64) - 2**63,
    lambda rng: rng.getrandbits(64),
    lambda rng: 2**60 + _small(rng),
    lambda rng: 2**63 + 2**40 + _small(rng),
    lambda rng: rng.choice(EDGES),
]
PLAIN = [
    *INTEGERS,
    lambda rng: rng.uniform(-9, 9),
    lambda rng: rng.randint(-30, 30) / 10,
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice([None, 1, 2]),
    lambda rng: _items(rng, _small),
    lambda rng: _items(rng, lambda rng: 2**60 + _small(rng)),
    lambda rng: deque(_items(rng, lambda rng: tuple(_items(rng, _small)))),
    lambda rng: set(_items(rng, _small)),
    lambda rng: {x: _small(rng) for x in _items(rng, rng.choice([_small, _text]))},
    _text,
]
ANY = [*PLAIN, *[lambda rng: rng.choice(ODD), lambda rng: _items(rng, lambda x: x.choice(ODD))] * 4]


def for_each_seed(check):
    for seed in range(TABLES):
        try:
            yield check(random.Random(seed))
        except Exception as error:
            raise AssertionError(f"{check.__name__} fails for the seed {seed}") from error


def examples_of(columns):
    rows = len(next(iter(columns.values())))
    held = {name: objects(values) for name, values in columns.items()}
    return Examples(dict.fromkeys(columns, 1), np.arange(rows), held)


def random_examples(rng, kinds):
    """Some counts of rows end within a vector, or within a word of bits."""
    rows = rng.choice([1, 2, 7, 20, 33, 64, 65, 130])
    drawn = rng.choices(kinds, k=rng.randint(1, 4))
    return examples_of(
        {x: [f(rng) for _ in range(rows)] for x, f in zip("abcd", drawn, strict=False)}
    )


def random_mask(rng, rows):
    share = rng.choice([0, 0.1, 0.5, 0.5, 1])
    return np.array([rng.random() < share for _ in range(rows)])


def python_values(term, examples):
    """By `eval`, with UNSET where that raises."""
    code, values = compile(str(term), "<term>", "eval"), []
    for row in range(len(examples)):
        names = {name: examples.column(name)[row] for name in examples.costs}
        try:
            values.append(eval(code, {"math": math, "inf": math.inf}, names))
        except Exception:
            values.append(UNSET)
    return values
