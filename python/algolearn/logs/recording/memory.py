"""The recorder's view of a frame's variables. A value is kept only at the step that changed it."""

import sys
from collections import defaultdict
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from algolearn.compiler.unit import CachedFunction
from algolearn.files.object_columns import Objects, objects
from algolearn.files.snapshots import SCALARS, UNSET, NotPlain, Snapshots
from algolearn.logs.recording.caches import CacheHits
from algolearn.logs.recording.outlines import is_library
from algolearn.rows import Indices

_CODE = (FunctionType, BuiltinFunctionType, ModuleType, type, CachedFunction)
# Stands for a value that can change while it stays the same object.
_MUTABLE = object()


class Changes:
    """For each variable, the steps at which it got a new value in some frame, and those values."""

    def __init__(self) -> None:
        self.snapshots = Snapshots()
        # Steps and values take turns in one list.
        self.by_name: defaultdict[str, list[Any]] = defaultdict(list)

    def columns(self, frame: Indices) -> dict[str, Objects]:
        """Each variable's value at every step, given the frame of each."""
        by_frame = np.argsort(frame, kind="stable")
        position = np.empty_like(by_frame)
        position[by_frame] = np.arange(len(frame))
        entries = np.flatnonzero(np.diff(frame[by_frame], prepend=-1))
        columns = {}
        for name, own in self.by_name.items():
            changed = position[own[::2]]
            codes, latest = np.zeros((2, len(frame)), np.int64)
            codes[changed] = np.arange(1, len(changed) + 1)
            latest[entries], latest[changed] = entries, changed
            values = objects([UNSET, *own[1::2]])
            columns[name] = values.take(codes[np.maximum.accumulate(latest)][position])
        return columns


class Memory:
    """The variables of one frame. `order` gets their names as they first appear."""

    def __init__(self, changes: Changes, order: dict[str, None], hits: CacheHits) -> None:
        self._changes, self._snapshots, self._order = changes.by_name, changes.snapshots, order
        self._logged: dict[str, Any] = {}
        # The names under which the fields of each object are logged.
        self._fields: dict[str, list[str]] = {}
        # The caches that are watched because this frame holds them.
        self._hits, self._caches = hits, list[Any]()

    def note(self, step: int, name: str, value: Any) -> Any:
        """Log the value if it is new. While the variable is the result, it needs no second look."""
        old, kind = self._logged.get(name, UNSET), type(value)
        # Most changes are of one integer to another, so they take the shortest way.
        if kind is int and type(old) is int and value != old and value.bit_length() < 64:
            self._logged[name] = value
            self._changes[name] += step, value
            return value
        if kind in SCALARS:
            new, seen = self._snapshots.scalar(value, old), value
        elif kind is type(old) and self._snapshots.surely_same(value, old):
            return _MUTABLE
        elif value is UNSET or isinstance(value, _CODE):
            new, seen = UNSET, value
            self._watch(value)
        else:
            try:
                new, seen = self._snapshots.copy(value, old), _MUTABLE
            except NotPlain:
                self._log(step, name, UNSET)
                self._note_fields(step, name, _fields_of(value))
                return _MUTABLE
        if new is not old:
            self._log(step, name, new)
        if name in self._fields:
            self._note_fields(step, name, {})
        return seen

    def close(self) -> None:
        for cached in self._caches:
            self._hits.pop(cached, None)

    def _watch(self, value: Any) -> None:
        if self._hits.watch(value):
            self._caches.append(value)

    def _log(self, step: int, name: str, value: Any) -> None:
        if value is not self._logged.get(name, UNSET):
            self._logged[name], self._order[name] = value, None
            self._changes[name] += step, value

    def _note_fields(self, step: int, name: str, fields: dict[str, Any]) -> None:
        found = {}
        for field, value in fields.items():
            self._watch(value)
            with suppress(NotPlain):
                key = f"{name}.{field}"
                found[key] = self._snapshots.take(value, self._logged.get(key, UNSET))
        for key in (*self._fields.get(name, ()), *found):
            self._log(step, key, found.get(key, UNSET))
        self._fields[name] = list(found)


def _fields_of(value: object) -> dict[str, Any]:
    """The attributes of an instance of one of the program's own classes."""
    kind = type(value)
    if callable(value) or is_library(getattr(sys.modules.get(kind.__module__), "__file__", "")):
        return {}
    slots = (name for name in getattr(kind, "__slots__", ()) if not name.startswith("__"))
    return getattr(value, "__dict__", {}) | {name: getattr(value, name, UNSET) for name in slots}
