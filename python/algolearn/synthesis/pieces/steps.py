"""Finds the inputs so near a staircase's step that the rows leave their side of it open.

The step may lie elsewhere by another phase, by another slope, or by another way to break a tie.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.rows import Mask
from algolearn.synthesis.costs import ENOUGH_RUNS
from algolearn.synthesis.pieces.bands import Conflict, Polytope
from algolearn.synthesis.pieces.constants import (
    exactly,
    number_bits,
    plain,
    roundest,
    simplest,
    usual_phases,
)
from algolearn.synthesis.pieces.sites import (
    MOST_POINTS,
    RIVAL_BITS,
    Guard,
    Guarding,
    Site,
    decided,
    extreme_sums,
)
from algolearn.synthesis.pieces.snapping import spellings
from algolearn.synthesis.pieces.sums import combined, number, scaled, sum_of, unrounded, written
from algolearn.synthesis.pieces.table import TIE, Column, Table, decimals_of
from algolearn.synthesis.terms.building import (
    ONE,
    joined,
    op,
    operands_of,
    plus,
    replaced,
    rewritten,
)

ROUNDINGS = ("math.floor", "math.ceil", "round", "int")
_EDGE = 1e-7
_MOVES = (32, 8, 3, 2, 1)


def step_guards(columns: Sequence[Column], target: Column, term: Term) -> list[Guard]:
    """For the staircases of a term that was found by other means, over the columns' own terms."""
    table = Table(columns, target, None)
    numbered = replaced(term, {x.term: Variable(name) for name, x in table.columns.items()})
    found = StepGuards(table, numbered).found()
    return [Guard(table.written(x.test), x.reason) for x in found]


class StepGuards(Guarding):
    _has_odd_slopes = False

    def found(self) -> Iterator[Guard]:
        staircases: dict[Term, list[Site]] = {}
        for site in self._sites():
            if operands_of(site.term, "divide", *ROUNDINGS):
                staircases.setdefault(site.term, []).append(site)
        # The longest go first, since they show whether this formula's slopes are round at all.
        for stair in sorted(staircases, key=self.table.bits, reverse=True):
            yield from self._steps(staircases[stair])

    def _steps(self, sites: Sequence[Site]) -> Iterator[Guard]:
        """The inputs so near a step that another slope or phase would put them beyond it."""
        table, stair = self.table, sites[0].term
        assert isinstance(stair, Operation)
        height, unit = _height(stair)
        if unit is None or (stair.function == "round" and isinstance(height, Variable)):
            return
        if stair.function == "round" and decimals_of(table.values(stair.operands[0])) == 0:
            return
        site = sites[0]
        if len(sites) > 1:
            common = [x for x in site.context if all(x in y.context for y in sites)]
            either = joined("or", *(joined("and", Constant(True), *x.context) for x in sites))
            is_everywhere = bool(table.holds(either, table.made_up).all())
            site = Site(stair, site.path, (*common, *[rewritten(either, decided)][is_everywhere:]))
        ways = (plus(stair, -unit), plus(stair, unit))
        lower, higher = (self._objectors(replaced(self.term, {stair: x})) for x in ways)
        if not lower.any() or not higher.any():
            return
        reason = f"no row shows just where this step of {self._named(stair)} lies"
        pairs: list[tuple[Term, Term]] = [(stair, x) for x in self._spelt_otherwise(stair)]
        cases: list[tuple[Term, tuple[Term, Term]]] = []
        if not self._is_known_rate(stair) and (extremes := self._open_slope(stair, height)):
            pairs.append(extremes)
        elif near := self._open_phase(stair, height, lower, higher):
            cases.append((near, ways))
        for test, ways in (*cases, *((op("!=", *x), x) for x in pairs)):
            guard = self._guard(site, test, reason, ways)
            is_large = math.prod(self._size(x) for x in set(variables(test))) > MOST_POINTS
            is_counted = stair.function == "divide" and is_large
            if is_counted or table.holds(guard.test, table.made_up).any():
                yield guard

    def _is_known_rate(self, stair: Operation) -> bool:
        """Whether another staircase has the same slopes, and the rows pin them down there."""
        others = (x for x in subterms(self.term) if isinstance(x, Operation) and x != stair)
        heights = {x: _height(x)[0] for x in (stair, *others) if x.function == stair.function}
        rates = {x: {*_slopes(height).values()} for x, height in heights.items()}
        alike = (x for x in heights if x != stair and rates[x] == rates[stair])
        return any(not self._open_slope(x, heights[x]) for x in alike)

    def _size(self, name: str) -> float:
        """How many values a column can have within the range that was seen."""
        seen, unit = self.table.seen[name], self.table.columns[name].unit
        if name in self.table.categories:
            return len(seen)
        return (seen[-1] - seen[0]) / unit + 1 if unit else math.inf

    def _open_phase(self, stair: Operation, height: Term, lower: Mask, higher: Mask) -> Term | None:
        table, tests = self.table, []
        if stair.function == "divide":
            place = op("modulo", *stair.operands)
            parts, divisor = table.values(place), int(table.values(stair.operands[1])[0])
            low, high = int(parts[lower].min()), int(parts[higher].max())
            grid = int(
                np.gcd.reduce((parts[lower | higher] - low).astype(np.int64), initial=divisor)
            )
            tests += [op("<", place, Constant(low))] * (low >= grid)
            tests += [op(">", place, Constant(high))] * (high + grid < divisor)
        else:
            parts = table.values(place := op("modulo", height, ONE))
            is_tie = np.minimum(parts, 1 - parts) < TIE
            if (is_tie & lower & higher).sum() >= ENOUGH_RUNS:
                return None
            if not (lower & higher & ~is_tie).any():
                return None
            least, most = parts[lower & ~is_tie].min(), parts[higher & ~is_tie].max()
            tests += [op("<", place, number(roundest(least - TIE, least - TIE / 2)))]
            tests += [op(">", place, number(roundest(most + TIE / 2, most + TIE)))]
        return joined("or", *tests) if tests else None

    def _open_slope(self, stair: Operation, height: Term) -> tuple[Term, Term] | None:
        """The lowest and highest staircases allowed, unless the slopes are far the simplest."""
        table = self.table
        (line,) = operands_of(height, "absolute") or (height,)
        slopes = _slopes(line)
        step = exactly(_height(stair)[1] or 1) * (-1 if stair.function == "math.ceil" else 1)
        # Where a bound hides the staircase, a row objects only to a move of several steps.
        room = np.full((2, len(table)), 2.0 * _MOVES[0])
        for (side, sign), move in product(enumerate((-1, 1)), _MOVES):
            moved = replaced(self.term, {stair: plus(stair, plain(sign * move * step))})
            room[side, self._objectors(moved)] = move - 1
        rows = room.min(axis=0) < _MOVES[0]
        below, above = room[:, rows]
        design = np.column_stack([*(table.values(x)[rows] for x in slopes), np.ones(rows.sum())])
        if line != height:
            is_negative = table.values(line)[rows] < 0
            design[is_negative] *= -1
            below, above = np.where(is_negative, (above, below), (below, above))
        middles = np.floor(table.values(height)[rows] + TIE) + (1 + above - below) / 2
        # In floats, a tie may go either way.
        edge = -_EDGE if stair.function == "divide" else _EDGE
        reach, weights = (1 + above + below) / 2 + edge, [*map(float, slopes.values()), 0]
        if len(middles) <= len(weights):
            return None
        try:
            # A rival differs in one slope. If there is one, all are taken to be open.
            for k, slope in enumerate(slopes.values()):
                rest = middles - design @ weights + design[:, k] * weights[k]
                interval = Polytope(design[:, [k, -1]], rest, reach).interval(0)
                if _has_rival(slope, *interval, self._has_odd_slopes):
                    break
            else:
                return None
            self._has_odd_slopes |= number_bits(slope) > 2 * RIVAL_BITS
            polytope = Polytope(design, middles, reach)
            spread = design[np.argsort(middles)[np.linspace(0, len(middles) - 1, 7).astype(int)]]
            aims = np.vstack([spread, np.eye(len(weights))[:-1]])
            corners = [polytope.corner(sign * aim) for aim in aims for sign in (1, -1)]
        except Conflict:
            return None
        rounding = "math.floor" if line == height else "int"
        low, high = (scaled(step, op(rounding, x)) for x in extreme_sums([*slopes, ONE], corners))
        return low, high

    def _spelt_otherwise(self, stair: Operation) -> Iterator[Term]:
        """The same sum in floats, if that fits the log too and rounds some tie the other way."""
        table, rivals = self.table, []
        if stair.function == "divide":
            total = sum_of(unrounded(stair))
            whole, phase = divmod(total.pop(ONE, Fraction(0)), 1)
            step = 1 / exactly(table.values(stair.operands[1])[0].item())
            usual = {0: "math.floor", step * (1 // (2 * step)): "round", 1 - step: "math.ceil"}
            # A tie goes to the even side, so it matters whether a whole number is added first.
            for inner in dict.fromkeys((0, whole)) if phase in usual else ():
                sums = list(spellings({**total, ONE: Fraction(inner)}))
                sums = [x for x in sums if len(total) == 1 or operands_of(x, "true_divide")]
                rivals += [plus(op(usual[phase], x), whole - inner) for x in sums]
        else:
            sums = list(spellings({ONE: Fraction(0), **sum_of(stair.operands[0])}))
            rivals = [op(stair.function, x, *stair.operands[1:]) for x in sums]
        own = table.values(stair, table.made_up)
        known = np.zeros(len(own), bool)
        for rival in dict.fromkeys(rivals):
            if not self._objectors(replaced(self.term, {stair: rival})).any():
                differ = table.values(rival, table.made_up) != own
                if (differ & ~known).any():
                    known |= differ
                    yield rival


def at_usual_phases(stair: Term) -> Iterator[Term]:
    """A division with an odd phase, as the nearest that round down, to the nearest and up."""
    match stair:
        case Operation("divide", (dividend, Constant(int() as divisor))):
            total = sum_of(dividend)
            phase, usual = total.get(ONE, 0), usual_phases(divisor)
            for part in usual if phase % divisor not in usual else ():
                moved = op("divide", written({**total, ONE: Fraction(part)}), Constant(divisor))
                yield plus(moved, round((phase - part) / divisor))
            if phase % divisor not in usual:
                # Ties that go to the even side may look like a phase just beside a half.
                quotient = op(
                    "true_divide", written({**total, ONE: Fraction(0)}), Constant(divisor)
                )
                yield plus(op("round", quotient), phase // divisor)


def _height(stair: Operation) -> tuple[Term, float | None]:
    """The sum whose floor tells the staircase's step, and how much a step adds, if known."""
    inner, *more = stair.operands
    match stair.function, more:
        case "divide", [Constant() as divisor]:
            return op("true_divide", inner, divisor), 1
        case "round", _:
            scale = Fraction(10 ** (more[0].value if more else 0))  # type: ignore[union-attr]
            height = combined((scale, sum_of(inner)), (1, {ONE: Fraction(1, 2)}))
            return written(height), plain(1 / scale)
        case "math.ceil", _:
            return scaled(Fraction(-1), inner), 1
        case "int", _:
            return op("absolute", inner), 1
        case "math.floor", _:
            return inner, 1
    return inner, None


def _slopes(line: Term) -> dict[Term, Fraction]:
    """Equal slopes are one slope, of a sum."""
    sums: dict[Fraction, dict[Term, Fraction]] = {}
    for part, weight in sum_of(line).items():
        if part != ONE:
            sums.setdefault(abs(weight), {})[part] = weight / abs(weight)
    return {written(parts): slope for slope, parts in sums.items()}


def _has_rival(slope: Fraction, low: float, high: float, among_odd: bool) -> bool:
    """Whether a slope could be another that costs little more, or is round only by luck.

    A half, a third and so on to a tenth could not, unless the formula's other slopes are odd.
    """
    if among_odd or (abs(slope.numerator) == 1 and slope.denominator <= 10):
        return among_odd
    gap, bits = abs(float(slope)) * 1e-12, number_bits(slope)
    sides = [(x, y) for x, y in ((low, slope - gap), (slope + gap, high)) if x < y]
    is_luck = (high - low) * 2**bits > abs(slope) / 4
    return is_luck or any(number_bits(simplest(*x)) < bits + RIVAL_BITS for x in sides)
