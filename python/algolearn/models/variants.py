"""Awkward relatives of a program's inputs: small, tied, sorted, reversed, shifted and long.

A variant keeps the types of its input. It need not make sense to the program, since nothing here
knows that a number is an index or a matrix is square. So each change comes in several forms, of
which a program that has such needs will take some.
"""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from algolearn.ir.types import fits

Value = Any
Arguments = tuple[Value, ...]
# The argument that a number or a character is in, and its field if it is in a record or a key.
# The ends of a graph's edges have other roles than their weights.
Role = tuple[Hashable, ...]

_SEQUENCES = (list, tuple, deque, str)
_MOST_SMALL, _MOST_LEVELS, _MOST_SHIFT = 6, 4, 10**9
_LONG, _LONG_SIDE = 300, 40


def short_variants(arguments: Arguments, rng: np.random.Generator) -> Iterator[Arguments]:
    """The input itself, and relatives that are no longer."""
    length = int(rng.integers(_MOST_SMALL + 1))
    roles = list(dict.fromkeys(role for role, _ in _scalars(arguments)))
    some = [role for role in roles if rng.random() < 0.5]
    small = tuple(_small(value, length, rng) for value in arguments)
    tied = _tied(arguments, roles, rng)
    yield from (arguments, small, tied, tuple(_cut(value, length) for value in tied))
    if len(roles) > 1:
        yield _tied(arguments, some, rng)
    if any(isinstance(item, _SEQUENCES) for value in arguments for item in _items(value)):
        yield _renumbered(tuple(_cut(value, length, deep=True) for value in arguments), length)
    base = (arguments, small, tied)[rng.integers(3)]
    for reverse in (False, True):
        yield tuple(_sorted(value, reverse) for value in base)
    shift = int(rng.integers(-_MOST_SHIFT, _MOST_SHIFT))
    yield _changed(arguments, roles if rng.random() < 0.5 else some, partial(_shifted, shift))


def long_variant(arguments: Arguments, rng: np.random.Generator) -> Arguments:
    """Longer containers. Integers beside them may be indices, so they grow only at times."""
    scale = rng.random() < 0.5 or not any(map(_items, arguments))
    length = int(rng.integers(_LONG // 2, _LONG))
    alike = rng.random() < 0.5

    def lengthened(value: Value) -> Value:
        if type(value) is int and scale and abs(value) < 2**50:
            return value * int(rng.integers(2, 100)) + 1
        if not isinstance(value, _SEQUENCES) or not value:
            return value
        if all(isinstance(row, list) and len(row) == len(value) for row in value):
            order = rng.integers(len(value), size=_LONG_SIDE).tolist()
            return _like(value, [[value[i][j] for j in order] for i in order])
        size = length if alike else int(rng.integers(_LONG // 2, _LONG))
        longer = _like(value, [value[i] for i in rng.integers(len(value), size=size).tolist()])
        return _sorted(longer) if len(value) > 2 and value == _sorted(value) else longer

    return tuple(map(lengthened, arguments))


def _items(value: Value) -> list[Value]:
    """What a container holds, which for a dict is its values."""
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, (*_SEQUENCES, set)) else []


def _like(container: Value, items: Sequence[Value]) -> Value:
    """A container of the same type with these items. A dict's first keys get them."""
    if isinstance(container, dict):
        return dict(zip(container, items, strict=False))
    return "".join(items) if isinstance(container, str) else type(container)(items)


def _cut(value: Value, length: int, deep: bool = False) -> Value:
    """At most so many items. A deep cut shortens the containers within too, but for records."""
    items = _items(value)[:length]
    if deep and not isinstance(value, str):
        items = [x if isinstance(x, tuple) else _cut(x, length, deep) for x in items]
    return _like(value, items) if _items(value) else value


def _small(value: Value, length: int, rng: np.random.Generator) -> Value:
    if isinstance(value, bool):
        return bool(rng.integers(2))
    if isinstance(value, int | float):
        return type(value)(rng.integers(-1, _MOST_SMALL))
    return _cut(value, length)


def _sorted(value: Value, reverse: bool = False) -> Value:
    if isinstance(value, _SEQUENCES):
        # Items of mixed types have no order.
        with suppress(TypeError):
            return _like(value, sorted(value, reverse=reverse))
    return value


def _mapped(value: Value, role: Role, change: Callable[[Role, Value], Value]) -> Value:
    """The value with each number and character changed."""
    if isinstance(value, dict):
        return {
            _mapped(key, (*role, "key"), change): _mapped(item, role, change)
            for key, item in value.items()
        }
    if isinstance(value, str):
        return "".join(change(role, character) for character in value)
    if isinstance(value, tuple):
        return tuple(_mapped(x, (*role, field), change) for field, x in enumerate(value))
    if isinstance(value, list | deque | set):
        return _like(value, [_mapped(item, role, change) for item in value])
    return change(role, value)


def _scalars(arguments: Arguments) -> list[tuple[Role, Value]]:
    found: list[tuple[Role, Value]] = []

    def note(role: Role, scalar: Value) -> Value:
        found.append((role, scalar))
        return scalar

    _mapped(arguments, (), note)
    return found


def _changed(
    arguments: Arguments, roles: Sequence[Role], change: Callable[[Value], Value]
) -> Arguments:
    return tuple(_mapped(arguments, (), lambda role, x: change(x) if role in roles else x))


def _is_number(value: Value) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _tied(arguments: Arguments, roles: Sequence[Role], rng: np.random.Generator) -> Arguments:
    """Ranks cut into a few levels make ties, and keep any order that the program relies on."""
    levels, low = int(rng.integers(_MOST_LEVELS)) + 1, int(rng.integers(-2, 2))
    scalars = [scalar for role, scalar in _scalars(arguments) if role in roles]
    numbers = sorted(set(filter(_is_number, scalars)))
    characters = sorted({scalar for scalar in scalars if isinstance(scalar, str)})
    level = {x: low + rank * levels // len(numbers) for rank, x in enumerate(numbers)}
    letter = {
        x: characters[rank * levels // len(characters) * len(characters) // levels]
        for rank, x in enumerate(characters)
    }
    return _changed(
        arguments, roles, lambda x: type(x)(level[x]) if _is_number(x) else letter.get(x, x)
    )


def _renumbered(arguments: Arguments, length: int) -> Arguments:
    """Each integer as an index into so many items."""
    return tuple(_mapped(arguments, (), lambda _, x: x % max(length, 1) if type(x) is int else x))


def _shifted(shift: int, value: Value) -> Value:
    return value + shift if _is_number(value) and fits(value + shift) else value
