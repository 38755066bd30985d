"""Tables as JSON Lines, or as the dicts that those lines hold.

Each line is an object for one step, and its keys may differ from line to line. Lines are parsed in
pieces and turned into encoded columns at once, so the dicts of a long log are never all in memory.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain, repeat
from typing import Any

import numpy as np

from algolearn.errors import AlgolearnError, InputError, LimitError
from algolearn.files.content import utf8
from algolearn.files.object_columns import check_log, objects
from algolearn.files.table import Places, Table, ValueColumn
from algolearn.files.values import (
    ABSENT,
    ColumnEncoder,
    EncodedColumn,
    ValueDecoder,
    parsed,
    too_deep,
)
from algolearn.rows import Indices

# Lines are parsed in pieces of this size, so that only the distinct values stay in memory.
_PIECE_BYTES = 1 << 16


class _Collector:
    """Turns dicts into columns, piece by piece."""

    def __init__(self, ignore: Collection[str], unit: str) -> None:
        self._ignore, self._unit, self._decoder = ignore, unit, ValueDecoder()
        self._encoders: dict[str, ColumnEncoder] = {}
        # For each key, the first row of each piece that has it, and the codes there.
        self._parts: dict[str, list[tuple[int, Indices]]] = {}
        # A step's shape is its keys, in the order in which it has them.
        self._shapes: dict[tuple[str, ...], int] = {}
        self._shape_codes: list[int] = []
        self._numbers: list[Indices] = []

    def add(self, steps: Sequence[Any], numbers: Indices) -> None:
        if not {dict}.issuperset(map(type, steps)):
            row = next(row for row, step in enumerate(steps) if type(step) is not dict)
            raise InputError(
                f"{self._unit} {numbers[row]} holds {repr(steps[row])[:40]}, but a step is an "
                'object such as {"run": 0, "state": 3, "x": 1}'
            )
        first, shapes = len(self._shape_codes), list(map(tuple, steps))
        distinct = dict.fromkeys(shapes)
        for shape in distinct:
            self._shapes.setdefault(shape, len(self._shapes))
        self._shape_codes += map(self._shapes.__getitem__, shapes)
        self._numbers.append(numbers)
        keys = dict.fromkeys(chain(*distinct))
        check_log(len(self._shape_codes), len(self._encoders.keys() | keys))
        for key in keys:
            if key not in self._encoders:
                self._encoders[key], self._parts[key] = ColumnEncoder(self._decoder), []
            if key not in self._ignore:
                self._parts[key].append((first, self._codes(key, steps, numbers)))

    def _codes(self, key: str, steps: Sequence[Any], numbers: Indices) -> Indices:
        try:
            return self._encoders[key].codes(map(dict.get, steps, repeat(key), repeat(ABSENT)))
        except AlgolearnError as error:
            # One step at a time finds the one that is at fault.
            if len(steps) > 1:
                for row in range(len(steps)):
                    self._codes(key, steps[row : row + 1], numbers[row : row + 1])
            raise type(error)(f"{self._unit} {numbers[0]}, key {key!r}: {error}") from None

    def table(self, cut: str | None = None) -> Table:
        if not self._shape_codes:
            raise InputError("the log has no step")
        header, columns = list(self._encoders), []
        places = Places(self._unit, np.concatenate(self._numbers))
        for key in header:
            codes = np.zeros(len(places), np.int32)
            for first, part in self._parts.pop(key):
                codes[first : first + len(part)] = part
            columns.append(ValueColumn(key, places, self._encoders.pop(key).column(codes)))
        position = {key: j for j, key in enumerate(header)}
        shapes = objects([position[key] for key in shape] for shape in self._shapes)
        keys = EncodedColumn(shapes, np.array(self._shape_codes))
        return Table(columns, places, keys, cut=cut)


def dict_table(steps: Iterable[Any], ignore: Collection[str]) -> Table:
    collector, own = _Collector(ignore, "row"), []
    for row, step in enumerate(steps):
        if isinstance(step, Mapping):
            step = {
                str(key): None if key in ignore else parsed(value, f"row {row}, key {key!r}")
                for key, value in step.items()
            }
        own.append(step)
    collector.add(own, np.arange(len(own)))
    return collector.table()


def json_table(data: bytes, ignore: Collection[str]) -> Table:
    text = utf8(data, "save it as UTF-8")
    if text[:4096].lstrip().startswith(b"["):
        collector, steps = _Collector(ignore, "row"), _loaded(text, 1)
        collector.add(steps, np.arange(len(steps)))
        return collector.table()
    if b"\n" not in text:
        text = text.replace(b"\r", b"\n")
    check_log(text.count(b"\n"), 0)
    collector, file, done, cut = _Collector(ignore, "line"), BytesIO(text), 0, None
    while lines := file.readlines(_PIECE_BYTES):
        numbers = np.arange(len(lines)) + done + 1
        done += len(lines)
        if any(map(bytes.isspace, lines)):
            numbers = numbers[[not line.isspace() for line in lines]]
            lines = [line for line in lines if not line.isspace()]
        if lines and not lines[-1].endswith(b"\n") and done > 1 and _is_cut(lines[-1]):
            lines, numbers, cut = lines[:-1], numbers[:-1], f"line {done}: the object is not closed"
        collector.add(_steps(lines, numbers), numbers)
    return collector.table(cut)


def _steps(lines: list[bytes], numbers: Indices) -> list[Any]:
    # One call for many lines is faster, and one for each tells which is wrong.
    with suppress(ValueError, RecursionError):
        steps: list[Any] = json.loads(b"[%b]" % b",".join(lines))
        if len(steps) == len(lines):
            return steps
    return list(map(_loaded, map(bytes.rstrip, lines), numbers))


def _loaded(text: bytes, line: int) -> Any:
    """The JSON that starts on this line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20].strip()
        raise InputError(
            f"line {line + error.lineno - 1}, column {error.colno} is not JSON: {error.msg}, "
            f"near {near!r}. A log has one JSON object on each line"
        ) from None
    except RecursionError:
        raise LimitError(f"line {line}: {too_deep()}") from None
    except ValueError as error:
        raise LimitError(f"line {line}: an integer is too long: {error}") from None


def _is_cut(line: bytes) -> bool:
    """Whether it opens an object that it does not close."""
    try:
        _loaded(line, 0)
    except InputError:
        return line.lstrip().startswith(b"{") and line.count(b"{") > line.count(b"}")
    except LimitError:
        pass
    return False
