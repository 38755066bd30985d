"""Samples in the form that the estimators take: shuffled, and with equal rows stored once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.rows import Column, number_rows
from algolearn.traces import Traces
from algolearn.traces.columns import Indices, as_features

# The noise floor halves a sample, and the estimate then cuts each half in four.
MIN_RUNS = 20


@dataclass(frozen=True)
class Sample:
    """Rows in random order. Those of one run depend on each other, and so are never split."""

    columns: tuple[Column, ...]  # The distinct rows.
    category: Indices  # For each distinct row, a number that is only ever compared for equality.
    row: Indices  # For each row, its place among the distinct ones.
    run: Indices  # For each row, its run. Runs are numbered from 0, in random order.

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        seed: int,
        category: Indices | None = None,
        run: NDArray[Any] | None = None,
    ) -> "Sample":
        """Samples of one size get the same shuffle, so a row and its twin stay on the same side."""
        category = np.zeros(len(columns[0]), np.int64) if category is None else category
        rng = np.random.default_rng(check_count(seed, "seed", 0))
        order = rng.permutation(len(category))
        row, examples = number_rows([category, *columns])
        runs = np.arange(len(order))
        if run is not None:
            owner, found = number_rows([run])
            runs = rng.permutation(len(found))[owner[order]]
        return cls(tuple(c[examples] for c in columns), category[examples], row[order], runs)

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


def check_size(sample: Sample, name: str) -> Sample:
    if sample.runs < MIN_RUNS:
        unit = "row" if sample.runs == len(sample.row) else "run"
        raise InputError(
            f"{name} has {sample.runs} {unit}{'s' * (sample.runs != 1)}, which is too few to "
            f"measure a shift; it needs at least {MIN_RUNS}"
        )
    return sample


def array_samples(a: Any, b: Any, seed: int) -> tuple[Sample, Sample]:
    """Two tables of numbers, as users pass them."""
    first, second = _as_columns(a, "the first sample"), _as_columns(b, "the second sample")
    if len(first) != len(second):
        raise InputError(
            f"the first sample has {len(first)} column(s), but the second has {len(second)}"
        )
    if hasattr(a, "columns") and hasattr(b, "columns") and list(a.columns) != list(b.columns):
        raise InputError(
            f"the first sample has the columns {list(a.columns)}, "
            f"but the second has {list(b.columns)}"
        )
    return (
        check_size(Sample.of(first, seed), "the first sample"),
        check_size(Sample.of(second, seed), "the second sample"),
    )


def _as_columns(values: Any, name: str) -> list[Column]:
    if isinstance(values, Traces):
        raise InputError(f"{name} is traces; al.shift.distance_matrix compares their domains")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values")
    try:
        matrix, real = as_features(np.asarray(values)[:, None] if np.ndim(values) == 1 else values)
    except ValueError as error:
        raise InputError(f"{name} is not a table of numbers: {error}") from None
    if not real:
        raise InputError(f"{name} has no columns")
    return [matrix[:, j].astype(np.float64 if r else np.int64) for j, r in enumerate(real)]
