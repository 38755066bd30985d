"""Stands in for runs where nobody says which rows belong together.

A row that is scored while a copy or a close neighbour is fitted on gives its sample away, and two
samples of one distribution then seem far apart. So copies join their originals, and originals that
depend on their neighbours are cut into blocks. Independent rows stay runs of their own.

A column may move so slowly that a sample holds only a few independent stretches of it. Two draws of
one such process may not even overlap, and no way of holding rows out can mend that. So such a
column counts only if its means or spreads lie further apart than that explains.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtri, stdtrit

from algolearn.rows import Column, Indices, Mask
from algolearn.shift.copies import possible_copies
from algolearn.shift.samples import MIN_RUNS, Doubts, Rows, Sample, pooled_columns, scaled
from algolearn.shift.serial import measure_dependence

# A block is this many times as long as the dependence reaches, so that few rows lie near its ends.
_BLOCK_REACHES = 4

# The chance that any column of one process passes a test.
_LEVEL = 0.01
# A short sample understates how far a column wanders, so a degree of freedom takes a few stretches.
_STRETCHES_PER_DEGREE = 3


def infer_runs(samples: Sequence[Rows]) -> list[tuple[Indices | None, Doubts]]:
    """The samples are those that will be compared, each with its rows in the order given.

    The results are as for `Sample.shuffled`.
    """
    return list(map(_infer_runs, samples, possible_copies(samples)))


def _infer_runs(rows: Rows, copied: Mask) -> tuple[Indices | None, Doubts]:
    own, first = np.arange(len(rows.row)), np.unique(rows.row, return_index=True)[1]
    original = np.where(copied[rows.row], first[rows.row], own)
    is_original = original == own
    row = rows.row[is_original]
    count, run = len(row), (np.cumsum(is_original) - 1)[original]
    doubts = Doubts(copies=float(copied[rows.row].mean()))
    if count < MIN_RUNS:
        return run, doubts
    columns = [column[row] for column in (rows.category, *rows.columns)]
    found = measure_dependence(columns)
    if found.reach > 1:
        blocks = max(count // (_BLOCK_REACHES * found.reach), MIN_RUNS)
        return run * blocks // count, Doubts(doubts.copies, found.stretches[1:])
    if found.keys:
        return _unsorted(columns[max(found.keys)])[run], doubts
    return None if is_original.all() else run, doubts


def _unsorted(key: Column) -> Indices:
    """New places for sorted rows, by a shuffle that depends on the key's values but not its unit.

    Samples of one size are otherwise dealt alike. If sorted, each part of them would then repeat
    the chance differences between the wholes, which would pass for a shift.
    """
    values = scaled(key)
    position = abs(values.mean() - values[0]) / np.ptp(values)
    return np.random.default_rng(round(1e6 * position)).permutation(len(key))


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
