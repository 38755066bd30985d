"""The values of a log in a file: JSON, with tags for the containers that JSON lacks.

A tuple is written as `{"$tuple": [1, 2]}`, and sets and deques likewise. Most steps leave most
variables as they were, so a column is read as its distinct values and a code for each row. Each
value is then decoded once, and the steps that have it share one object.
"""

import json
import marshal
import reprlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import repeat
from typing import Any
from unicodedata import normalize
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError, LimitError
from algolearn.files.object_columns import Objects, is_set, objects
from algolearn.files.snapshots import EXACT_FORMAT, SCALARS, UNSET, NotPlain, Snapshots, TooDeep
from algolearn.limits import MAX_LOG_NESTING
from algolearn.rows import Indices, Mask

_TAGS: dict[str, type] = {
    f"${kind.__name__}": kind for kind in (tuple, set, frozenset, deque, dict)
}
# Stands for UNSET among parsed values, since `marshal` can write it.
ABSENT = ...


@dataclass(frozen=True)
class EncodedColumn:
    """A dictionary-encoded column: its values, and each row's position among them.

    `values` may also be int64 or float64, which is quicker to read where few rows agree.
    """

    values: NDArray[Any]
    codes: Indices

    @classmethod
    def by_identity(cls, cells: Objects) -> "EncodedColumn":
        """With each object once."""
        identities = np.fromiter(map(id, cells), np.int64, len(cells))
        _, examples, codes = np.unique(identities, return_index=True, return_inverse=True)
        return cls(cells[examples], codes)

    def cells(self, rows: Any = slice(None)) -> Objects:
        return np.asarray(self.values.take(self.codes[rows]))

    def used(self) -> "EncodedColumn":
        """With only the values that rows have, as objects, in order of first appearance."""
        used = by_first_row(self.codes)
        position = np.zeros(len(self.values), np.int64)
        position[used] = np.arange(len(used))
        return EncodedColumn(self.values[used].astype(object), position[self.codes])

    def is_set(self, rows: Any = slice(None)) -> Mask:
        if self.values.dtype != object:
            return np.ones(len(self.codes[rows]), bool)
        return np.asarray(is_set(self.values).take(self.codes[rows]))


def by_first_row(codes: Indices) -> Indices:
    """The distinct codes in order of first appearance."""
    # Runs, domains and functions come in long stretches, of which only the first row counts.
    if 4 * np.count_nonzero(changes := codes[1:] != codes[:-1]) < len(codes):
        codes = codes[np.append(True, changes)]
    first = np.full(codes.max() + 1, len(codes))
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return np.argsort(first)[: np.count_nonzero(first < len(codes))]


def as_label(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is str:
        return normalize("NFC", value.strip())
    return str(int(value)) if is_whole(value) else as_json(value)


def is_whole(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**62 and value == int(value)


def too_deep() -> LimitError:
    return LimitError(f"a value is nested more deeply than the limit of {MAX_LOG_NESTING}")


def tagged(value: Any) -> Any:
    """The value with only the containers that JSON has."""
    kind = type(value)
    if kind in SCALARS or (kind is list and SCALARS.issuperset(map(type, value))):
        return value
    if kind is dict:
        if all(type(key) is str and key not in _TAGS for key in value):
            return {key: tagged(item) for key, item in value.items()}
        return {"$dict": [[tagged(key), tagged(item)] for key, item in value.items()]}
    # Texts in a set come in another order in each process.
    unordered = kind in (set, frozenset) and not {int}.issuperset(map(type, value))
    items = list(map(tagged, sorted(value, key=repr) if unordered else value))
    return items if kind is list else {f"${kind.__name__}": items}


def as_json(value: Any) -> str:
    try:
        return json.dumps(tagged(value))
    except ValueError as error:
        raise LimitError(f"an integer is too long to write: {error}") from None


class ValueDecoder:
    """Turns parsed values into snapshots. Equal rows of tables become one object."""

    def __init__(self) -> None:
        self._rows: dict[bytes, Any] = {}

    def __call__(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if depth >= MAX_LOG_NESTING:
            raise too_deep()
        if kind is dict:
            return self._object(value, depth + 1)
        if kind not in (list, tuple, set, frozenset):
            raise InputError(f"{value!r} is not plain data")
        if SCALARS.issuperset(map(type, value)):
            return value
        return kind([self._part(item, depth + 1) for item in value])

    def _part(self, value: Any, depth: int) -> Any:
        if type(value) in SCALARS:
            return value
        key = marshal.dumps(value, EXACT_FORMAT)
        if key not in self._rows or depth > 1:
            return self._rows.setdefault(key, self(value, depth))
        return self._rows[key]

    def _object(self, value: dict[Any, Any], depth: int) -> Any:
        if len(value) != 1 or (tag := next(iter(value))) not in _TAGS:
            return {key: self._part(item, depth) for key, item in value.items()}
        if type(items := value[tag]) is list:
            try:
                if tag == "$dict":
                    return {self._part(key, depth): self._part(x, depth) for key, x in items}
                return _TAGS[tag](self._part(item, depth) for item in items)
            except (TypeError, ValueError):
                pass
        raise InputError(f"{json.dumps(items)[:60]} does not make a {tag[1:]}")


class ColumnEncoder(dict[bytes, int]):
    """Numbers the distinct values of one column. Equal values, of one type, become one object."""

    def __init__(self, decoder: ValueDecoder) -> None:
        self._decode = decoder
        self._values: list[Any] = [UNSET]
        self[marshal.dumps(ABSENT, EXACT_FORMAT)] = 0

    def __missing__(self, key: bytes) -> int:
        self._values.append(self._decode(marshal.loads(key)))
        self[key] = code = len(self._values) - 1
        return code

    def codes(self, values: Iterable[Any]) -> Indices:
        """The code of each parsed value. That of ABSENT is 0."""
        try:
            keys = list(map(marshal.dumps, values, repeat(EXACT_FORMAT)))
        except ValueError:
            raise too_deep() from None
        return np.fromiter(map(self.__getitem__, keys), np.int32, len(keys))

    def column(self, codes: NDArray[Any]) -> EncodedColumn:
        return EncodedColumn(objects(self._values), codes)


def encode_values(values: Iterable[Any], codes: Indices, name: str) -> EncodedColumn:
    """The column whose rows have these positions among Python values, which may be ABSENT."""
    encoder, place = ColumnEncoder(ValueDecoder()), f"column {name!r}"
    return encoder.column(
        encoder.codes([x if x is ABSENT else parsed(x, place) for x in values])[codes]
    )


def widened(reals: Any) -> NDArray[np.float64]:
    """Narrow reals as the decimals that they print as: 0.1, and not 0.10000000149."""
    return np.asarray(reals).astype(str).astype(np.float64)


def _as_printed(value: Any, depth: int = 0) -> Any:
    """The value with its times, decimals and narrow reals as their text would read."""
    if isinstance(value, date | time | timedelta | np.datetime64 | UUID):
        return str(value)
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, np.ndarray | np.floating):
        if value.dtype != object:
            return widened(value) if value.dtype in (np.float16, np.float32) else value
        value = value.tolist()
    if depth > MAX_LOG_NESTING:
        raise TooDeep
    if type(value) is dict:
        return {key: _as_printed(item, depth + 1) for key, item in value.items()}
    if type(value) in (list, tuple) and not SCALARS.issuperset(map(type, value)):
        return type(value)(_as_printed(item, depth + 1) for item in value)
    return value


def parsed(value: Any, place: str) -> Any:
    """A Python value as a parser would give it. `place` is for messages."""
    if type(value) in SCALARS:
        return value
    if value is UNSET:
        return ABSENT
    try:
        return tagged(Snapshots().take(_as_printed(value)))
    except TooDeep:
        raise LimitError(f"{place}: {too_deep()}") from None
    except NotPlain:
        raise InputError(
            f"{place}: {reprlib.repr(value)} is not plain data; leave it out"
        ) from None
