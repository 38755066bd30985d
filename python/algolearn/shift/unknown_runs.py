"""Stands in for runs where nobody says which rows belong together.

A row that is scored while a copy or a close neighbour is fitted on gives its sample away, and two
samples of one distribution then seem far apart. So copies join their originals, and originals that
depend on their neighbours are cut into blocks. Independent rows stay runs of their own.
"""

from collections.abc import Sequence

import numpy as np

from algolearn.rows import Column, Indices
from algolearn.shift.copies import Mask, possible_copies
from algolearn.shift.samples import MIN_RUNS, Doubts, Rows, scaled
from algolearn.shift.serial import measure_dependence

# A block is this many times as long as the dependence reaches, so that few rows lie near its ends.
_BLOCK_REACHES = 4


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
