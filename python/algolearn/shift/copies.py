"""Tells copies of a row from equal draws of a discrete distribution.

A copy adds no evidence, and must be held out with its original. An equal draw is independent, and
holding it out with its like would hide just the values whose frequencies have shifted.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from algolearn.rows import Column, Indices, number_rows
from algolearn.shift.samples import MIN_RUNS, Rows, offsets, pooled_columns

# A common divisor of the counts is no accident if chance gives it less often than this.
_CHANCE = 1e-3
# Counts in whole percent have a common divisor too.
_PERCENT = 100
# Rows are sparse if their grid has this many cells for each that is taken.
_SPARSE = 10
# Another sample seldom holds a row that was copied. If it holds this share, they are no copies.
_SHARED = 0.1
# Sparse rows that typically occur more often than this are the values of a discrete distribution.
_MOST_COPIES = 32
# A point mass holds this share of the sample, and occurs so many times as often as a typical row.
_MASS_SHARE, _MASS_RATIO = 0.01, 10


def find_originals(samples: Sequence[Rows]) -> list[Indices]:
    """For each row of each sample, the earliest row of which it is a copy, or else itself."""
    return [
        _originals(rows, shared) for rows, shared in zip(samples, _shared(samples), strict=True)
    ]


def _originals(rows: Rows, shared: NDArray[np.bool_]) -> Indices:
    counts = np.bincount(rows.row)
    if counts.max() == 1:
        return np.arange(len(rows.row))
    cells = _log_cells_per_row(rows)
    times = _times_repeated(counts, fills_grid=cells < math.log(1.01))
    draws = counts // times
    repeated, typical = draws > 1, np.median(draws)
    if (
        cells >= math.log(_SPARSE)
        and typical <= _MOST_COPIES
        and shared[repeated].sum() <= _SHARED * repeated.sum()
        and len(counts) >= MIN_RUNS
    ):
        mass = (draws > _MASS_RATIO * typical) & (counts > _MASS_SHARE * len(rows.row))
        draws = np.where(mass | shared, draws, 1)
    if np.array_equal(draws, counts):
        return np.arange(len(rows.row))

    # Deal the occurrences of each distinct row to its draws, as np.tile or np.repeat made them.
    order = np.argsort(rows.row, kind="stable")
    row = rows.row[order]
    first = (np.cumsum(counts) - counts)[row]
    occurrence = np.arange(len(row)) - first
    period = len(row) // times
    if np.array_equal(rows.row[period:], rows.row[:-period]):
        original = occurrence % draws[row]
    else:
        original = occurrence - occurrence % (counts // draws)[row]
    originals = np.empty_like(order)
    originals[order] = order[first + original]
    return originals


def _times_repeated(counts: Indices, fills_grid: bool) -> int:
    """How often the whole sample was repeated, which shows as a divisor of every count."""
    times = int(np.gcd.reduce(counts))
    accidental = (len(counts) - 1) * math.log(times) < -math.log(_CHANCE)
    uniform = fills_grid and counts.min() == counts.max()
    percentages = len(counts) < MIN_RUNS and counts.sum() <= _PERCENT * times
    return 1 if accidental or uniform or percentages else times


def _log_cells_per_row(rows: Rows) -> float:
    """How much room the distinct rows leave on the grid that their columns span."""
    columns = (rows.category, *rows.columns)
    return sum(map(_log_cells, columns)) - math.log(len(rows.category))


def _log_cells(column: Column) -> float:
    """The column's grid steps by its least gap. Typical gaps count, so outliers add no room."""
    values = np.unique(column)
    gaps = np.diff(offsets(values) / 2)  # Halved, so that no gap overflows.
    gaps = np.log(gaps[gaps > 0])
    return math.log(len(values)) + (float(np.median(gaps) - gaps.min()) if len(gaps) else 0)


def _shared(samples: Sequence[Rows]) -> list[NDArray[np.bool_]]:
    """For each distinct row of each sample, whether another sample has it too."""
    category = np.concatenate([rows.category for rows in samples])
    cell = number_rows([category, *pooled_columns(samples)])[0]
    ends = np.cumsum([len(rows.category) for rows in samples])
    return np.split(np.bincount(cell)[cell] > 1, ends[:-1])
