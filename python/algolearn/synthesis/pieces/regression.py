"""Fits the target on some rows as a sum of a few features, by forward selection.

A feature is a product of powers of *factors*: columns, functions of a column, tests and staircases.
Products are not listed beforehand. Each feature that is chosen offers its products with every
factor, and what turns out not to be needed is dropped at the end. A feature is worth its place if
it saves more bits of the residual than it costs.

A staircase leaves a sawtooth in the residual of the line through it. The sawtooth's frequency is
the peak of a periodogram, and its phase is found by trying every one at once.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices
from algolearn.synthesis.pieces.constants import number_bits, simplest
from algolearn.synthesis.pieces.sums import product
from algolearn.synthesis.pieces.table import FEW_VALUES, LARGEST, Floats, Table
from algolearn.synthesis.terms.building import TWO, op

# What a weight is taken to cost before it is known, and a product and a quotient beyond that.
_WEIGHT_BITS, _PRODUCT_BITS, _QUOTIENT_BITS = 8.0, 2.0, 5.0
_HIGHEST_DEGREE = 4
# A feature that keeps less of its square than this, beside those chosen, is a sum of them.
_DEPENDENT = 1e-20
# A least-squares line strays from the middle of a band, so rows lie up to this share of it away.
REACH = 0.7
# Fewer levels than this are as well told by thresholds, and any three lie on some staircase.
LEAST_LEVELS = 4
_BINS = 2048
# The denominators of rates, such as 100, 1000, 12 and 60, divide this.
_COMMON_PERIOD = 30_000


@dataclass(frozen=True, eq=False)
class Factor:
    """`decimals` is 0 for whole numbers. `error` is how far rounding may have moved a value.

    A staircase has the feature that it climbs along as its `source`.
    """

    term: Term
    values: Floats
    bits: float
    decimals: int | None = 0
    error: float = 0.0
    is_test: bool = False
    source: "Feature | None" = None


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
            return np.asarray(math.prod(x.values**k for x, k in self.powers))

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
    def bits(self) -> float:
        steps = (
            abs(k) * (x.bits + (_PRODUCT_BITS if k > 0 else _QUOTIENT_BITS)) for x, k in self.powers
        )
        return _WEIGHT_BITS + sum(steps)


def plain_factors(table: Table) -> list[Factor]:
    factors = []
    for name in table.numbers:
        column, term = table.columns[name], Variable(name)
        decimals = 0 if column.is_whole else column.decimals
        factors.append(Factor(term, table.inputs[name], table.bits(term), decimals, column.error))
    return factors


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
    return [Factor(x, table.values(x), table.bits(x), decimals) for x, decimals in terms]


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
    empty: Model, factors: Sequence[Factor], most: int, *, products: bool, start: Sequence[Feature]
) -> Model:
    """The model of up to `most` features that forward selection finds. `start` are on offer too."""
    rows = empty.rows
    values = np.array([x.values[rows] for x in factors]).reshape(-1, len(rows))
    usable = (np.abs(values) < LARGEST).all(axis=1) & (values != values[:, :1]).any(axis=1)
    offers = _Offers([x for x, ok in zip(factors, usable, strict=True) if ok], values[usable])
    offers.extend(Feature(), np.ones(len(rows)), quotients=products)
    for feature in start:
        offers.add(feature, feature.values[rows])
    most = min(most, len(rows) // 2 - 1)
    model = empty.with_features(_forward(empty, offers, most, extends=products)).pruned()
    if products and len(model.features) > 1:
        # What was offered late may do alone what the features before it only came close to.
        again = empty.with_features(_forward(empty, offers, most, extends=False)).pruned()
        return min(model, again, key=lambda x: x.bits)
    return model


class _Offers:
    """Features that may be chosen, on some rows, less their means and at length 1."""

    def __init__(self, factors: Sequence[Factor], values: Floats) -> None:
        self._factors, self._values = factors, values
        self._factor_bits = np.array([x.bits for x in factors])
        # Powers and quotients of what has few values would only be a table in disguise.
        levels = (np.diff(np.sort(values, axis=1), axis=1) != 0).sum(axis=1) + 1
        self._is_coarse = (levels < LEAST_LEVELS) | np.array(
            [bool(x.source) for x in factors], bool
        )
        self._divisors = np.flatnonzero((values > 0).all(axis=1) & ~self._is_coarse)
        self._recipes: list[tuple[Feature, Factor | None, int]] = []
        self.matrix = np.empty((0, values.shape[1]))
        self.bits = np.empty(0)

    def feature(self, position: int) -> Feature:
        parent, factor, power = self._recipes[position]
        return parent.times(factor, power) if factor else parent

    def add(self, feature: Feature, values: Floats) -> None:
        if np.isfinite(values).all():
            self._append([(feature, None, 0)], values[None], np.array([feature.bits]))

    def extend(self, parent: Feature, values: Floats, *, quotients: bool) -> None:
        recipes: list[tuple[Feature, Factor | None, int]] = [(parent, x, 1) for x in self._factors]
        matrix, bits = values * self._values, self._factor_bits + _PRODUCT_BITS
        own = dict(parent.powers)
        matrix[self._is_coarse & np.array([x in own for x in self._factors], bool)] = 0
        if quotients:
            recipes += [(parent, self._factors[k], -1) for k in self._divisors]
            matrix = np.vstack([matrix, values / self._values[self._divisors]])
            bits = np.append(bits, self._factor_bits[self._divisors] + _QUOTIENT_BITS)
        self._append(recipes, matrix, parent.bits + bits)

    def _append(
        self, recipes: Sequence[tuple[Feature, Factor | None, int]], matrix: Floats, bits: Floats
    ) -> None:
        means = matrix.mean(axis=1, keepdims=True)
        matrix = matrix - means
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
        # A quotient that is constant but for its last bits must not pass for a feature.
        matrix /= np.where(lengths > 1e-12 * np.abs(means), lengths, np.inf)
        self._recipes += recipes
        self.matrix = np.vstack([self.matrix, matrix])
        self.bits = np.append(self.bits, bits)


def _forward(empty: Model, offers: _Offers, most: int, *, extends: bool) -> list[Feature]:
    count = len(empty.rows)
    misses, least = empty.misses, count * empty.floor**2
    basis, rest = np.empty((0, count)), offers.matrix.copy()
    chosen: list[Feature] = []
    while len(chosen) < most and len(rest) and (square := misses @ misses) > least:
        lengths = np.einsum("ij,ij->i", rest, rest)
        gains = (rest @ misses) ** 2 / np.where(lengths > _DEPENDENT, lengths, np.inf)
        # The difference of two squares is good to about a part in 10^12.
        left = np.maximum(square - gains, max(least, 1e-12 * square))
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
            offers.extend(feature, feature.values[empty.rows], quotients=True)
            fresh = offers.matrix[len(rest) :]
            rest = np.vstack([rest, fresh - (fresh @ basis.T) @ basis])
    return chosen


def find_staircase(model: Model, *, thorough: bool) -> Factor | None:
    """The staircase along one of the model's features that best explains what the model misses."""
    plain = [x for x in model.features if not any(y.source or y.is_test for y, _ in x.powers)]
    peaks = [(*peak, x) for x in plain[:4] for peak in _peaks(model, x, thorough=thorough)]
    if not peaks:
        return None
    _, frequency, doubt, feature = max(peaks, key=lambda x: x[0])
    edges = np.linspace(frequency - doubt, frequency + doubt, 8).tolist()
    slopes = dict.fromkeys(simplest(low, high) for low, high in pairwise(edges))
    tried = ((*_best_phase(model, feature, slope), slope) for slope in slopes)
    worth, phase, slope = max(tried, key=lambda x: x[0])
    if worth <= feature.bits:
        return None
    # Its term is written once all rows have had their say in its slope and phase.
    values = np.floor(feature.values * float(slope) + phase)
    term = op("divide", feature.term, TWO)
    return Factor(term, values, feature.bits - _WEIGHT_BITS + number_bits(slope), source=feature)


def _peaks(
    model: Model, feature: Feature, *, thorough: bool
) -> Iterator[tuple[float, float, float]]:
    """The power, frequency and doubt in the frequency of waves that chance would hardly make."""
    values = feature.values[model.rows]
    if len(np.unique(values)) <= FEW_VALUES:
        return
    unit = 0.0 if feature.decimals is None else 10.0**-feature.decimals
    span = float(np.ptp(values))
    width = max(span / (_BINS - 1), unit)
    bins = np.rint((values - values.min()) / width).astype(np.int64)
    # The top of a peak is known to about a sixth of a cycle over the span.
    views = [(bins, 4 * _BINS, width, 1 / (6 * span))]
    if thorough and unit and width > unit:
        bins = np.rint(values / unit).astype(np.int64) % _COMMON_PERIOD
        views.append((bins, _COMMON_PERIOD, unit, max(1e-12, 1 / (6 * span))))
    for bins, size, step, doubt in views:
        power = np.abs(np.fft.rfft(np.bincount(bins, model.misses, size))) ** 2 / model.square
        power[: math.ceil((LEAST_LEVELS - 1) * size * step / span)] = 0
        # The power of noise is exponential with mean 1.
        if power[peak := int(power.argmax())] > math.log(size) + 5:
            yield float(power[peak]), peak / (size * step), doubt


def _best_phase(model: Model, feature: Feature, slope: Fraction) -> tuple[float, float]:
    """The bits that a staircase of this slope saves at its best phase, and that phase."""
    heights = np.round(feature.values[model.rows] * slope.numerator / slope.denominator, 9)
    order = np.argsort(-np.round(heights % 1, 9))
    parts = np.round(heights % 1, 9)[order]
    count = len(parts)
    # As the phase grows, the rows go up a step in this order.
    others = np.column_stack([model.misses, np.full(count, count**-0.5), model.basis])[order]
    products = np.cumsum(others, axis=0) - parts @ others
    lengths = parts @ parts + np.cumsum(1 - 2 * parts) - (products[:, 1:] ** 2).sum(axis=1)
    following = np.append(parts[1:], parts[0] - 1)
    gains = products[:, 0] ** 2 / np.where((lengths > 1e-6) & (parts > following), lengths, np.inf)
    best = int(gains.argmax())
    left = max(1 - gains[best] / model.square, 1e-9)
    phase = 1 - (parts[best] + following[best]) / 2
    return -count / 2 * math.log2(left) - number_bits(slope), float(phase)
