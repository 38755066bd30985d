"""Fills a hole in a formula with the atom that leaves the classes cheapest to describe."""

from dataclasses import dataclass

import numpy as np

from algolearn.ir.expressions import Compare, Predicate
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import constant_bits, plain_bits, side_bits, subset_bits, x_log_x
from algolearn.synthesis.evaluation import Values, feature
from algolearn.synthesis.rules.comparisons import Comparisons
from algolearn.synthesis.rules.formulas import NEVER, opposite
from algolearn.synthesis.rules.table import LabelledRows

# An atom, after the bits that it and the classes take.
Filling = tuple[float, Predicate]


@dataclass(frozen=True)
class Hole:
    """The formula is to hold on the `wanted` of the rows `among`.

    It holds on the `sure` rows whatever fills the hole, and on the `open` ones if the filling does.
    """

    wanted: Mask
    among: Mask
    sure: Mask
    open: Mask


class Fillings:
    """Some comparisons, and every threshold on a feature."""

    def __init__(self, table: LabelledRows, comparisons: Comparisons) -> None:
        self._table, self._comparisons = table, comparisons
        width = table.features.shape[1]
        bits = np.array([side_bits(term, width) for term in comparisons.terms])
        self._bits = plain_bits(width) + bits[comparisons.table.native.sides()].sum(axis=1)
        # Of atoms that do as well, the least doubtful is taken.
        self._bits += 1e-8 * comparisons.table.doubts
        self._x_log_x = x_log_x(np.arange(len(table.classes) + 1))
        # Different formulas often leave the same hole.
        self._known: dict[bytes, Filling] = {}

        # The values of all columns are numbered in one sequence of levels, column after column.
        columns = table.columns or ([0] if width else [])
        ranked = [_ranked(table, j) for j in columns]
        sizes = [len(values) for values, _ in ranked]
        starts = np.cumsum([0, *sizes])[:-1]
        self._levels = [(j, v) for j, (own, _) in zip(columns, ranked, strict=True) for v in own]
        self._ranks = np.ascontiguousarray(np.array([r for _, r in ranked], np.int64).T + starts)
        self._columns_before = np.repeat(np.arange(len(columns)), sizes)
        values = np.array([value for _, value in self._levels], np.float64)
        # Nothing is equal to NaN, or below it.
        self._level_bits = np.where(
            np.isnan(values), np.inf, plain_bits(width) + constant_bits(values)
        )

    def best(self, hole: Hole) -> Filling:
        key = np.packbits([hole.wanted, hole.among, hole.sure, hole.open]).tobytes()
        if key not in self._known:
            best = self._best_comparison(hole)
            # Not even a threshold that sorts the open rows perfectly may pay for its constant.
            hits = np.array([np.count_nonzero(hole.open & hole.wanted)])
            if self._levels and self._cost(hole, hits, hits)[0] + self._level_bits.min() < best[0]:
                best = min(best, self._best_threshold(hole), key=lambda filling: filling[0])
            self._known[key] = best
        return self._known[key]

    def _best_comparison(self, hole: Hole) -> Filling:
        if not len(self._bits):
            return np.inf, NEVER
        rows, hits = map(
            self._comparisons.table.native.counts, (hole.open, hole.open & hole.wanted)
        )
        costs = self._cost(hole, rows, hits) + self._bits
        best = int(costs.argmin())
        return (costs[best], self._comparisons.atom(best) if costs[best] < np.inf else NEVER)

    def _best_threshold(self, hole: Hole) -> Filling:
        hits, misses = (self._by_level(hole.open & side) for side in (hole.wanted, ~hole.wanted))
        costs = self._cost(hole, hits + misses, hits) + self._level_bits
        relation, level = np.unravel_index(costs.argmin(), costs.shape)
        column, value = self._levels[level]
        constant = self._table.constant(column, value)
        test = Compare(feature(column), ("<=", "==")[relation % 2], constant)
        atom = test if relation < 2 else opposite(test, self._table.features)
        return costs[relation, level], atom

    def _by_level(self, rows: Mask) -> Indices:
        """For each level, how many of the rows are <=, ==, > and != its value."""
        total = np.count_nonzero(rows)
        equal = np.bincount(self._ranks[rows].ravel(), minlength=len(self._levels))
        up_to = np.cumsum(equal) - total * self._columns_before
        return np.array([up_to, equal, total - up_to, total - equal])

    def _cost(self, hole: Hole, rows: Indices, hits: Indices) -> Values:
        """The classes' bits if the filling holds on so many open rows, `hits` of them wanted."""
        total, positives = np.count_nonzero(hole.among), np.count_nonzero(hole.wanted & hole.among)
        rows = rows + np.count_nonzero(hole.sure)
        hits = hits + np.count_nonzero(hole.sure & hole.wanted)
        bits = self._subset_bits(rows, hits) + self._subset_bits(total - rows, positives - hits)
        # The formula is to hold where the wanted rows are, and not its negation.
        return np.where(hits * total > rows * positives, bits, np.inf)

    def _subset_bits(self, total: Indices, chosen: Indices) -> Values:
        return subset_bits(total, chosen, self._x_log_x.take)


def _ranked(table: LabelledRows, column: int) -> tuple[Values, Indices]:
    """The column's distinct values, with NaN last, and each row's position among them."""
    values = table.features[:, column].astype(np.float64 if table.real[column] else np.int64)
    return np.unique(values, return_inverse=True)
