"""Columns that move so slowly that a sample holds only a few independent stretches of them.

Two draws of one such process may not even overlap, and no way of holding rows out can mend that.
So such a column counts only if its means or spreads lie further apart than that explains.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import fdtri, stdtrit

from algolearn.shift.samples import MIN_RUNS, Sample, pooled_columns, scaled

# The chance that any column of one process passes a test.
_LEVEL = 0.01
# A short sample understates how far a column wanders, so a degree of freedom takes a few stretches.
_STRETCHES_PER_DEGREE = 3


def undecided_columns(a: Sample, b: Sample) -> list[int]:
    """The drifting columns whose difference between the samples could be chance."""
    slow = {j for s in (a, b) for j, count in enumerate(s.doubts.stretches) if count < MIN_RUNS}
    return [j for j in sorted(slow) if not _differs(a, b, j, _LEVEL / len(slow))]


def without_columns(sample: Sample, columns: list[int]) -> Sample:
    kept = [j for j in range(len(sample.columns)) if j not in columns]
    return replace(
        sample,
        columns=tuple(sample.columns[j] for j in kept),
        doubts=sample.doubts.of_columns(kept),
    )


def _differs(a: Sample, b: Sample, column: int, level: float) -> bool:
    """A t-test and an F-test, with a stretch as the unit."""
    values = np.split(scaled(pooled_columns([a, b])[column]), [len(a.category)])
    first, second = values[0][a.row], values[1][b.row]
    counts = [s.doubts.stretches[column] if s.doubts.stretches else s.runs for s in (a, b)]
    freedom, variances = min(counts) / _STRETCHES_PER_DEGREE, (first.var(), second.var())
    error = math.sqrt(variances[0] / counts[0] + variances[1] / counts[1])
    return bool(
        abs(first.mean() - second.mean()) > stdtrit(freedom, 1 - level / 2) * error
        or max(variances) > fdtri(freedom, freedom, 1 - level / 2) * min(variances)
    )
