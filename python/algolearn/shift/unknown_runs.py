"""Stands in for runs where nobody says which rows belong together.

A row that is scored while a copy or a close neighbour is fitted on gives its sample away, and two
samples of one distribution then seem far apart. So copies join their originals, and originals that
depend on their neighbours are cut into blocks. Independent rows stay runs of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.rows import Column, Indices
from algolearn.shift.copies import find_originals
from algolearn.shift.samples import MIN_RUNS, Rows, scaled
from algolearn.shift.serial import measure_dependence

# A block is this many times as long as the dependence reaches, so that few rows lie near its ends.
_BLOCK_REACHES = 4


@dataclass(frozen=True)
class Grouping:
    """`run` is as for `Sample.shuffled`. `stretches` is as in `Sample`."""

    run: Indices | None
    stretches: tuple[float, ...]


def infer_runs(samples: Sequence[Rows]) -> list[Grouping]:
    """The samples are those that will be compared, each with its rows in the order given."""
    return list(map(_grouping, samples, find_originals(samples)))


def _grouping(rows: Rows, original: Indices) -> Grouping:
    is_original = original == np.arange(len(original))
    row = rows.row[is_original]
    count, run = len(row), (np.cumsum(is_original) - 1)[original]
    if count < MIN_RUNS:
        return Grouping(run, ())
    columns = [column[row] for column in (rows.category, *rows.columns)]
    found = measure_dependence(columns)
    if found.reach > 1:
        blocks = max(count // (_BLOCK_REACHES * found.reach), MIN_RUNS)
        return Grouping(run * blocks // count, found.stretches[1:])
    if found.keys:
        return Grouping(_unsorted(columns[max(found.keys)])[run], ())
    return Grouping(None if is_original.all() else run, ())


def _unsorted(key: Column) -> Indices:
    """New places for sorted rows, by a shuffle that depends on the key's values but not its unit.

    Samples of one size are otherwise dealt alike. If sorted, each part of them would then repeat
    the chance differences between the wholes, which would pass for a shift.
    """
    values = scaled(key)
    position = abs(values.mean() - values[0]) / np.ptp(values)
    return np.random.default_rng(round(1e6 * position)).permutation(len(key))
