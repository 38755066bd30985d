"""Small inputs for a function that comes with none.

A parameter's annotation may say what kind of value it takes. Where there is none, each kind is
tried, and one on which the function mostly returns is kept.
"""

import inspect
import random
from collections.abc import Callable
from itertools import islice, product
from typing import Any

from algolearn.errors import InputError
from algolearn.parameters import signature_of
from algolearn.recovery.ask.outcomes import outcome_of

_LONGEST = 10
_TRIALS = 16
_LINES = 20_000
_MOST_COMBINATIONS = 125
_RANGES = ((0, 3), (0, 9), (-20, 20), (0, 1000))
_Draw = Callable[[random.Random, int], Any]


def _integers(rng: random.Random, size: int) -> list[int]:
    low, high = rng.choice(_RANGES)
    return [rng.randint(low, high) for _ in range(size)]


def _matrix(rng: random.Random, size: int) -> list[list[int]]:
    density = rng.random()

    def entry() -> int:
        weight = rng.randint(1, 9)
        return weight if rng.random() < density else 0

    return [[entry() for _ in range(size)] for _ in range(size)]


_KINDS: dict[str, _Draw] = {
    "list": _integers,
    "int": lambda rng, size: rng.randint(*rng.choice(((0, max(size - 1, 0)), (1, 12), (1, 100)))),
    "list[list": _matrix,
    "str": lambda rng, size: "".join(
        rng.choices("abc"[: rng.randint(2, 3)], k=rng.randint(0, _LONGEST))
    ),
    "float": lambda rng, size: rng.uniform(0, 10),
}


def seed_inputs(function: Callable[..., Any], count: int, seed: int) -> list[tuple[Any, ...]]:
    """Of the kinds of argument, the first on which it most often returns is taken."""
    parameters = [x for x in signature_of(function).parameters.values() if x.default is x.empty]
    options = []
    for parameter in parameters:
        text = (
            inspect.formatannotation(parameter.annotation)
            .strip("'")
            .lower()
            .replace("sequence", "list")
        )
        named = [kind for kind in _KINDS if text.rpartition("abc.")[2].startswith(kind)]
        options.append(named[-1:] or list(_KINDS))

    def drawn(kinds: tuple[str, ...], number: int) -> list[tuple[Any, ...]]:
        rng = random.Random(seed)
        sizes = (rng.randint(0, _LONGEST) for _ in range(number))
        return [tuple(_KINDS[kind](rng, size) for kind in kinds) for size in sizes]

    def returns(kinds: tuple[str, ...]) -> int:
        outcomes = (outcome_of(function, x, _LINES) for x in drawn(kinds, _TRIALS))
        return sum(bool(x and not x.exception) for x in outcomes)

    scores = {kinds: returns(kinds) for kinds in islice(product(*options), _MOST_COMBINATIONS)}
    best = max(scores.values())
    if 2 * best < _TRIALS:
        raise InputError(
            "the function fails on the small inputs that were tried, so it needs inputs of its own"
        )
    kinds = next(x for x in scores if scores[x] >= 0.7 * best)
    return [x for x in drawn(kinds, count) if outcome_of(function, x, _LINES)]
