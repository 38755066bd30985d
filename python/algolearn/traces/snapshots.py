"""Snapshots: copies of plain data that share whatever did not change.

A snapshot is never changed. It is the previous snapshot itself if the value is still the same, and
otherwise holds those parts of it that are. "The same" is exact: 1, 1.0 and True all differ.
"""

from collections import deque
from enum import Enum
from itertools import chain, repeat
from operator import is_
from typing import Any, Final

import numpy as np

from algolearn.limits import MAX_LOG_NESTING


class Unset(Enum):
    """The type of UNSET, which stands where a variable has no value."""

    UNSET = "UNSET"

    def __repr__(self) -> str:
        return "UNSET"


UNSET: Final = Unset.UNSET
SCALARS: Final = frozenset({int, float, bool, str, type(None)})
_SEQUENCES: Final = frozenset({list, tuple, deque})
_PLAIN_BASES: Final = (int, float, list, tuple, deque, set, frozenset, dict)


class NotPlain(Exception):
    """A value holds something other than plain data."""


class TooDeep(NotPlain):
    """A value is nested past the limit, or holds itself."""


def snapshot(value: Any, previous: Any = UNSET, depth: int = 0) -> Any:
    """A copy of the value, made of the parts of `previous` where those are the same."""
    kind = type(value)
    if kind in SCALARS:
        if kind is not type(previous):
            return value
        # By their text, NaN equals itself and 0.0 differs from -0.0.
        same = value.hex() == previous.hex() if kind is float else value == previous
        return previous if same else value
    if depth >= MAX_LOG_NESTING:
        raise TooDeep
    if kind in _SEQUENCES:
        if kind is not type(previous):
            return kind(_items(value, (), depth))
        if _identical(value, previous):
            return previous
        items = _items(value, previous, depth)
        return previous if _identical(items, previous) else kind(items)
    if kind is dict:
        return _dict(value, previous, depth)
    if kind is set or kind is frozenset:
        return _set(value, previous, depth)
    return snapshot(_plain(value), previous, depth)


def _identical(items: Any, others: Any) -> bool:
    return len(items) == len(others) and all(map(is_, items, others))


def _items(items: Any, previous: Any, depth: int) -> list[Any]:
    if SCALARS.issuperset(map(type, items)) and (
        # Scalars that surely changed need no second look.
        len(items) != len(previous) or (items != previous and float not in map(type, items))
    ):
        return list(items)
    return [
        old if item is old else snapshot(item, old, depth + 1)
        for item, old in zip(items, chain(previous, repeat(UNSET)), strict=False)
    ]


def _dict(value: dict[Any, Any], previous: Any, depth: int) -> Any:
    old = previous if type(previous) is dict else {}
    keys = old if _identical(value, old) else _items(value, old, depth)
    if old is previous and keys is old and _identical(value.values(), old.values()):
        return previous
    items = _items(value.values(), [old.get(key, UNSET) for key in keys], depth)
    if old is previous and _identical(keys, old) and _identical(items, old.values()):
        return previous
    return dict(zip(keys, items, strict=True))


def _set(value: set[Any] | frozenset[Any], previous: Any, depth: int) -> Any:
    if type(value) is not type(previous) or len(value) != len(previous):
        return type(value)(_items(value, (), depth))
    if _identical(value, previous):
        return previous
    equals = {item: item for item in previous}
    old = [equals.get(item, UNSET) for item in value]
    items = _items(list(value), old, depth)
    return previous if _identical(items, old) else type(value)(items)


def _plain(value: Any) -> Any:
    """The plain data that a NumPy value or an instance of a subclass stands for."""
    kind = type(value)
    if issubclass(kind, np.ndarray | np.generic) and value.dtype.kind in "biufUO":
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    if kind is range and not value[_LONGEST_RANGE:]:
        return list(value)
    if issubclass(kind, str):
        return str.__str__(value)
    for base in _PLAIN_BASES:
        if issubclass(kind, base):
            return base(value)
    raise NotPlain


_LONGEST_RANGE = 10_000
