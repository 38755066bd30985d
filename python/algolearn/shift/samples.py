"""Samples in the form that the estimators take: shuffled, and with equal rows stored once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.kernels.arrays import Doubles
from algolearn.kernels.integers import EXACT_RANGE
from algolearn.limits import check_count
from algolearn.rows import Column, Indices, number_rows

# The noise floor halves a sample, and the estimate then cuts each half in four.
MIN_RUNS = 20


@dataclass(frozen=True)
class Rows:
    """A table whose equal rows are stored once."""

    columns: tuple[Column, ...]  # The distinct rows.
    category: Indices  # For each distinct row, a number that is only ever compared for equality.
    row: Indices  # For each row, its place among the distinct ones.

    @staticmethod
    def of(columns: Sequence[Column], category: Indices | None = None) -> "Rows":
        category = np.zeros(len(columns[0]), np.int64) if category is None else category
        row, examples = number_rows([category, *columns])
        return Rows(tuple(column[examples] for column in columns), category[examples], row)


@dataclass(frozen=True)
class Doubts:
    """What stays open where runs were inferred. Runs that are known leave nothing open."""

    copies: float = 0  # The share of rows that were taken for copies, and may be equal draws.
    # If the runs are blocks of neighbouring rows: how many independent stretches each column has.
    stretches: tuple[float, ...] = ()

    def of_columns(self, columns: Iterable[int]) -> "Doubts":
        return Doubts(self.copies, self.stretches and tuple(self.stretches[j] for j in columns))


NO_DOUBTS = Doubts()


@dataclass(frozen=True)
class Sample(Rows):
    """Rows in random order. Those of one run depend on each other, and so are never split."""

    run: Indices  # For each row, its run. Runs are numbered from 0, in random order.
    doubts: Doubts

    @classmethod
    def shuffled(
        cls, rows: Rows, seed: int, run: NDArray[Any] | None, doubts: Doubts = NO_DOUBTS
    ) -> "Sample":
        """With no `run`, each row is a run of its own.

        Samples of one size get the same shuffle, so a row and its twin stay on the same side.
        """
        rng = np.random.default_rng(check_count(seed, "seed", 0))
        order = rng.permutation(len(rows.row))
        runs = np.arange(len(order))
        if run is not None:
            owner, found = number_rows([run])
            runs = rng.permutation(len(found))[owner[order]]
        return cls(rows.columns, rows.category, rows.row[order], runs, doubts)

    @property
    def runs(self) -> int:
        return int(self.run.max(initial=-1)) + 1

    def halves(self) -> tuple["Sample", "Sample"]:
        first = self.run < self.runs // 2
        return self._select(first), self._select(~first)

    def thinned(self, distinct: int) -> "Sample":
        """The first rows, up to about this many distinct ones."""
        if len(self.category) <= distinct:
            return self
        firsts = np.unique(self.row, return_index=True)[1]
        kept = np.arange(len(self.row)) < np.partition(firsts, distinct)[distinct]
        # One very long run must not crowd out all the others.
        kept[np.unique(self.run, return_index=True)[1][:MIN_RUNS]] = True
        return self._select(kept)

    def _select(self, rows: NDArray[np.bool_]) -> "Sample":
        row, examples = number_rows([self.row[rows]])
        kept = self.row[rows][examples]
        return replace(
            self,
            columns=tuple(column[kept] for column in self.columns),
            category=self.category[kept],
            row=row,
            run=number_rows([self.run[rows]])[0],
        )


def check_size(sample: Sample, name: str, unit: str = "run") -> Sample:
    if sample.runs < MIN_RUNS:
        unit = "row" if sample.runs == len(sample.row) else unit
        raise InputError(too_few(name, sample.runs, unit))
    return sample


def too_few(name: str, count: int, unit: str) -> str:
    units = unit if count == 1 else f"{unit}s"
    return (
        f"{name} has {count} {units}, which is too few to measure a shift; "
        f"it needs at least {MIN_RUNS}"
    )


def pooled_columns(samples: Sequence[Rows]) -> list[Column]:
    """Each column of the distinct rows, of one sample after the other. No value is rounded.

    The columns are finite, as `_with_stand_ins` makes them.
    """
    return [
        _pooled(_with_stand_ins(parts)) for parts in zip(*(s.columns for s in samples), strict=True)
    ]


def _with_stand_ins(parts: Sequence[Column]) -> Sequence[Column]:
    """The parts of one column, with numbers beyond all of theirs in place of inf, -inf and NaN.

    No distance changes if values are renamed one to one, so each stays a value of its own.
    """
    if all(part.dtype.kind != "f" or np.isfinite(part).all() for part in parts):
        return parts
    values = np.concatenate(parts, dtype=np.float64)
    finite = values[np.isfinite(values)]
    least, most = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    gap = max(most - least, abs(most) / 1024) or 1.0
    if not math.isfinite(max(abs(least), abs(most)) + 2 * gap):
        # There is no room beyond these values, so their ranks stand in for all.
        ranks = np.unique(values, return_inverse=True)[1]
        return np.split(ranks, np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64))
    return [
        np.nan_to_num(part, neginf=least - gap, posinf=most + gap, nan=most + 2 * gap)
        for part in parts
    ]


def _pooled(parts: Sequence[Column]) -> Column:
    column = np.concatenate(parts)
    if len({part.dtype for part in parts}) == 1 or abs(column).max() < EXACT_RANGE:
        return column
    if abs(column).max() < 2**63 and not (column % 1).any():
        return np.concatenate([part.astype(np.int64) for part in parts])
    return np.concatenate(parts, dtype=object)


def offsets(column: Column) -> Doubles:
    """The column as reals. Integers are measured from the least, so that large ones stay apart."""
    (column,) = _with_stand_ins([column])
    if column.dtype == np.int64:
        # A difference that overflows is still right as an unsigned number.
        column = (column - column.min()).view(np.uint64)
    return column.astype(np.float64)


def scaled(column: Column) -> Doubles:
    """`offsets` times a power of two, which is exact, and keeps their squares in range."""
    values = offsets(column)
    result: Doubles = np.ldexp(values, -np.frexp(abs(values).max())[1])
    return result
