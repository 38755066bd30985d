"""The quantities that a condition may compare with a constant.

Every column is one, and so is a piece that joins several. There are too many sums, differences,
products and quotients of two to keep, so they are worked out on a sample of the rows, and only
those that set some rows apart best are kept. A score, a sum with any weights, is solved for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices, Mask
from algolearn.synthesis.pieces.bands import separators
from algolearn.synthesis.pieces.regression import LEAST_LEVELS
from algolearn.synthesis.pieces.sums import written
from algolearn.synthesis.pieces.table import FEW_VALUES, Floats, Table
from algolearn.synthesis.terms.building import TWO, op

# Parity, weekdays, last digits, clocks and leap years.
_MODULI = (2, 3, 4, 5, 7, 10, 12, 24, 60, 100, 400)
# With more columns than this, only their differences and sums are tried.
_FEW_COLUMNS = 6
_LARGEST_WEIGHT = 200


@dataclass(frozen=True, eq=False)
class Measure:
    term: Term
    values: Floats
    bits: float
    is_category: bool = False


class Measures:
    def __init__(self, table: Table, pieces: Sequence[Term], *, thorough: bool) -> None:
        self.table, self.thorough = table, thorough
        self._made: dict[Term, Measure] = {}
        self.numbers = [self.of(x) for x in (*map(Variable, table.numbers), *pieces)]
        self.numbers = [x for x in self.numbers if np.isfinite(x.values).all()]
        self.categories = [
            Measure(Variable(x), table.inputs[x], table.bits(Variable(x)), is_category=True)
            for x in table.categories
        ]
        labels = [x for x in table.categories if x not in table.numbers]
        for x, y in combinations(labels, 2):
            if len(np.intersect1d(table.seen[x], table.seen[y])) > 1:
                same = op("==", Variable(x), Variable(y))
                self.categories.append(Measure(same, table.values(same), table.bits(same), True))

    def of(self, term: Term) -> Measure:
        if term not in self._made:
            self._made[term] = Measure(term, self.table.values(term), self.table.bits(term))
        return self._made[term]

    def telling(
        self, rows: Indices, contrasts: Sequence[tuple[Mask, Mask]], most: int = 2
    ) -> list[Measure]:
        """For each two sets of these rows, the compound measures that best keep them apart."""
        terms, matrix = self._compounds(rows)
        found: dict[Term, None] = {}
        for inside, outside in contrasts:
            if len(terms) and inside.any() and outside.any():
                own, others = matrix[inside], matrix[outside]
                beyond = np.maximum((others > own.max(0)).sum(0), (others < own.min(0)).sum(0))
                best = np.argsort(-beyond, kind="stable")[:most]
                found |= dict.fromkeys(terms[k] for k in best if beyond[k])
        return [x for x in map(self.of, found) if np.isfinite(x.values).all()]

    def score(self, inside: Mask, outside: Mask) -> Measure | None:
        """The sum of columns with the least whole weights that parts these rows from those."""
        table, rows = self.table, inside | outside
        names = [x for x in table.inputs if x in table.numbers or table.is_flag(x)]
        names = [x for x in names if not table.columns[x].bits and np.ptp(table.inputs[x][rows])]
        if not 1 < len(names) <= 2 * _FEW_COLUMNS or not inside.any():
            return None
        columns = np.column_stack([table.inputs[x][rows] for x in names])
        if (corners := separators(columns, inside[rows])) is None:
            return None
        for name in reversed(names[:]):
            k = names.index(name)
            may_go = len(names) > 2 and corners[:, k].min() <= 0 <= corners[:, k].max()
            if may_go and (fewer := separators(np.delete(columns, k, 1), inside[rows])) is not None:
                columns, corners = np.delete(columns, k, 1), fewer
                names.remove(name)
        middle = corners[:, :-1].mean(axis=0)
        middle *= np.sign(middle[0])
        # The least weight is counted up, and the others are rounded.
        for least in range(1, _LARGEST_WEIGHT):
            weights = np.rint(middle * least / np.abs(middle[middle != 0]).min())
            own, others = (columns[x] @ weights for x in (inside[rows], outside[rows]))
            if own.max() < others.min() or own.min() > others.max():
                parts = zip(map(Variable, names), map(Fraction, weights.tolist()), strict=True)
                return self.of(written(dict(parts)))
        return None

    def _compounds(self, rows: Indices) -> tuple[list[Term], Floats]:
        """The compound measures, and a column of values for each. The cheapest come first."""
        plain = np.array([x.values[rows] for x in self.numbers]).reshape(-1, len(rows)).T
        left, right = np.triu_indices(len(self.numbers), 1)
        rarer = np.array([x.values[rows] for x in self._rarer]).reshape(-1, len(rows)).T
        pairs = [plain[:, left] - plain[:, right], plain[:, left] + plain[:, right]]
        return self._compound_terms, np.hstack([*pairs, rarer])

    @cached_property
    def _compound_terms(self) -> list[Term]:
        pairs = list(combinations([x.term for x in self.numbers], 2))
        terms: list[Term] = [op(f, x, y) for f in ("subtract", "add") for x, y in pairs]
        return terms + [x.term for x in self._rarer]

    @cached_property
    def _rarer(self) -> list[Measure]:
        table = self.table
        names = [x for x in table.numbers if not table.columns[x].bits]
        if len(names) > _FEW_COLUMNS and not self.thorough:
            return []
        columns = [Variable(x) for x in names[: 2 * _FEW_COLUMNS]]
        fine = [x for x in columns if len(table.seen[x.name]) >= LEAST_LEVELS]
        positive = [x for x in fine if table.seen[x.name][0] > 0]
        # A product with what is often 0 would only say `and`.
        sizes = [x for x in fine if np.mean(table.inputs[x.name] == 0) < 1 / FEW_VALUES]
        terms: list[Term] = [op("multiply", x, y) for x, y in combinations(sizes, 2)]
        terms += (op("true_divide", x, y) for y in positive for x in fine if x != y)
        terms += (op("absolute", op("subtract", x, y)) for x, y in combinations(columns, 2))
        terms += (
            op("modulo", x, Constant(modulus))
            for x in columns
            for modulus in (_MODULI if self.thorough else _MODULI[:1])
            if table.columns[x.name].is_whole and len(table.seen[x.name]) > 3 * modulus
        )
        if self.thorough and len(columns) <= _FEW_COLUMNS:
            terms += (
                op("true_divide", x, op("power", y, TWO)) for x, y in permutations(positive, 2)
            )
            sets = (x for k in range(3, len(columns) + 1) for x in combinations(columns, k))
            terms += (written(dict.fromkeys(x, Fraction(1))) for x in sets)
        return sorted(map(self.of, terms), key=lambda x: x.bits)
