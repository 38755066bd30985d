"""The terms that a search knows, and a bank that builds them from the simplest up.

A term is a column, a small constant, or an operation on two terms. The bank works them out on a few
rows, and builds only upon one of those that agree there.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Values, evaluate, feature, operate

OPERATIONS = ("add", "subtract", "multiply", "divide", "modulo")
_COMMUTATIVE = ("add", "multiply")
CONSTANTS = (1, 2, 3, 10)
# The most terms of one size that are worked out.
MOST_TERMS = 6_000_000
_BATCH = 20_000


@dataclass(frozen=True)
class TermBatch:
    """The values of some terms on the chosen rows, and a way to build each term."""

    values: Values
    term: Callable[[Any], Term]


class Bank:
    """Terms over some integer columns, by their number of operations."""

    def __init__(
        self, features: Features, columns: Sequence[int], constants: Sequence[int]
    ) -> None:
        leaves: list[Term] = [*map(feature, columns), *map(Constant, dict.fromkeys(constants))]
        values = [evaluate(leaf, features)[0].astype(np.int64) for leaf in leaves]
        self._levels = [TermBatch(np.array(values), leaves.__getitem__)]
        self._weights = np.random.default_rng(0).integers(0, 2**62, len(features)) * 2 + 1

    def level(self, size: int) -> TermBatch:
        """One term for each row of values that no smaller term gives."""
        while len(self._levels) <= size:
            batches = [*self._levels, *self.batches(len(self._levels))]
            values = np.concatenate([batch.values for batch in batches])
            starts = np.cumsum([0, *(len(batch.values) for batch in batches)])
            kept = np.sort(np.unique(values @ self._weights, return_index=True)[1])
            kept = kept[kept >= starts[len(self._levels)]]
            self._levels.append(TermBatch(values[kept], _picker(batches, starts, kept)))
        return self._levels[size]

    def batches(self, size: int) -> Iterator[TermBatch]:
        """The terms of this size that have a value on every row, a bounded number at a time."""
        if size < len(self._levels):
            yield self._levels[size]
            return
        work = 0
        for left_size in reversed(range(size)):
            left, right = self.level(left_size), self.level(size - 1 - left_size)
            pairs = len(left.values) * len(right.values)
            for function in OPERATIONS:
                if function in _COMMUTATIVE and 2 * left_size < size - 1:
                    continue
                if (work := work + pairs) > (MOST_TERMS if size > 2 else MOST_TERMS // 10):
                    return
                for start in range(0, pairs, _BATCH):
                    i, j = np.divmod(
                        np.arange(start, min(start + _BATCH, pairs)), len(right.values)
                    )
                    values, valid = operate(function, left.values[i], right.values[j])
                    kept = valid.all(axis=1)
                    yield TermBatch(values[kept], _builder(function, left, i[kept], right, j[kept]))


def _builder(
    function: str, left: TermBatch, i: Indices, right: TermBatch, j: Indices
) -> Callable[[int], Term]:
    def build(k: int) -> Term:
        x, y = left.term(i[k]), right.term(j[k])
        # As people write it: 3 * n.
        swapped = function == "multiply" and isinstance(y, Constant)
        return Operation(function, (y, x) if swapped else (x, y))

    return build


def _picker(batches: list[TermBatch], starts: Indices, kept: Indices) -> Callable[[int], Term]:
    def pick(k: int) -> Term:
        batch = int(np.searchsorted(starts, kept[k], side="right")) - 1
        return batches[batch].term(kept[k] - starts[batch])

    return pick
