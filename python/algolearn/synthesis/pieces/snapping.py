"""Turns a least-squares fit on some rows into exact terms with simple constants.

The line first takes in every row that lies near it. Its slopes are then fixed one at a time, each
to the simplest number within its error, and the constant is the one that the most rows allow. If
that loses rows, the slopes are chosen again from the exact intervals that the rows' bands leave.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from algolearn.ir.expressions import Constant, Term, variables
from algolearn.rows import Indices, Mask
from algolearn.synthesis.pieces.bands import Conflict, Polytope, most_shared
from algolearn.synthesis.pieces.constants import (
    exactly,
    is_as_good_as_any,
    joint_bits,
    number_bits,
    places,
    roundest,
    simplest,
    simplest_beside,
    usual_phases,
)
from algolearn.synthesis.pieces.regression import LEAST_LEVELS, REACH, Factor, Feature
from algolearn.synthesis.pieces.scans import above
from algolearn.synthesis.pieces.sums import Sum, combined, number, scaled, sum_of, written
from algolearn.synthesis.pieces.table import FEW_VALUES, FUZZ, LARGEST, TIE, Floats, Table
from algolearn.synthesis.terms.building import ONE, op, operands_of

# A true weight lies within this many standard errors of its estimate.
_ERRORS = 4.5
_GROWTH_ROUNDS = 6
# Near where two pieces cross, a few rows of one lie almost in the band of the other.
_MOST_STRAYS = 20
_NEARLY_ALL = 0.9
# Another way of rounding may match this many rows of other pieces by chance.
_CHANCE_MATCHES = 8
# A floor never reaches the top of its band.
_OPEN = 1e-7

# From the features that are still free, and what is left for them, to the interval of each slope.
_Intervals = Callable[[Sequence[Feature], Floats], list[tuple[float, float]]]


@dataclass(frozen=True, eq=False)
class Line:
    """`wanted` is within `band / 2` of a sum of the features on `rows`.

    If it `has_steps`, it is such a sum rounded to a multiple of `band`, plus a constant. It
    grows only `among` some rows, since those of another piece would pull it their way.
    """

    table: Table
    features: tuple[Feature, ...]
    wanted: Floats
    rows: Indices
    band: float
    has_steps: bool
    among: Mask | bool = True
    # How far beyond its band a row with steps may lie, as a share of it.
    edge: float = 0.0

    def terms(self) -> Iterator[Term]:
        """Terms that match nearly all the rows near the line, or else all that it was found on."""
        line = self._grown()
        for factor in dict.fromkeys(y for x in self.features for y, _ in x.powers if y.source):
            if (refitted := line._with_refitted(factor)) is None:
                return
            line = refitted._grown()
        if line._joins_the_dots() or line._could_imitate_anything():
            return
        term = line._simple()
        share = line._share(term)
        if term and share > _NEARLY_ALL:
            yield term
        # Where ties go both ways, rows lie on both edges of the band.
        for edge in (-_OPEN, _OPEN)[: bool(line.band) + line.has_steps]:
            if share < 1:
                with suppress(Conflict):
                    trimmed = replace(line, edge=edge)._without_strays()
                    term = trimmed._written(trimmed._snapped(trimmed._exact_intervals))
                    if term and line._share(term) > max(share, _NEARLY_ALL):
                        share = line._share(term)
                        yield term
        if share <= _NEARLY_ALL and line.features == self.features:
            term = self._simple()
            if term and self._share(term) == 1:
                yield term

    def _joins_the_dots(self) -> bool:
        """Whether it has too few values of some column for its constants along that.

        The entries of a table, and a slope along a category, are meant to do just that.
        """
        uses: Counter[str] = Counter()
        for feature in self.features:
            names = set(variables(feature.term))
            if len(names) == 1 and not any(operands_of(x.term, "==") for x, _ in feature.powers):
                uses.update(names)
        return any(
            len(np.unique(self.table.inputs[name][self.rows])) < 3 * count
            for name, count in uses.items()
            if count > 1 or name not in self.table.categories
        )

    def _could_imitate_anything(self) -> bool:
        """Whether it is a mix of curves or tests whose slopes are no simpler than any would be.

        A polynomial, or one curve, with such slopes is let through: calibrations are made so.
        """
        curves = set()
        for feature in self.features:
            for factor, power in feature.powers:
                is_coarse = len(np.unique(factor.values[self.rows])) <= FEW_VALUES
                if factor.is_test or (is_coarse and (feature.is_curved or len(feature.powers) > 1)):
                    curves.add((feature, power))
                elif Feature(((factor, power),)).is_curved:
                    is_polynomial = factor.is_column and power > 0 and not self.has_steps
                    curves |= set() if is_polynomial else {(Feature.of(factor), power)}
        # A floor hides so much that one curve is enough.
        is_floor = self.has_steps and any(x.is_curved for x in self.features)
        is_floor &= len(self.features) > 1 or len(curves) > 1
        if not is_floor and (len(self.features) < 3 or len(curves) < 2):
            return False
        intervals = self._standard_intervals(self.features, self.wanted)
        return (
            sum(is_as_good_as_any(x / self._scale, y / self._scale) for x, y in intervals)
            > 1 - is_floor
        )

    def _simple(self) -> Term | None:
        """A few steps, or a few stray rows, pull a line further than its standard errors say."""
        best, tried = None, []
        for errors in (_ERRORS, 4 * _ERRORS):
            slopes = self._snapped(partial(self._standard_intervals, errors=errors))
            if slopes not in tried and self._share(best) < 1:
                tried.append(slopes)
                best = max(best, self._written(slopes), key=self._share)
        return best

    def _share(self, term: Term | None) -> float:
        return float(self._matches(term)[self.rows].mean()) if term else 0.0

    def through_middle(self) -> Term:
        """The simplest term that is as good as the least-squares line."""
        slopes = self._snapped(self._standard_intervals)
        rest = (self.wanted - sum(float(k) * x.values for x, k in slopes.items()))[self.rows]
        middle, doubt = rest.mean(), _ERRORS * rest.std() / math.sqrt(len(rest))
        offset = simplest(middle - doubt, middle + doubt)
        return written({x.term: k for x, k in slopes.items()} | {ONE: offset})

    @property
    def _step(self) -> Fraction:
        return roundest(self.band * (1 - FUZZ), self.band * (1 + FUZZ))

    @property
    def _scale(self) -> Fraction:
        return self._step if self.has_steps and not self._is_cents else Fraction(1)

    @property
    def _is_cents(self) -> bool:
        return self.band < 1 and math.isclose(self.band, self.table.target.unit)

    def _design(self, features: Sequence[Feature] | None = None) -> Floats:
        """A row for each of the table's: the features, less their means on the line's, and 1."""
        chosen = self.features if features is None else features
        centred = [x.values - x.values[self.rows].mean() for x in chosen]
        design = np.column_stack([*centred, np.ones(len(self.wanted))])
        return np.asarray(np.nan_to_num(design, nan=LARGEST).clip(-LARGEST, LARGEST))

    def _solved(self, design: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """The least-squares weights, and a square root of their covariance."""
        basis, triangle = np.linalg.qr(design[self.rows])
        sizes = np.maximum(np.linalg.norm(triangle, axis=0), 1e-300)
        inverse = np.linalg.pinv(triangle / sizes, rcond=1e-13) / sizes[:, None]
        weights = inverse @ (basis.T @ wanted[self.rows])
        noise = (wanted - design @ weights)[self.rows].std()
        # A band that the rows happen not to fill leaves as much doubt as a full one.
        noise = max(noise, self.band / math.sqrt(12), self.table.fuzz[self.rows].mean() / 10)
        return weights, inverse * noise

    def _reach(self, weights: Sequence[float] | Floats) -> Floats:
        """How far from the true line each row may be."""
        errors = sum(abs(w) * x.errors for w, x in zip(weights, self.features, strict=False))
        return np.asarray(self.band / 2 + self.table.fuzz + errors)

    def _grown(self) -> "Line":
        line, design = self, self._design()
        is_open = np.isfinite(sum(x.values for x in self.features)) & self.among
        if self.has_steps:
            steps = (self.wanted - self.wanted[self.rows[0]]) / self.band
            is_open &= np.abs(steps - np.rint(steps)) < 1e-3
        for _ in range(_GROWTH_ROUNDS):
            weights, root = line._solved(design, self.wanted)
            reach = self._reach(weights)
            doubt = _ERRORS * np.linalg.norm(design @ root, axis=1)
            reach = reach + np.clip(doubt, (2 * REACH - 1) * reach, 2 * reach)
            rows = np.flatnonzero(is_open & (np.abs(self.wanted - design @ weights) <= reach))
            if len(rows) <= len(weights) or np.array_equal(rows, line.rows):
                break
            line = replace(line, rows=rows)
        return line

    def _with_refitted(self, old: Factor) -> "Line | None":
        """Each row says which value of a staircase or a test it needs, and that is fitted anew."""

        def features_with(factor: Factor) -> tuple[Feature, ...]:
            return tuple(
                Feature(tuple((factor if x is old else x, k) for x, k in feature.powers))
                for feature in self.features
            )

        assert old.source
        weights, _ = self._solved(design := self._design(), self.wanted)
        misses = self.wanted - design @ weights
        higher = features_with(replace(old, values=old.values + 1))
        pairs = zip(weights, higher, self.features, strict=False)
        with np.errstate(all="ignore"):
            rise = sum(w * (x.values - y.values) for w, x, y in pairs)
            moves = np.nan_to_num(np.rint(misses / rise)).clip(-1, 1)
            reach = 2 * REACH * self._reach(weights)
            moves[np.abs(misses) <= reach] = 0
            is_known = (np.abs(misses - moves * rise) <= reach) & self.among
        if not old.is_test:
            # A row far from a step that needs the next one belongs to another piece.
            along = self._design([old.source])
            middle = along @ self._solved(along, old.values)[0]
            is_known &= (moves == 0) | (np.abs(old.values + moves - middle) < REACH)
        rows, needed = np.flatnonzero(is_known), np.where(is_known, old.values + moves, LARGEST)
        if len(rows) <= len(weights):
            return None
        if old.is_test:
            values, positions = np.unique(old.source.values[rows], return_inverse=True)
            votes = np.bincount(positions, (1 - 2 * needed[rows]) * (np.abs(rise) > reach)[rows])
            cut = int(np.cumsum(votes)[:-1].argmax()) if len(values) > 1 else None
            new = (
                old
                if cut is None
                else above(self.table, old.source, *values[cut : cut + 2].tolist())
            )
        else:
            inner = Line(self.table, (old.source,), needed, rows, 1.0, has_steps=True)
            term = max(inner.terms(), key=inner._share, default=ONE)
            if not (parts := {x: weight for x, weight in sum_of(term).items() if x != ONE}):
                return None
            new = replace(old, term=written(parts), values=self.table.values(written(parts)))
        return replace(self, features=features_with(new))

    def _standard_intervals(
        self, free: Sequence[Feature], wanted: Floats, errors: float = _ERRORS
    ) -> list[tuple[float, float]]:
        weights, root = self._solved(self._design(free), wanted)
        doubts = errors * np.linalg.norm(root, axis=1)
        return [(x - y, x + y) for x, y in zip(weights.tolist(), doubts.tolist(), strict=True)][:-1]

    def _polytope(self, free: Sequence[Feature], wanted: Floats) -> Polytope:
        reach = self._reach(self._solved(self._design(), self.wanted)[0])
        if self.has_steps:
            reach = reach - self.table.fuzz + self.edge * self.band
        return Polytope(self._design(free)[self.rows], wanted[self.rows], reach[self.rows])

    def _exact_intervals(
        self, free: Sequence[Feature], wanted: Floats
    ) -> list[tuple[float, float]]:
        polytope = self._polytope(free, wanted)
        return [polytope.interval(k) for k in range(len(free))]

    def _without_strays(self) -> "Line":
        line, design = self, self._design()
        misses = np.abs(self.wanted - design @ self._solved(design, self.wanted)[0])
        for _ in range(_MOST_STRAYS):
            try:
                line._polytope(self.features, self.wanted).interval(0)
                break
            except Conflict as conflict:
                rows = line.rows[conflict.rows]
                if not len(rows) or len(line.rows) <= len(self.features) + 2:
                    raise
                line = replace(line, rows=line.rows[line.rows != rows[misses[rows].argmax()]])
        return line

    def _snapped(self, intervals: _Intervals) -> dict[Feature, Fraction]:
        """A simple slope for each feature, counted in steps if the line has them.

        Fixing one narrows the others. The simplest may go first, or the one that is known best.
        """
        scale, ways = self._scale, []
        for by_width in (False, True)[: 1 + bool(self.band and len(self.features) > 1)]:
            free, wanted = list(self.features), self.wanted
            slopes: dict[Feature, Fraction] = {}
            while free:
                ends = [(low / scale, high / scale) for low, high in intervals(free, wanted)]
                divisor = math.lcm(*((x / scale).denominator for x in slopes.values()))
                picks = [simplest_beside(divisor, *x) for x in ends]
                widths = [(high - low) / (abs(high + low) or 1) for low, high in ends]
                first = int(np.argmin(widths if by_width else list(map(number_bits, picks))))
                for k in [first] if self.band else reversed(range(len(free))):
                    slopes[feature := free.pop(k)] = picks[k] * scale
                    wanted = wanted - float(picks[k] * scale) * feature.values
            ways.append({x: slopes[x] for x in self.features if slopes[x]})
        return min(ways, key=lambda way: joint_bits([x / scale for x in way.values()]))

    def _matches(self, term: Term) -> Mask:
        if self.wanted is self.table.wanted:
            return self.table.fits(term)
        return np.asarray(self.table.values(term) == self.wanted)

    def _written(self, slopes: dict[Feature, Fraction]) -> Term | None:
        is_whole = all(x.decimals == 0 and k.denominator == 1 for x, k in slopes.items())
        if self.has_steps and slopes:
            return self._best(self._floors(slopes))
        if self.table.target.is_whole and not is_whole:
            return replace(self, band=1.0, has_steps=True)._written(slopes)
        rest = (self.wanted - sum(float(k) * x.values for x, k in slopes.items()))[self.rows]
        reach = self._reach([float(slopes.get(x, 0)) for x in self.features])[self.rows]
        low, high = most_shared(rest - reach, rest + reach)
        return written({x.term: k for x, k in slopes.items()} | {ONE: simplest(low, high)})

    def _best(self, terms: Iterator[Term]) -> Term | None:
        """The first that matches all of the line's rows, unless another matches many more."""
        best, most, is_settled = None, 0, False
        for term in terms:
            matches = self._matches(term)
            is_whole = matches[self.rows].all()
            # Rounding towards 0 gives one more step of 0, which a bound at 0 would give too.
            is_bound = (
                best
                and is_settled
                and len(np.unique(self.wanted[matches & ~self._matches(best)])) < 2
            )
            if (count := int((matches & self.among).sum())) > most and not is_bound:
                is_settled = bool(is_whole)
                best, most = term, count + _CHANCE_MATCHES * is_settled
                gaps = np.abs(self.table.values(term) - self.wanted)
                if is_whole and np.isclose(gaps, self.band).sum() <= _CHANCE_MATCHES:
                    break
        return best

    def _floors(self, slopes: dict[Feature, Fraction]) -> Iterator[Term]:
        """Ways to write a rounded sum. They differ in where ties go, and where negatives do."""
        step = self._step
        outside = {x: k for x, k in slopes.items() if self._adds_whole_steps(x, k)}
        splits = [outside] if 0 < len(outside) < len(slopes) else []
        splits += [{}, *({x: Fraction(1)} for x in slopes if x.decimals == 0 and step == 1)]
        for outer in splits:
            inner = {x: (k - outer.get(x, 0)) / step for x, k in slopes.items()}
            inner = {x: k for x, k in inner.items() if k}
            rest = self.wanted - sum(float(k) * x.values for x, k in outer.items())
            base = exactly(round(rest[self.rows[0]], self.table.target.decimals or 0)) % step
            steps = np.rint((rest[self.rows] - float(base)) / float(step))
            around = {x.term: k for x, k in outer.items()} | {ONE: base}
            if not inner:
                continue
            if outer is outside and len(np.unique(steps)) < LEAST_LEVELS - 1:
                return
            # Slopes that are whole but for a single step may as well be a threshold.
            whole = sum(round(k) * x.values[self.rows] for x, k in inner.items())
            if len(np.unique(steps - whole)) == 2:
                return
            ways = [self._real_floors(inner, steps)]
            if all(x.decimals is not None for x in inner):
                is_whole = all(x.decimals == 0 for x in inner) and not self._is_cents
                ways.insert(0 if is_whole else 1, self._whole_floors(inner, steps))
            for way in ways:
                for rounded in way:
                    yield written(combined((step, rounded), (1, around)))

    def _adds_whole_steps(self, feature: Feature, slope: Fraction) -> bool:
        steps = np.diff(feature.values[self.rows]) * float(slope / self._step)
        is_on_the_grid = (slope * _unit(feature) * 10 ** (self.table.target.decimals or 0)) % 1 == 0
        return bool(
            _unit(feature) and is_on_the_grid and np.abs(steps - np.rint(steps)).max() < TIE
        )

    def _whole_floors(self, inner: dict[Feature, Fraction], steps: Floats) -> Iterator[Sum]:
        """`(a * x + b) // d`, with a real counted in the units of its last decimal."""
        weights = {x: k * _unit(x) for x, k in inner.items()}
        divisor = math.lcm(*(k.denominator for k in weights.values()))
        if divisor in (20, 25, 50) and all(abs(k.numerator) > 1 for k in weights.values()):
            divisor = 100
        dividend = {_in_units(x): k * divisor for x, k in weights.items()}
        lows = divisor * steps - self.table.values(written(dividend))[self.rows]
        if np.abs(lows).max() >= LARGEST or divisor >= LARGEST:
            return
        low, high = map(int, most_shared(lows, lows + divisor - 1))

        def floor(phase: int) -> Sum:
            whole, part = divmod(phase, divisor)
            # What rounds down, to the nearest or up is written so, with the rest outside.
            whole *= part in usual_phases(divisor)
            total = written({**dividend, ONE: Fraction(phase - whole * divisor)})
            term = op("divide", total, Constant(divisor)) if divisor > 1 else total
            return {term: Fraction(1), ONE: Fraction(whole)}

        usual = (high - (high - x) % divisor for x in usual_phases(divisor))
        phases = [*(x for x in usual if x >= low), int(roundest(low, high))]
        yield floor(phases[0])
        for phase in (phases[0], phases[0] - divisor + 1):
            total = written({**dividend, ONE: Fraction(phase)})
            yield {op("int", op("true_divide", total, Constant(divisor))): Fraction(1)}

    def _real_floors(self, inner: dict[Feature, Fraction], steps: Floats) -> Iterator[Sum]:
        lows = steps - sum(float(k) * x.values[self.rows] for x, k in inner.items())
        low, high = most_shared(lows - _OPEN, lows + 1 + _OPEN)
        ways = [("math.floor", 0.0), ("round", 0.5), ("math.ceil", 1.0), ("int", 0.0)]
        offsets = [(f, simplest(low - shift, high - shift)) for f, shift in ways]
        offsets.sort(key=lambda x: (x[1].denominator > 1, number_bits(x[1])))
        # An offset at an end of its interval leaves some row to a tie.
        if high - low > 8 * _OPEN:
            offsets.append(("round", roundest(low - 0.5 + 3 * _OPEN, high - 0.5 - 3 * _OPEN)))
        parts = {x.term: k for x, k in inner.items()}
        for function, offset in offsets:
            if function == "round" and self._is_cents:
                total = written(combined((self._step, {**parts, ONE: offset})))
                yield {op("round", total, Constant(self.table.target.decimals)): 1 / self._step}
            whole = Fraction(offset.denominator == 1 and offset)
            for outer in dict.fromkeys((whole, Fraction(0))):
                for total in spellings({**parts, ONE: offset - outer}):
                    yield {op(function, total): Fraction(1), ONE: outer}


def _unit(feature: Feature) -> Fraction:
    return Fraction(0 if feature.decimals is None else Fraction(1, 10**feature.decimals))


def _in_units(feature: Feature) -> Term:
    """The feature as a whole number."""
    powers = (
        (replace(x, term=op("round", scaled(Fraction(10**x.decimals), x.term))), k)
        if x.decimals
        else (x, k)
        for x, k in feature.powers
    )
    return Feature(tuple(powers)).term


def spellings(total: Sum) -> Iterator[Term]:
    """The sum in several orders of computing it, which differ in their last bits."""
    yield written(total)
    is_decimal = all(places(x) is not None for x in total.values())
    if is_decimal:
        yield written(total, as_decimal=True)
    divisor = math.lcm(*(x.denominator for x in total.values()))
    if divisor > 1 and not any(operands_of(x, "true_divide") for x in total):
        yield op("true_divide", written(combined((divisor, total))), Constant(divisor))
    parts = [(x, k) for x, k in total.items() if k and x != ONE]
    if len(parts) == 1:
        ((term, weight),) = parts
        if places(shift := total[ONE] / weight) is not None:
            shifted = written({term: Fraction(1), ONE: shift})
            yield scaled(weight, shifted)
            if places(weight) is not None:
                yield op("multiply", shifted, number(weight))
            if places(1 / weight) is not None:
                yield op("true_divide", shifted, number(1 / weight))
