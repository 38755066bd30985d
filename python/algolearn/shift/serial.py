"""Measures how far the dependence between neighbouring rows reaches.

The means of L independent rows have 1/L of the variance of one row. Means of rows that depend on
each other vary more, and the excess grows with L until L passes the reach of the dependence. All
is measured on ranks, so units and outliers have no effect.

Independent rows that were sorted, or stacked from a few sources, also resemble their neighbours.
That is a trend or a few steps, which the test for dependence is blind to.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from algolearn.kernels.arrays import Doubles
from algolearn.rows import Column, Indices, number_rows

# The test compares means of at most this share of the rows, so that few of them straddle a step.
_LONGEST_SHARE = 1 / 32
# A short sample is still tested up to this length.
_SHORT_LENGTH = 8
# Fewer rows cannot tell a trend from dependence, so any correlation between neighbours counts.
_FEWEST_ROWS = 128
# The log of the test's variance ratio has about this standard error times sqrt(length / rows).
_LOG_ERROR, _STANDARD_ERRORS = 2.2, 4
# The median of the square of a standard normal variable.
_MEDIAN_SQUARE = 0.455
# Means of ranks, which lie in [0, 1], follow a smooth trend if they bend by less than this.
_LEAST_BEND = 0.01
# The variance of long means is noisy, so it counts only as far as it is certain at this level.
_LEVEL = 0.01
# So many stretches start within the length of one. More would overlap too much to tell anything.
_STARTS = 4
# A sort key with up to this many values marks classes, each of which may have a mean of its own.
_MOST_CLASSES = 32


@dataclass(frozen=True)
class Dependence:
    reach: int  # About how many rows apart two rows must lie to be independent.
    stretches: tuple[float, ...]  # For each column, how many independent rows its mean is worth.
    keys: set[int]  # The columns that the rows are sorted by.


def measure_dependence(columns: Sequence[Column]) -> Dependence:
    ranks = [_ranks(column) for column in columns]
    keys, classes = _sort_keys(ranks)
    longest, stretches = 1, [float(len(classes))] * len(ranks)
    for j in set(range(len(ranks))) - keys:
        level = _centred(ranks[j], classes)
        # The spread can persist where the level does not.
        for series in filter(_is_dependent, (level, _centred(abs(level), classes))):
            reach, count = _reach_and_stretches(series)
            longest, stretches[j] = max(longest, reach), min(stretches[j], count)
    return Dependence(longest, tuple(stretches), keys)


def _ranks(column: Column) -> Doubles:
    value = number_rows([column])[0]
    counts = np.bincount(value)
    ranks: Doubles = (np.cumsum(counts) - counts / 2)[value] / len(column)
    return ranks


def _centred(series: Doubles, classes: Indices) -> Doubles:
    centred: Doubles = series - (np.bincount(classes, series) / np.bincount(classes))[classes]
    return centred


def _sort_keys(ranks: Sequence[Doubles]) -> tuple[set[int], Indices]:
    """The sort keys, each in order within the ties of those before it, and each row's class."""
    rows = len(ranks[0])
    keys: set[int] = set()
    tied, classes = np.ones(rows - 1, bool), np.zeros(rows, np.int64)
    # Among a few ties, any column may be in order by chance.
    while tied.sum() > rows / 4:
        found = [j for j, own in enumerate(ranks) if _is_monotone(np.diff(own)[tied])]
        if not found:
            break
        keys.update(found)
        for j in found:
            tied &= np.diff(ranks[j]) == 0
        if np.count_nonzero(~tied) < _MOST_CLASSES:
            classes[1:] = np.cumsum(~tied)
    return keys, classes


def _is_monotone(steps: Doubles) -> bool:
    return bool((steps > 0).any() != (steps < 0).any())


def _is_dependent(series: Doubles) -> bool:
    """Second differences are blind to a trend, and their median to a few steps."""
    rows, sums = len(series), np.cumsum(series)
    if rows < _FEWEST_ROWS:
        return bool(series[1:] @ series[:-1] > _STANDARD_ERRORS / rows**0.5 * (series @ series))
    noise = np.mean(np.diff(series, 2) ** 2)
    for length in _lengths(max(rows * _LONGEST_SHARE, _SHORT_LENGTH)):
        squares = _differences(sums, length, order=2) ** 2
        chance = math.exp(_STANDARD_ERRORS * _LOG_ERROR * math.sqrt(length / rows))
        bend = chance * noise / length + _LEAST_BEND**2
        # By itself, the median would overstate the variance of values that are far from normal.
        if squares.mean() > bend and np.median(squares) > _MEDIAN_SQUARE * bend:
            return True
    return False


def _reach_and_stretches(series: Doubles) -> tuple[int, float]:
    """A length times the Allan variance of its means grows up to the reach, and then levels off."""
    rows, sums = len(series), np.cumsum(series)
    lengths = np.array(_lengths(rows / 3))
    variances = np.array([n * np.mean(_differences(sums, n, order=1) ** 2) / 2 for n in lengths])
    freedom = rows / lengths - 1
    certain = variances * freedom / chdtri(freedom, _LEVEL)
    reach = lengths[np.argmax(variances >= certain.max())]
    return int(reach), float(rows * series.var() / variances[certain.argmax()])


def _lengths(longest: float) -> list[int]:
    """From 2 up to `longest`, in steps of about sqrt(2). Longer ones divide by `_STARTS`."""
    steps = range(int(2 * math.log2(longest / 2)) + 1)
    lengths = {round(longest / 2 ** (step / 2)) for step in steps}
    return sorted({n if n < _STARTS else n - n % _STARTS for n in lengths})


def _differences(sums: Doubles, length: int, order: int) -> Doubles:
    """Differences between the means of successive stretches of `length`, from cumulative sums."""
    lag = min(length, _STARTS)
    values = sums[:: length // lag]
    for _ in range(order + 1):
        values = values[lag:] - values[:-lag]
    return values / length
