"""Finds factors that have a constant within them, in what a model misses.

A staircase leaves a sawtooth in the residual of the line through it. The sawtooth's frequency is
the peak of a periodogram. Its phase, like the place of a jump or a bend, is found by trying every
place at once: the rows are sorted, and running sums give the gain of each. The exponent of a curve
is found on a grid that closes in on it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.synthesis.pieces.constants import exactly, number_bits, roundest, simplest
from algolearn.synthesis.pieces.regression import (
    LEAST_LEVELS,
    WEIGHT_BITS,
    Factor,
    Feature,
    Model,
    curve,
)
from algolearn.synthesis.pieces.sums import number, scaled, written
from algolearn.synthesis.pieces.table import FEW_VALUES, LARGEST, TIE, Floats, Table, unit_of
from algolearn.synthesis.terms.building import ONE, op

_BINS = 2048
# The denominators of rates, such as 100, 1000, 12 and 60, divide this.
_COMMON_PERIOD = 30_000
# A scan is along this many features at most.
_SCANNED = 4
_GRID, _ZOOMS = 25, 12
# A curve must leave this many times less than a line does.
_CLOSER = 30
# A faster growth than this is not written with a base of its own.
_LARGEST_RATE = 3

# From a column of constants to a row of values for each.
_Shape = Callable[[Floats], Floats]


def _with_constant(model: Model) -> Floats:
    """The misses, and then an orthonormal basis of the model with its constant."""
    count = len(model.rows)
    return np.column_stack([model.misses, np.full(count, count**-0.5), model.basis])


def _saved(model: Model, products: Floats, squares: Floats) -> Floats:
    """The bits that each of some features saves, from its square and its products with those."""
    lengths = squares - (products[:, 1:] ** 2).sum(axis=1)
    gains = products[:, 0] ** 2 / np.where(lengths > 1e-10 * squares + 1e-200, lengths, np.inf)
    return np.asarray(-len(model.rows) / 2 * np.log2(np.maximum(1 - gains / model.square, 1e-12)))


def find_staircase(model: Model, columns: Sequence[Factor], *, thorough: bool) -> Factor | None:
    """The staircase along a feature or a column that best explains what the model misses."""
    own = [x for x in model.features if not any(y.source or y.is_test for y, _ in x.powers)]
    along = list(dict.fromkeys([*own, *map(Feature.of, columns)]))[:_SCANNED]
    peaks = [(*peak, x) for x in along for peak in _peaks(model, x, thorough=thorough)]
    if not peaks:
        return None
    _, frequency, doubt, feature = max(peaks, key=lambda x: x[0])
    model = model.extended([feature])
    edges = np.linspace(frequency - doubt, frequency + doubt, 8).tolist()
    slopes = dict.fromkeys(simplest(low, high) for low, high in pairwise(edges))
    tried = ((*_best_phase(model, feature, slope), slope) for slope in slopes)
    worth, phase, slope = max(tried, key=lambda x: x[0])
    if worth <= feature.bits:
        return None
    # It is fitted anew once the line has taken in all of its rows.
    values = np.floor(feature.values * float(slope) + phase)
    term = op("math.floor", written({feature.term: slope, ONE: exactly(round(phase, 3))}))
    return Factor(term, values, feature.bits - WEIGHT_BITS + number_bits(slope), source=feature)


def _peaks(
    model: Model, feature: Feature, *, thorough: bool
) -> Iterator[tuple[float, float, float]]:
    """The power, frequency and doubt in the frequency of waves that chance would hardly make."""
    values = feature.values[model.rows]
    if (distinct := len(np.unique(values))) <= FEW_VALUES:
        return
    unit = unit_of(feature.decimals)
    span = float(np.ptp(values))
    width = max(span / (_BINS - 1), unit)
    bins = np.rint((values - values.min()) / width).astype(np.int64)
    # The top of a peak is known to about a sixth of a cycle over the span.
    views = [(bins, 4 * _BINS, width, 1 / (6 * span))]
    if thorough and unit and width > unit and np.abs(values).max() < LARGEST * unit:
        bins = np.rint(values / unit).astype(np.int64) % _COMMON_PERIOD
        views.append((bins, _COMMON_PERIOD, unit, max(1e-12, 1 / (6 * span))))
    for bins, size, step, doubt in views:
        power = np.abs(np.fft.rfft(np.bincount(bins, model.misses, size))) ** 2 / model.square
        power[: math.ceil((LEAST_LEVELS - 1) * size * step / span)] = 0
        # The power of noise is exponential with mean 1. A value that recurs is no new evidence.
        if power[peak := int(power.argmax())] * distinct / len(values) > math.log(distinct) + 6:
            yield float(power[peak]), peak / (size * step), doubt


def _best_phase(model: Model, feature: Feature, slope: Fraction) -> tuple[float, float]:
    """The bits that a staircase of this slope saves at its best phase, and that phase."""
    heights = feature.values[model.rows] * slope.numerator / slope.denominator
    parts = np.round(np.round(heights, 9) % 1, 9)
    # As the phase grows, the rows go up a step in this order.
    order = np.argsort(-parts)
    parts, others = parts[order], _with_constant(model)[order]
    products = np.cumsum(others, axis=0) - parts @ others
    following = np.append(parts[1:], parts[0] - 1)
    saved = _saved(model, products, parts @ parts + np.cumsum(1 - 2 * parts)) * (parts > following)
    best = int(saved.argmax())
    # Rounding down, to the nearest and up are far likelier than any other phase.
    for phase in (TIE, 0.5 + TIE, 1 - 2 * TIE):
        if (own := saved[np.count_nonzero(parts + phase >= 1) - 1]) > saved[best] - WEIGHT_BITS:
            return own - number_bits(slope), phase
    return saved[best] - number_bits(slope), 1 - (parts[best] + following[best]) / 2


def above(table: Table, column: Feature, last: float, first: float) -> Factor:
    """The test that a column is `first` or more, where the value before that is `last`."""
    limit = roundest(last, first)
    test = op(">=" if float(limit) >= first else ">", column.term, number(limit))
    return Factor(test, table.values(test), table.bits(test), is_test=True, source=column)


def find_break(table: Table, model: Model, columns: Sequence[Factor]) -> list[Feature]:
    """The features of the jump, the bend or the change of rate that best explains the misses."""
    basis = _with_constant(model)
    rates = [x for x in model.features if not any(y.is_test for y, _ in x.powers)][:_SCANNED]
    best: tuple[float, list[Feature]] = (0.0, [])
    for column in map(Feature.of, columns):
        order = np.argsort(-column.values[model.rows])
        x, others = column.values[model.rows][order], basis[order]
        cuts = np.flatnonzero(x[:-1] > x[1:])
        if len(cuts) < 2:
            continue
        ways = []
        for rate in (Feature(), *rates):
            weights = (np.ones(len(table)) * rate.values)[model.rows][order]
            sums = np.cumsum(weights[:, None] * others, axis=0), np.cumsum(weights**2)
            ways.append(([rate], _saved(model, sums[0][cuts], sums[1][cuts]) - rate.bits))
        near = x - x[0]
        knots = near[cuts + 1]
        moments = [np.cumsum(near**k)[cuts] for k in range(3)]
        products = [np.cumsum((near**k)[:, None] * others, axis=0)[cuts] for k in range(2)]
        squares = moments[2] - 2 * knots * moments[1] + knots**2 * moments[0]
        bend = _saved(model, products[1] - knots[:, None] * products[0], squares)
        ways.append(([Feature(), column], bend - column.bits))
        chosen, saved = max(ways, key=lambda way: way[1].max())
        cut = cuts[saved.argmax()]
        test = above(table, column, float(x[cut + 1]), float(x[cut]))
        if (worth := saved.max() - test.bits) > best[0]:
            best = worth, [rate.times(test, 1) for rate in chosen]
    return best[1]


def find_curves(table: Table, plain: Model, columns: Sequence[Factor]) -> list[Factor]:
    """For each of some columns, the power, exponential and hyperbola that add most to a sum."""
    values = {x.term: x.values[plain.rows] for x in columns[:_SCANNED]}
    linear = plain.with_features([Feature.of(x) for x in columns[:_SCANNED]])
    terms: list[Term] = []
    for x, own in values.items():
        if len(np.unique(own)) >= 2 * LEAST_LEVELS:
            # A curve may stand alone, or be a rate of another column.
            scales = np.array(
                [
                    np.ones(len(own)),
                    *(y / np.abs(y).max() for y in values.values() if y is not own and y.any()),
                ]
            )
            terms += _curves(partial(_closest, linear, scales), x, own)
    return [curve(table, term) for term in dict.fromkeys(terms)]


def _curves(
    closest: Callable[[_Shape, float, float], tuple[float, float] | None], x: Term, values: Floats
) -> Iterator[Term]:
    low, high = float(values.min()), float(values.max())
    span = high - low
    if rates := closest(lambda k: np.exp(k * (values - high)), -12 / span, 11 / span):
        if max(map(abs, rates)) < _LARGEST_RATE:
            yield op("power", number(simplest(*map(math.exp, rates))), x)
        yield op("math.exp", scaled(simplest(*rates), x))
    powers = low >= 0 and closest(lambda k: (values / high) ** k, -3, 4)
    if powers and (power := simplest(*powers)).denominator > 1:
        yield op("power", x, number(power))
    if gaps := closest(lambda k: 1 / (values - low + span * np.exp(k)), -8, 3):
        shift = simplest(*(span * math.exp(k) - low for k in gaps))
        yield op("true_divide", ONE, written({x: Fraction(1), ONE: shift}))
    if gaps := closest(lambda k: 1 / (high - values + span * np.exp(k)), -8, 3):
        shift = simplest(*(span * math.exp(k) + high for k in gaps))
        yield op("true_divide", ONE, written({x: Fraction(-1), ONE: shift}))


def _closest(
    linear: Model, scales: Floats, shape: _Shape, low: float, high: float
) -> tuple[float, float] | None:
    """The interval of a curve's constant in which it fits best, if it fits far better than none."""
    basis, count = _with_constant(linear)[:, 1:], len(linear.rows)
    for zoom in range(_ZOOMS):
        grid = np.linspace(low, high, _GRID)
        shapes = np.nan_to_num(shape(grid[:, None]), posinf=0)[:, None] * scales
        shapes -= shapes @ basis @ basis.T
        shapes /= np.linalg.norm(shapes, axis=2, keepdims=True) + 1e-300
        grams = shapes @ shapes.transpose(0, 2, 1) + 1e-13 * np.eye(len(scales))
        weights = np.linalg.solve(grams, (shapes @ linear.misses)[..., None])
        squares = ((linear.misses - (weights * shapes).sum(axis=1)) ** 2).sum(axis=1)
        least = max(squares.min(), count * linear.floor**2)
        if zoom and least > linear.square / _CLOSER:
            return None
        # Four and a half standard errors.
        near = np.flatnonzero(squares <= least * (1 + 20 / count))
        low, high = grid[max(near[0] - 1, 0)], grid[min(near[-1] + 1, _GRID - 1)]
        if zoom and len(near) > _GRID // 3:
            break
    return float(low), float(high)
