"""Finds equal rows that may be copies, and not equal draws of a discrete distribution.

A copy adds no evidence, and gives its sample away unless it is held out with its original. Holding
equal draws out together hides just the values whose frequencies have shifted. The rows cannot
settle which they are, so doubtful ones are held out together, and the distance has no upper bound.
"""

import math
from collections.abc import Sequence

import numpy as np

from algolearn.rows import Column, Mask, number_rows
from algolearn.shift.samples import MIN_RUNS, Rows, offsets, pooled_columns

# Rows are sparse if their grid has this many cells for each that is taken.
_SPARSE = 10
# Another sample seldom holds a row that was copied. If it holds this share, they are no copies.
_SHARED = 0.1
# A point mass holds this share of the sample, and occurs so many times as often as a typical row.
_MASS_SHARE, _MASS_RATIO = 0.01, 10


def possible_copies(samples: Sequence[Rows]) -> list[Mask]:
    """For each distinct row of each sample, whether its occurrences may be copies of one."""
    return list(map(_possible_copies, samples, _shared(samples)))


def _possible_copies(rows: Rows, shared: Mask) -> Mask:
    counts = np.bincount(rows.row)
    repeated: Mask = counts > 1
    if len(counts) < MIN_RUNS or not repeated.any():
        return np.zeros_like(repeated)
    if _log_cells_per_row(rows) < math.log(_SPARSE):
        # So many counts share no divisor by chance. Equal ones are a uniform distribution.
        return repeated & bool(np.gcd.reduce(counts) > 1 and np.ptp(counts))
    if shared[repeated].mean() > _SHARED:
        return np.zeros_like(repeated)
    mass = (counts > _MASS_RATIO * np.median(counts)) & (counts > _MASS_SHARE * len(rows.row))
    copies: Mask = repeated & ~mass & ~shared
    return copies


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


def _shared(samples: Sequence[Rows]) -> list[Mask]:
    """For each distinct row of each sample, whether another sample has it too."""
    category = np.concatenate([rows.category for rows in samples])
    cell = number_rows([category, *pooled_columns(samples)])[0]
    ends = np.cumsum([len(rows.category) for rows in samples])
    return np.split(np.bincount(cell)[cell] > 1, ends[:-1])
