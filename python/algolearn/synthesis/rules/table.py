"""A table to search on, and the pairs of terms that are worth comparing on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Constant, Term
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.evaluation import Values, columns_of, evaluate, feature
from algolearn.synthesis.rules.comparisons import Comparisons, Pairs, derived_terms
from algolearn.synthesis.rules.pairs import informative_pairs

# Terms with operations are tried on tables with at most this many integer columns.
MAX_DERIVED_COLUMNS = 12
# A program's rule is made of plain pairs alone, so its search can afford more of them.
_MOST_PAIRS, _MOST_COMPILED_PAIRS = 1024, 8192
_CUTS = 32


def distinct_rows(features: Features) -> tuple[Indices, Indices]:
    """One of each set of equal rows, and for every row the number of its set."""
    # The zeros serve a table with no column.
    groups, examples = number_rows([np.zeros(len(features), np.int64), *features.T])
    return examples, groups


@dataclass
class LabelledRows:
    """Rows, each with one class, and the comparisons that can be made on them.

    The rows of a `compiled` program have a column for each operand of its conditions.
    """

    features: Features
    classes: Indices
    real: Sequence[bool]
    compiled: bool

    def __getitem__(self, rows: Indices | Mask) -> "LabelledRows":
        return LabelledRows(self.features[rows], self.classes[rows], self.real, self.compiled)

    @cached_property
    def plain_pairs(self) -> Pairs:
        """Features against 0, 1 and each other."""
        width, states = self.features.shape[1], np.zeros(len(self.classes), np.int64)
        terms: list[Term] = [*map(feature, range(width)), Constant(0), Constant(1)]
        limit = _MOST_COMPILED_PAIRS if self.compiled else _MOST_PAIRS
        pairs = informative_pairs(self.features, states, self.classes, limit).tolist()
        fixed = [*(self.features == self.features[0]).all(axis=0).tolist(), False, False]

        def preference(pair: list[int]) -> tuple[int, int, bool]:
            # Early columns go first: a program lists its variables ahead of its cells.
            i, j = pair
            return fixed[i] + fixed[j], j if j < width else i, j < width

        pairs.sort(key=preference)
        # Only NaN differs from itself.
        pairs += [(j, j) for j in np.flatnonzero((self.features != self.features).any(axis=0))]
        return [(terms[j], terms[i]) if fixed[i] else (terms[i], terms[j]) for i, j in pairs]

    @cached_property
    def columns(self) -> list[int]:
        """The features that the plain pairs use."""
        return sorted(columns_of(*{term for pair in self.plain_pairs for term in pair}))[:64]

    @cached_property
    def bounds(self) -> Pairs:
        """Features against the least and the greatest value that they take in each class."""
        groups = [self.classes == label for label in np.unique(self.classes)[:8]]
        return [
            pair
            for j in ([] if self.compiled else self.columns)
            for pair in self._against(j, [self._quantiles(j, rows, 1) for rows in groups])
        ]

    @cached_property
    def cuts(self) -> Pairs:
        """For a tree: features against their quantiles, where no pair of them says much."""
        if self.compiled or self.features.shape[1] > MAX_DERIVED_COLUMNS:
            return []
        every = np.ones(len(self.classes), bool)
        return [
            pair
            for j in self.columns
            for pair in self._against(j, [self._quantiles(j, every, _CUTS)[1:-1]])
        ]

    def _quantiles(self, column: int, rows: Mask, parts: int) -> Values:
        """The values that bound so many equal parts of these rows. NaN is none of them."""
        values = self.features[rows, column]
        values = np.sort(values[values == values])
        ranks = np.minimum(np.arange(parts + 1) * len(values) // parts, len(values) - 1)
        return values[ranks] if len(values) else values

    def _against(self, column: int, levels: Sequence[Values]) -> Pairs:
        values = dict.fromkeys(np.concatenate(levels).tolist())
        return [(feature(column), self.constant(column, value)) for value in values]

    def constant(self, column: int, value: float) -> Constant:
        """A value of this column, with the column's type."""
        return Constant(float(value) if self.real[column] else int(value))

    @cached_property
    def plain(self) -> Comparisons:
        return Comparisons(self.plain_pairs, self.features)

    @cached_property
    def alike_pairs(self) -> Pairs:
        """The plain pairs, but for those of an integer feature and a real one."""
        return [p for p in self.plain_pairs if len({self.real[j] for j in columns_of(*p)}) < 2]

    @cached_property
    def alike(self) -> Comparisons:
        return Comparisons(self.alike_pairs, self.features)

    @cached_property
    def bounded(self) -> Comparisons:
        return Comparisons(self.plain_pairs + self.bounds, self.features)

    @cached_property
    def integers(self) -> list[int]:
        """The features that terms with operations are made of."""
        columns = [j for j, real in enumerate(self.real) if not real]
        return columns if len(columns) <= MAX_DERIVED_COLUMNS else []

    @cached_property
    def derived_pairs(self) -> Pairs:
        """The plain pairs, the bounds, and terms of one operation against features, 0 and 1."""
        pairs: Pairs = []
        if self.integers:
            some = self.features[:: max(len(self.features) // 256, 1)]
            terms = derived_terms(some, self.integers)
            plain: list[Term] = [Constant(0), Constant(1), *map(feature, self.integers)]
            pairs = [(t, u) for t in terms if evaluate(t, self.features)[1].all() for u in plain]
        return self.plain_pairs + self.bounds + pairs

    @cached_property
    def derived(self) -> Comparisons:
        return Comparisons(self.derived_pairs, self.features)
