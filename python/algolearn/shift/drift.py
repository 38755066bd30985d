"""Columns that move so slowly that a sample holds only a few independent stretches of them.

Two draws of one such process may not even overlap, and no way of holding rows out can mend that.
So such a column counts only if its means lie further apart than so few stretches explain.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from algolearn.shift.samples import MIN_RUNS, Sample, pooled_columns, scaled

# The chance that any column of one process passes the test.
_LEVEL = 0.01
# A short sample understates how far a column wanders, so a degree of freedom takes a few stretches.
_STRETCHES_PER_DEGREE = 3


def undecided_columns(a: Sample, b: Sample) -> list[int]:
    """The drifting columns whose difference between the samples could be chance."""
    slow = {j for s in (a, b) for j, count in enumerate(s.stretches) if count < MIN_RUNS}
    return [j for j in sorted(slow) if not _means_differ(a, b, j, _LEVEL / len(slow))]


def without_columns(sample: Sample, columns: list[int]) -> Sample:
    kept = [j for j in range(len(sample.columns)) if j not in columns]
    return replace(
        sample,
        columns=tuple(sample.columns[j] for j in kept),
        stretches=sample.stretches and tuple(sample.stretches[j] for j in kept),
    )


def _means_differ(a: Sample, b: Sample, column: int, level: float) -> bool:
    """A t-test, with a stretch as the unit."""
    values = np.split(scaled(pooled_columns([a, b])[column]), [len(a.category)])
    first, second = values[0][a.row], values[1][b.row]
    counts = [s.stretches[column] if s.stretches else s.runs for s in (a, b)]
    error = math.sqrt(first.var() / counts[0] + second.var() / counts[1])
    quantile = stdtrit(min(counts) / _STRETCHES_PER_DEGREE, 1 - level / 2)
    return bool(abs(first.mean() - second.mean()) > quantile * error)
