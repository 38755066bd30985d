"""Snapshots: copies of plain data that share whatever did not change.

A snapshot is never changed. It is the previous snapshot itself if the value is still the same, and
otherwise holds those parts of it that are. "The same" is exact: 1, 1.0 and True all differ.
"""

import marshal
import queue
from collections import deque
from enum import Enum
from itertools import chain, repeat
from operator import eq, is_
from typing import Any, Final

import numpy as np

from algolearn.limits import MAX_LOG_NESTING


class Unset(Enum):
    """The type of UNSET, which stands where a variable has no value."""

    UNSET = "UNSET"

    def __repr__(self) -> str:
        return "UNSET"

    __str__ = __repr__


UNSET: Final = Unset.UNSET
SCALARS: Final = frozenset({int, float, bool, str, type(None)})
# In this format of `marshal`, values have the same bytes only if they are exactly the same.
EXACT_FORMAT: Final = 2
_REMEMBERED, _LONGEST_RANGE = 512, 10_000
_WHOLE: Final = frozenset({int, bool})
_SEQUENCES: Final = frozenset({list, tuple, deque})
_PLAIN_BASES: Final = (int, float, list, tuple, deque, set, frozenset, dict)


# A run's last step holds what became of an argument under its name with this after it, where the
# variable does not show that.
AS_GIVEN: Final = " as given"
# What a log has for a result that is not plain data.
NOT_PLAIN: Final = "<an object that no log holds>"
# And for that of a call which a cache answered.
FROM_CACHE: Final = "<an answer from a cache>"


class NotPlain(Exception):
    """A value holds something other than plain data."""


class TooDeep(NotPlain):
    """A value is nested past the limit, or holds itself."""


class Snapshots:
    """Takes snapshots, and counts the cells of 8 bytes that they hold."""

    def __init__(self) -> None:
        self.cells = 0
        # The bytes of recent snapshots by their id, which the entry keeps alive.
        self._marshalled: dict[int, tuple[Any, bytes]] = {}

    def take(self, value: Any, previous: Any = UNSET, depth: int = 0) -> Any:
        """A copy of the value, made of the parts of `previous` where those are the same."""
        kind = type(value)
        if kind in SCALARS:
            return self.scalar(value, previous)
        if kind is type(previous) and self.surely_same(value, previous):
            return previous
        return self.copy(value, previous, depth)

    def scalar(self, value: Any, previous: Any) -> Any:
        kind = type(value)
        # By their text, NaN equals itself and 0.0 differs from -0.0.
        if kind is type(previous) and (
            value.hex() == previous.hex() if kind is float else value == previous
        ):
            return previous
        self.cells += value.__sizeof__() >> 3
        return value

    def copy(self, value: Any, previous: Any, depth: int = 0) -> Any:
        """`take` for a container, by a look at each item."""
        if depth >= MAX_LOG_NESTING:
            raise TooDeep
        kind = type(value)
        if kind is list and _WHOLE.issuperset(map(type, value)) and value != previous:
            self.cells += len(value)
            return value.copy()
        if kind is deque or kind is dict:
            # Another thread may change it during a loop, but not during a call.
            value = value.copy()
        if kind in _SEQUENCES:
            old = previous if kind is type(previous) else ()
            items = self._items(value, old, depth)
            return (
                previous if old is previous and _identical(items, old) else self._new(kind, items)
            )
        if kind is dict:
            return self._dict(value, previous, depth)
        if kind is set or kind is frozenset:
            return self._set(value, previous, depth)
        return self.take(_plain(value), previous, depth)

    def surely_same(self, value: Any, previous: Any) -> bool:
        """A quick test for the usual case. Equality comes first, as it rules out a cycle."""
        try:
            if value != previous:
                return False
            if type(value) is deque:
                return _identical(value, previous)
            if (known := self._marshalled.get(id(previous))) is None:
                if len(self._marshalled) >= _REMEMBERED:
                    self._marshalled.clear()
                known = previous, marshal.dumps(previous, EXACT_FORMAT)
                self._marshalled[id(previous)] = known
            return marshal.dumps(value, EXACT_FORMAT) == known[1]
        except Exception:
            # The value may hold anything, with any way to compare.
            return False

    def _new(self, kind: type, items: list[Any]) -> Any:
        self.cells += len(items)
        return kind(items)

    def _items(self, items: Any, previous: Any, depth: int) -> list[Any]:
        # Scalars that surely changed need no second look.
        if SCALARS.issuperset(map(type, items)) and (
            len(items) != len(previous)
            or (type(items) is type(previous) and items != previous and _no_nan(items))
        ):
            return list(items)
        return [
            old if item is old else self.take(item, old, depth + 1)
            for item, old in zip(items, chain(previous, repeat(UNSET)), strict=False)
        ]

    def _dict(self, value: dict[Any, Any], previous: Any, depth: int) -> Any:
        old = previous if type(previous) is dict else {}
        keys = self._items(list(value), list(old), depth)
        items = self._items(list(value.values()), [old.get(key, UNSET) for key in keys], depth)
        if old is previous and _identical(keys, old) and _identical(items, old.values()):
            return previous
        self.cells += 3 * len(keys)
        return self._new(dict, list(zip(keys, items, strict=True)))

    def _set(self, value: set[Any] | frozenset[Any], previous: Any, depth: int) -> Any:
        members = list(value)
        if type(value) is type(previous) and len(members) == len(previous):
            equals = {item: item for item in previous}
            old = [equals.get(item, UNSET) for item in members]
            if _identical(self._items(members, old, depth), old):
                return previous
        self.cells += 3 * len(members)
        return self._new(type(value), self._items(members, (), depth))


def _identical(items: Any, others: Any) -> bool:
    return len(items) == len(others) and all(map(is_, items, others))


def _no_nan(items: Any) -> bool:
    return all(map(eq, items, items))


def _plain(value: Any) -> Any:
    """The plain data that a NumPy value, a queue or an instance of a subclass stands for."""
    kind = type(value)
    if issubclass(kind, np.ndarray | np.generic) and value.dtype.kind in "biufUO":
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    if kind is range and not value[_LONGEST_RANGE:]:
        return list(value)
    if issubclass(kind, queue.Queue):
        return value.queue
    if issubclass(kind, str):
        return str.__str__(value)
    for base in _PLAIN_BASES:
        if issubclass(kind, base):
            return base(value)
    raise NotPlain
