"""Finds the comparisons and thresholds that decide the successor, by a pruned tree a state."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.arrays import Features
from algolearn.rows import Indices

# A column, and the number that it is compared with.
Cut = tuple[int, int | float]

# Rows of one state that its tree may look at.
_ROWS = 16_384
_LEAVES = 64


def deciding_splits(
    signs: NDArray[Any], features: Features, classes: Indices
) -> tuple[list[int], list[Cut]]:
    """For the rows of one state: the columns of `signs`, and the cuts, that its tree asks about."""
    from sklearn.tree import DecisionTreeClassifier

    # The tree works in float32, which holds the ranks of any values exactly.
    columns = (np.array(x.tolist()) if x.dtype == object else x for x in features.T)
    values, ranks = zip(*(np.unique(x, return_inverse=True) for x in columns), strict=True)
    table = np.column_stack([signs, *ranks]).astype(np.float32)
    # A split must save more bits than it takes to name it, or it is fitted to noise.
    bits = np.log2(2 * signs.shape[1] + sum(map(len, values)))
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_LEAVES, ccp_alpha=bits / len(table), random_state=0
    ).fit(table, classes)
    compared, cuts = [], []
    for place, rank in zip(tree.tree_.feature.tolist(), tree.tree_.threshold, strict=True):
        column = place - signs.shape[1]
        if column >= 0:
            below, above = values[column][int(rank) : int(rank) + 2].tolist()
            cuts.append((column, _between(below, above)))
        elif place >= 0:
            compared.append(place)
    return compared, cuts


def rows_by_state(states: Indices) -> list[Indices]:
    """A sample of each state's rows that is small enough for a tree."""
    rng = np.random.default_rng(0)
    return [rng.permutation(np.flatnonzero(states == s))[:_ROWS] for s in np.unique(states)]


def _between(below: int | float, above: int | float) -> int | float:
    """The middle of two numbers, which is at least the first and less than the second.

    NaN ranks last. A cut beside it or beside an infinity leaves all finite numbers on one side.
    """
    if isinstance(below, int):
        return (below + above) // 2
    if not math.isfinite(above):
        return math.inf if math.isnan(above) else sys.float_info.max
    middle = below / 2 + above / 2
    return middle if middle < above else below
