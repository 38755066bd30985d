"""Fits the target on some rows as a sum of a few features, by forward selection.

A feature is a product of powers of *factors*: columns, functions of a column, tests and staircases.
Products are not listed beforehand. Each feature that is chosen offers its products with every
factor, and what turns out not to be needed is dropped at the end. A feature is worth its place if
it saves more bits of the residual than it costs.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import combinations

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices
from algolearn.synthesis.pieces.sums import product
from algolearn.synthesis.pieces.table import FEW_VALUES, LARGEST, Floats, Table
from algolearn.synthesis.terms.building import TWO, op

# What a weight is taken to cost before it is known, and a product and a quotient beyond that.
WEIGHT_BITS, _PRODUCT_BITS, _QUOTIENT_BITS = 8.0, 2.0, 5.0
_HIGHEST_DEGREE = 4
# With more columns than this, the lengths of vectors of them are not tried.
_FEW_COLUMNS = 4
# A feature that keeps less of its square than this, beside those chosen, is a sum of them.
_DEPENDENT = 1e-20
# A least-squares line strays from the middle of a band, so rows lie up to this share of it away.
REACH = 0.7
# Fewer levels than this are as well told by thresholds, and any three lie on some staircase.
LEAST_LEVELS = 4


@dataclass(frozen=True, eq=False)
class Factor:
    """`decimals` is 0 for whole numbers. `error` is how far rounding may have moved a value.

    A staircase or a threshold has the feature that it lies along as its `source`.
    """

    term: Term
    values: Floats
    bits: float
    decimals: int | None = 0
    error: float = 0.0
    is_test: bool = False
    source: "Feature | None" = None

    @property
    def is_column(self) -> bool:
        return isinstance(self.term, Variable)


@dataclass(frozen=True)
class Feature:
    powers: tuple[tuple[Factor, int], ...] = ()

    @staticmethod
    def of(factor: Factor) -> "Feature":
        return Feature(((factor, 1),))

    def times(self, factor: Factor, power: int) -> "Feature":
        powers = Counter(dict(self.powers))
        powers[factor] += power
        kept = ((x, 1 if x.is_test else k) for x, k in powers.items() if k)
        return Feature(tuple(sorted(kept, key=lambda x: (x[0].is_test, str(x[0].term)))))

    @cached_property
    def values(self) -> Floats:
        with np.errstate(all="ignore"):
            values = math.prod(x.values**k for x, k in self.powers)
        return np.where(np.abs(values) < LARGEST, values, np.nan)

    @cached_property
    def errors(self) -> Floats:
        """How far rounding may have moved it on each row."""
        errors = np.zeros_like(self.values)
        for factor, power in self.powers:
            if factor.error:
                errors += np.abs(power * factor.error * self.times(factor, -1).values)
        return errors

    @cached_property
    def term(self) -> Term:
        def side(sign: int) -> Term:
            powers = ((x.term, k * sign) for x, k in self.powers if k * sign > 0)
            return product(x if k == 1 else op("power", x, Constant(k)) for x, k in powers)

        has_divisor = any(power < 0 for _, power in self.powers)
        return op("true_divide", side(1), side(-1)) if has_divisor else side(1)

    @property
    def decimals(self) -> int | None:
        if any(x.decimals is None or power < 0 for x, power in self.powers):
            return None
        return sum((x.decimals or 0) * power for x, power in self.powers)

    @property
    def is_curved(self) -> bool:
        """Whether it is more than a column, a staircase or a product of different ones."""
        return any(k != 1 or not (x.is_column or x.source or x.is_test) for x, k in self.powers)

    @property
    def bits(self) -> float:
        steps = (
            abs(k) * (x.bits + (_PRODUCT_BITS if k > 0 else _QUOTIENT_BITS)) for x, k in self.powers
        )
        return WEIGHT_BITS + sum(steps)


def plain_factors(table: Table) -> list[Factor]:
    factors = []
    for name in table.numbers:
        column, term = table.columns[name], Variable(name)
        decimals = 0 if column.is_whole else column.decimals
        factors.append(Factor(term, table.inputs[name], table.bits(term), decimals, column.error))
    return factors


def category_factors(table: Table) -> list[Factor]:
    """A test for each value of each category."""
    tests: list[Term] = [Variable(x) for x in table.categories if table.is_flag(x)]
    tests += (
        op("==", Variable(name), value)
        for name in table.categories
        if not table.is_flag(name)
        for value in table.constants(name, table.seen[name][: 2 * FEW_VALUES])
    )
    return [Factor(x, table.values(x), table.bits(x), is_test=True) for x in tests]


def curved_factors(table: Table, *, thorough: bool) -> list[Factor]:
    """Functions of one column, which may have no value on some rows."""
    terms: list[tuple[Term, int | None]] = []
    for name in table.numbers:
        x, seen = Variable(name), table.seen[name]
        if len(seen) < LEAST_LEVELS:
            continue
        if table.columns[name].is_whole and 0 <= seen[0] < FEW_VALUES:
            terms += [(op("power", Constant(k), x), 0) for k in ((2, 3) if thorough else (2,))]
        if thorough and len(seen) > FEW_VALUES:
            terms += [(op(f"math.{f}", x), None) for f in ("sqrt", "log", "log10")]
    if thorough and len(table.numbers) <= _FEW_COLUMNS:
        squares = [op("power", Variable(x), TWO) for x in table.numbers]
        groups = (x for size in (2, 3) for x in combinations(squares, size))
        terms += ((op("math.sqrt", reduce(partial(op, "add"), x)), None) for x in groups)
    return [curve(table, x, decimals) for x, decimals in terms]


def curve(table: Table, term: Term, decimals: int | None = None) -> Factor:
    values = table.values(term)
    values = np.where(np.abs(values) < LARGEST, values, np.nan)
    errors = np.nan_to_num(table.errors(term, values))
    # The steepest end of a root or a logarithm would otherwise set the error of all rows.
    error = float(np.quantile(errors, 0.95)) if errors.any() else 0.0
    return Factor(term, values, table.bits(term), decimals, error)


@dataclass(frozen=True, eq=False)
class Model:
    """The least-squares fit of `wanted` on `rows`. `floor` is what arithmetic alone may lose."""

    features: tuple[Feature, ...]
    rows: Indices
    wanted: Floats
    floor: float

    @cached_property
    def matrix(self) -> Floats:
        """The features on its rows, less their means, and at length 1."""
        matrix = np.array([x.values[self.rows] for x in self.features]).reshape(-1, len(self.rows))
        matrix -= matrix.mean(axis=1, keepdims=True)
        return np.asarray(matrix.T / np.maximum(np.linalg.norm(matrix, axis=1), 1e-300))

    @cached_property
    def _factored(self) -> tuple[Floats, Floats]:
        basis, triangle = np.linalg.qr(self.matrix)
        return basis, np.linalg.pinv(triangle, rcond=1e-13) if self.features else triangle

    @property
    def basis(self) -> Floats:
        return self._factored[0]

    @cached_property
    def misses(self) -> Floats:
        centred = self.wanted - self.wanted.mean()
        return np.asarray(centred - self.basis @ (self.basis.T @ centred))

    @cached_property
    def square(self) -> float:
        return max(float(self.misses @ self.misses), len(self.rows) * self.floor**2)

    @property
    def is_exact(self) -> bool:
        return self.square <= len(self.rows) * self.floor**2

    @cached_property
    def bits(self) -> float:
        freedom = len(self.rows) - len(self.features) - 1
        residual = len(self.rows) / 2 * math.log2(self.square / max(freedom, 1))
        return residual + sum(x.bits for x in self.features)

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(self._factored[1] @ (self.basis.T @ (self.wanted - self.wanted.mean())))

    def errors(self) -> Floats:
        """How far the rounding of the features may move the sum on each of its rows."""
        errors = np.zeros(len(self.rows))
        for feature, weight in zip(self.features, self._weights, strict=True):
            if any(x.error for x, _ in feature.powers):
                spread = feature.values[self.rows].std() * math.sqrt(len(self.rows))
                errors += abs(weight) / spread * feature.errors[self.rows]
        return errors

    def with_features(self, features: Sequence[Feature]) -> "Model":
        return Model(tuple(features), self.rows, self.wanted, self.floor)

    def extended(self, more: Sequence[Feature]) -> "Model":
        return self.with_features(list(dict.fromkeys([*self.features, *more])))

    def pruned(self) -> "Model":
        """Without the features that the others make needless."""
        model = self
        while model.features:
            losses = model._weights**2 / np.maximum((model._factored[1] ** 2).sum(axis=1), 1e-300)
            worth = len(self.rows) / 2 * np.log2(1 + losses / model.square)
            worth -= [x.bits for x in model.features]
            if worth[worst := int(worth.argmin())] > 0:
                break
            model = model.with_features(model.features[:worst] + model.features[worst + 1 :])
        return model


def selected(
    empty: Model,
    factors: Sequence[Factor],
    most: int,
    *,
    start: Sequence[Feature] = (),
    products: bool = False,
    curves: bool = False,
) -> Model:
    """The model of up to `most` features that forward selection finds. `start` are on offer too.

    `curves` are the powers and quotients among the `products`.
    """
    rows = empty.rows
    values = np.array([x.values[rows] for x in factors]).reshape(-1, len(rows))
    usable = (np.abs(values) < LARGEST).all(axis=1) & (values != values[:, :1]).any(axis=1)
    offers = _Offers(
        [x for x, ok in zip(factors, usable, strict=True) if ok], values[usable], curves
    )
    offers.extend(Feature(), np.ones(len(rows)))
    offers.add([x for x in dict.fromkeys(start) if np.isfinite(x.values[rows]).all()], rows)
    most = min(most, len(rows) // 2 - 1)
    model = empty.with_features(_forward(empty, offers, most, extends=products)).pruned()
    if products and len(model.features) > 1:
        # What was offered late may do alone what the features before it only came close to.
        again = empty.with_features(_forward(empty, offers, most, extends=False)).pruned()
        return min(model, again, key=lambda x: x.bits)
    return model


class _Offers:
    """Features that may be chosen, on some rows, less their means and at length 1."""

    def __init__(self, factors: Sequence[Factor], values: Floats, curves: bool) -> None:
        self._factors, self._values = factors, values
        self._factor_bits = np.array([x.bits for x in factors])
        # Powers and quotients of what has few values would only be a table in disguise.
        levels = (np.diff(np.sort(values, axis=1), axis=1) != 0).sum(axis=1) + 1
        is_smooth = np.array([curves and not x.source for x in factors], bool)
        self._may_curve = is_smooth & (levels >= LEAST_LEVELS)
        self._divisors = np.flatnonzero((values > 0).all(axis=1) & self._may_curve)
        self._recipes: list[tuple[Feature, Factor | None, int]] = []
        self._blocks: list[Floats] = []
        self.bits = np.empty(0)

    def feature(self, position: int) -> Feature:
        parent, factor, power = self._recipes[position]
        return parent.times(factor, power) if factor else parent

    def matrix(self) -> Floats:
        return np.vstack(self._blocks)

    def add(self, features: Sequence[Feature], rows: Indices) -> None:
        matrix = np.array([x.values[rows] for x in features]).reshape(-1, len(rows))
        self._append([(x, None, 0) for x in features], matrix, np.array([x.bits for x in features]))

    def extend(self, parent: Feature, values: Floats) -> Floats:
        """Offers the parent's products and quotients, and gives their values."""
        own = dict(parent.powers)
        has_test = any(x.is_test for x in own)
        is_new = [x not in own and not (has_test and x.is_test) for x in self._factors]
        kept = np.flatnonzero(self._may_curve | np.array(is_new, bool))
        recipes = [(parent, self._factors[k], 1) for k in kept.tolist()]
        recipes += [(parent, self._factors[k], -1) for k in self._divisors.tolist()]
        matrix = np.vstack([values * self._values[kept], values / self._values[self._divisors]])
        bits = self._factor_bits[kept] + _PRODUCT_BITS
        bits = np.append(bits, self._factor_bits[self._divisors] + _QUOTIENT_BITS)
        return self._append(recipes, matrix, parent.bits + bits)

    def _append(
        self, recipes: Sequence[tuple[Feature, Factor | None, int]], matrix: Floats, bits: Floats
    ) -> Floats:
        matrix = np.where((np.abs(matrix) < LARGEST).all(axis=1, keepdims=True), matrix, 0)
        means = matrix.mean(axis=1, keepdims=True)
        matrix -= means
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
        # A quotient that is constant but for its last bits must not pass for a feature.
        matrix /= np.where(lengths > 1e-12 * np.abs(means), lengths, np.inf)
        self._recipes += recipes
        self._blocks.append(matrix)
        self.bits = np.append(self.bits, bits)
        return matrix


def _forward(empty: Model, offers: _Offers, most: int, *, extends: bool) -> list[Feature]:
    count = len(empty.rows)
    misses, least = empty.misses, count * empty.floor**2
    basis, rest = np.empty((0, count)), offers.matrix()
    chosen: list[Feature] = []
    while len(chosen) < most and len(rest) and (square := misses @ misses) > least:
        lengths = np.einsum("ij,ij->i", rest, rest)
        gains = (rest @ misses) ** 2 / np.where(lengths > _DEPENDENT, lengths, np.inf)
        # The difference of two squares is good to about a part in 10^12.
        left = np.maximum(square - gains, max(least, 1e-12 * float(square)))
        # A feature may pay only together with the next, so half of its bits will do for now.
        worth = count / 2 * np.log2(square / left) - offers.bits / 2
        if worth[best := int(worth.argmax())] <= 0:
            break
        chosen.append(feature := offers.feature(best))
        unit = rest[best] / math.sqrt(lengths[best])
        misses = misses - unit * (unit @ misses)
        rest -= np.outer(rest @ unit, unit)
        basis = np.vstack([basis, unit])
        if extends and sum(abs(k) for _, k in feature.powers) < _HIGHEST_DEGREE:
            fresh = offers.extend(feature, feature.values[empty.rows])
            rest = np.vstack([rest, fresh - (fresh @ basis.T) @ basis])
    return chosen
