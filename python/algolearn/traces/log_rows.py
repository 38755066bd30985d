"""The rows of a log as a reader found them, whatever the format of the file.

Each reader gives encoded columns, with the line that each row came from. Nothing is known yet of
runs or frames: `log_assembly` works those out, once for all formats.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.rows import Indices
from algolearn.traces.log_layout import ColumnPositions
from algolearn.traces.log_values import EncodedColumn, as_json
from algolearn.traces.snapshots import UNSET
from algolearn.traces.steps import (
    check_log,
    numbered,
)

# Positions of rows. A slice stands for all in the file's order, and selects them without a copy.
RowSelection = Indices | slice
ALL_ROWS = slice(None)


@dataclass(frozen=True)
class LogRows:
    """What a reader found. A row's `number` counts lines or rows, as `unit` says."""

    header: Sequence[str]
    positions: ColumnPositions
    columns: Mapping[int, EncodedColumn]
    number: Indices
    unit: str
    # The positions of each row's columns in the order in which it names them, where that varies.
    keys: EncodedColumn | None = None
    # The rows that stand below a repeated header.
    repeats: Sequence[int] = ()
    # Whether a last line that was cut off has been left out.
    cut: bool = False

    def __len__(self) -> int:
        return len(self.number)

    def role(self, name: str) -> EncodedColumn | None:
        return self.columns[self.positions.roles[name]] if name in self.positions.roles else None

    def where(self, row: Any) -> str:
        return f"{self.unit} {self.number[row]}"

    def mapped(
        self, role: str, function: Callable[[Any], Any], kind: type, rows: RowSelection = ALL_ROWS
    ) -> NDArray[Any]:
        """The function of a role's cell in these rows, or in all. A missing column is all UNSET."""
        if (column := self.role(role)) is None:
            return np.array([function(UNSET)], kind).repeat(len(self.number[rows]))
        results: NDArray[Any] = np.fromiter(map(function, column.values), kind, len(column.values))
        return results.take(column.codes[rows])

    def require(self, role: str, good: Callable[[Any], bool], wanted: str) -> None:
        column = self.role(role)
        if column is None or all(map(good, column.values)):
            return
        # Some values may be those of no row.
        if not (fine := self.mapped(role, good, bool)).all():
            row, name = fine.argmin(), self.header[self.positions.roles[role]]
            if (value := column.values[column.codes[row]]) is UNSET:
                raise InputError(f"{self.where(row)} has no {name!r}, as others have")
            raise InputError(f"{self.where(row)} has {value!r} for {name!r}, not {wanted}")

    def labels(self, role: str, default: str) -> tuple[tuple[str, ...], Indices]:
        """The names in a role's column in order of first appearance, and each row's position."""
        if (column := self.role(role)) is None:
            return (default,), np.zeros(len(self), np.int64)
        self.require(role, lambda value: value not in (UNSET, None, ""), "a label")
        used = by_first_row(column.codes)
        names, positions = numbered([as_label(value) for value in column.values[used]])
        if np.array_equal(used, positions):
            return names, np.asarray(column.codes, np.int64)
        table = np.zeros(len(column.values), np.int64)
        table[used] = positions
        return names, table[column.codes]


def check_rows(count: int, variables: int) -> None:
    check_log(count, variables)
    if not count:
        raise InputError("the log has no step")


def as_label(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is str:
        return normalize("NFC", value.strip())
    return str(int(value)) if is_whole(value) else as_json(value)


def is_whole(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**62 and value == int(value)


def by_first_row(codes: Indices) -> Indices:
    """The distinct codes in order of first appearance."""
    # Runs, domains and functions come in long stretches, of which only the first row counts.
    if 4 * np.count_nonzero(changes := codes[1:] != codes[:-1]) < len(codes):
        codes = codes[np.append(True, changes)]
    first = np.full(codes.max() + 1, len(codes))
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return np.argsort(first)[: np.count_nonzero(first < len(codes))]
