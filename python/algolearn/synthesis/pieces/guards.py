"""Finds the inputs on which the formulas that a log allows differ.

Each part of the formula is changed in turn, and the rows that object say how far it can move: a
threshold as far as the nearest rows on its two sides, and a staircase's steps until one crosses a
row. A test may also have a rival that no row tells from it, and a branch may never have met some
category. A guard holds on no logged row, so it refuses about one input in as many as were logged.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, product
from textwrap import shorten

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.rows import Mask
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.pieces.bands import Conflict, Polytope, separators
from algolearn.synthesis.pieces.conditions import threshold_test
from algolearn.synthesis.pieces.constants import (
    exactly,
    number_bits,
    plain,
    roundest,
    simplest,
)
from algolearn.synthesis.pieces.measures import Measures
from algolearn.synthesis.pieces.snapping import spellings
from algolearn.synthesis.pieces.sums import combined, number, scaled, sum_of, unrounded, written
from algolearn.synthesis.pieces.table import FUZZ, TIE, Column, Floats, Table, decimals_of
from algolearn.synthesis.terms.building import (
    ONE,
    ORDERS,
    ZERO,
    joined,
    negated,
    op,
    operands_of,
    plus,
    replaced,
    rewritten,
)

# A rival that costs this many bits more is over a hundred times less likely, and is let go.
_RIVAL_BITS = 7.0
_MOST_POINTS = 2000
_LONGEST_QUOTE = 60
_NEAR_ZERO = 0.01
_EDGE = 1e-7
_MOVES = (32, 8, 3, 2, 1)
_TRUE, _FALSE = Constant(True), Constant(False)
_EQUALITIES = ("==", "!=", "is_member", "is_no_member")
_ROUNDINGS = ("math.floor", "math.ceil", "round", "int")


@dataclass(frozen=True)
class Guard:
    """Where `test` holds, the log leaves the answer open."""

    test: Term
    reason: str


@dataclass(frozen=True)
class _Site:
    """A part of the formula, the way down to it, and the tests that hold when it is reached."""

    term: Term
    path: tuple[int, ...] = ()
    context: tuple[Term, ...] = ()


@dataclass(frozen=True, eq=False)
class _Margin:
    """`sign * measure` is up to `last` on the rows `inside`, and from `beyond` on the others."""

    measure: Term
    sign: int
    last: float
    beyond: float
    inside: Mask
    outside: Mask
    # Whether the two sides meet within it, and whether they may differ there.
    is_knot: bool = False
    is_open: bool = True

    @property
    def ends(self) -> list[Constant]:
        return [
            number(exactly(x + 0.0))
            for x in sorted(self.sign * x for x in (self.last, self.beyond))
        ]

    def lenient(self, test: Term) -> dict[Term, Term]:
        """The test and its opposite, each made to hold throughout the margin."""
        if not self.is_open or self.last >= self.beyond:
            return {}
        low, high = self.ends
        ways = (op("<", self.measure, high), op(">", self.measure, low))[:: self.sign]
        return {test: ways[0], _not(test): ways[1]}


def _sites(site: _Site) -> Iterator[_Site]:
    yield site
    if isinstance(site.term, Operation):
        function, operands = site.term.function, site.term.operands
        for k, operand in enumerate(operands):
            others = operands[:k] + operands[k + 1 :]
            tests: Sequence[Term] = ()
            if function == "choose" and k:
                tests = [operands[0] if k == 1 else _not(operands[0])]
            elif function in ("and", "or"):
                tests = others if function == "and" else [_not(x) for x in others]
            parts = (x for test in tests for x in operands_of(test, "and") or (test,))
            yield from _sites(_Site(operand, (*site.path, k), (*site.context, *parts)))


def _not(test: Term) -> Term:
    return negated(test, total_order=True)


def _operand(term: Term, position: int) -> Term:
    assert isinstance(term, Operation)
    return term.operands[position]


def _with(term: Term, path: Sequence[int], part: Term) -> Term:
    if not path:
        return part
    assert isinstance(term, Operation)
    operands = list(term.operands)
    operands[path[0]] = _with(operands[path[0]], path[1:], part)
    return op(term.function, *operands)


def _decided(term: Term) -> Term:
    """Without the branches that a constant test rules out."""
    match term:
        case Operation("choose", (Constant(value), then, otherwise)):
            return then if value else otherwise
        case Operation("and" | "or" as function, parts):
            decisive = Constant(function == "or")
            kept = [x for x in parts if not isinstance(x, Constant)]
            return decisive if decisive in parts else joined(function, *kept or parts[:1])
    return term


def thin_tests(table: Table, term: Term) -> int:
    """How many of the formula's comparisons matter, one way or the other, to too few runs."""
    tests = (x for x in _sites(_Site(term)) if operands_of(x.term, *ORDERS, *_EQUALITIES))
    ways = ([~table.fits(_with(term, x.path, y)) for y in (_TRUE, _FALSE)] for x in tests)
    return sum(any(0 < table.support(x) < LEAST_SUPPORT for x in own) for own in ways)


def step_guards(columns: Sequence[Column], target: Column, term: Term) -> list[Guard]:
    """For the staircases of a term that was found by other means, over the columns' positions."""
    table = Table(columns, target, None)
    found = Guards(table, term, Measures(table, (), thorough=False)).at_steps()
    return [Guard(table.written(x.test), x.reason) for x in found]


class Guards:
    def __init__(self, table: Table, term: Term, measures: Measures) -> None:
        self.table, self.term, self._measures = table, term, measures
        self._has_odd_slopes = False
        self._lenient: dict[Term, Term] = {}

    def settled(self) -> list[Guard]:
        """All guards. It also moves each threshold and phase of `term` to its likeliest value."""
        margins = {x.path: y for x in list(self._sites()) if (y := self._settle(x))}
        # Branches that may share a threshold most likely do.
        free = {
            x.path: x.term
            for x in self._sites()
            if x.path in margins and not margins[x.path].is_knot
        }
        shared = Counter(free.values())
        for path, test in free.items():
            commoner = (x for x, count in shared.most_common() if count > shared[test])
            alike = (x for x in commoner if _operand(x, 0) == _operand(test, 0))
            self._move(_with(self.term, path, x) for x in alike)
        for stair in dict.fromkeys(x for x in subterms(self.term) if operands_of(x, "divide")):
            self._move(replaced(self.term, {stair: x}) for x in _at_usual_phases(stair))
        tests = [(site, margins[site.path]) for site in self._sites() if site.path in margins]
        for site, margin in tests:
            self._lenient |= margin.lenient(site.term)
        found = [*self._categories(), *self._poles()]
        found += (x for site, margin in tests for x in self._at_threshold(site, margin))
        found += [*self._overlaps(), *self.at_steps()]
        return list({x.test: x for x in found}.values())

    def _move(self, terms: Iterable[Term]) -> None:
        self.term = next((x for x in terms if not self._objectors(x).any()), self.term)

    def at_steps(self) -> Iterator[Guard]:
        staircases: dict[Term, list[_Site]] = {}
        for site in self._sites():
            if operands_of(site.term, "divide", *_ROUNDINGS):
                staircases.setdefault(site.term, []).append(site)
        # The longest go first, since they show whether this formula's slopes are round at all.
        for stair in sorted(staircases, key=self.table.bits, reverse=True):
            yield from self._steps(staircases[stair])

    def _sites(self) -> Iterator[_Site]:
        return _sites(_Site(self.term))

    def _named(self, term: Term) -> str:
        return f"`{shorten(str(self.table.written(term)), _LONGEST_QUOTE, placeholder=' ...')}`"

    def _objectors(self, term: Term) -> Mask:
        return ~self.table.fits(term)

    def _guard(
        self, site: _Site, test: Term, reason: str, ways: tuple[Term, Term] | None = None
    ) -> Guard:
        """With as little of its context as keeps it off the logged rows.

        Some of those may pass the test and come out the same both `ways`. The guard then asks that
        too, of the smallest part of the formula that will do.
        """
        table = self.table
        masks = {x: table.holds(x) for x in site.context}
        own = table.holds(test)
        # A branch may also keep a term from the inputs on which it has no value.
        sides = (y for x in subterms(test) for y in operands_of(x, *ORDERS, "!="))
        for side in sides:
            own |= ~np.isfinite(table.values(side))
        differs: list[Term] = []
        if ways and (hits := np.logical_and.reduce([own, *masks.values()])).any():
            outers = accumulate(site.path, _operand, initial=self.term)
            parts = ([_with(x, site.path[k:], y) for y in ways] for k, x in enumerate(outers))
            tests = [self._differ(*(rewritten(x, _decided) for x in pair)) for pair in parts]
            differ = min(reversed(tests), key=lambda x: (table.holds(x) & hits).sum())
            if not table.holds(differ)[hits].all():
                differs, own = [differ], own & table.holds(differ)
        # An input may lie in two margins at once.
        masks = {y: table.holds(y) for x in masks for y in [replaced(x, self._lenient)]}
        least = np.logical_and.reduce([own, *masks.values()]).sum()
        # Tests of categories stay, since each may keep the guard off many inputs.
        for part in [x for x in masks if set(variables(x)) & set(table.numbers)]:
            others = (mask for x, mask in masks.items() if x != part)
            if np.logical_and.reduce([own, *others]).sum() == least:
                del masks[part]
        return Guard(joined("and", *masks, test, *differs), reason)

    def _differ(self, left: Term, right: Term) -> Term:
        if not (self.table.target.rounded and self.table.is_number.all()):
            return op("!=", left, right)
        gap = op("absolute", op("subtract", left, right))
        return op(">", gap, Constant(min(self.table.target.unit, 0.5)))

    def _settle(self, site: _Site) -> _Margin | None:
        """If the part is a threshold, moves it to the likeliest value in its margin."""
        match site.term:
            case Operation(relation, (measure, Constant())) if relation in ORDERS:
                sign = 1 if "<" in relation else -1
            case _:
                return None
        ways = [_with(self.term, site.path, x) for x in (_TRUE, _FALSE)]
        outside, inside = map(self._objectors, ways)
        if not inside.any() or not outside.any():
            return None
        values = sign * self.table.values(measure)
        last, beyond = float(values[inside].max()), float(values[outside].min())
        margin = _Margin(measure, sign, last, beyond, inside, outside)
        if last >= beyond:
            return margin
        knot, is_sure = self._knot(measure, sign, ways, inside, last, beyond)
        test = threshold_test(measure, sign, last, beyond)
        if knot is not None:
            relation = ("<" if sign > 0 else ">") + "=" * (knot < beyond)
            test = op(relation, measure, number(sign * knot))
        self.term = _with(self.term, site.path, test)
        decimals = decimals_of(values)
        has_room = decimals is None or beyond - last > 1.5 * 10.0**-decimals
        if decimals is not None:
            margin = replace(margin, last=round(last, decimals), beyond=round(beyond, decimals))
        return replace(margin, is_knot=knot is not None, is_open=has_room and not is_sure)

    def _at_threshold(self, site: _Site, margin: _Margin) -> Iterator[Guard]:
        measure, (low, high) = margin.measure, margin.ends
        if margin.last > margin.beyond or (margin.last == margin.beyond and margin.is_open):
            # Rows that were rounded to the threshold went both ways.
            test = op(
                "and",
                op("<", Constant(low.value - TIE), measure),
                op("<", measure, Constant(high.value + TIE)),
            )
            yield self._guard(
                site, test, f"rounding hides the case of {self._named(measure)} at {low}"
            )
            return
        if margin.is_open:
            test = op("and", op("<", low, measure), op("<", measure, high))
            reason = (
                f"no row decides the case of {self._named(measure)} above {low} and below {high}"
            )
            yield self._guard(site, test, reason, (_TRUE, _FALSE))
        yield from self._ties(site, site.term)
        yield from self._open_weights(site, measure, margin.inside, margin.outside)
        yield from self._rival_tests(site, site.term, margin.inside, margin.outside)

    def _knot(
        self,
        measure: Term,
        sign: int,
        ways: Sequence[Term],
        inside: Mask,
        last: float,
        beyond: float,
    ) -> tuple[Fraction | None, bool]:
        """Where in a column's margin the two sides meet, and whether that can be no accident."""
        table = self.table
        if not isinstance(measure, Variable) or not table.is_number.all():
            return None, False
        unit = table.columns[measure.name].unit
        # The points are round, since a threshold is.
        step = max(unit, 10.0 ** math.ceil(math.log10((beyond - last) / _MOST_POINTS)))
        points = np.arange(math.ceil(last / step - TIE), beyond / step + TIE) * step
        nearest = np.argsort(np.where(inside, -sign * table.inputs[measure.name], np.inf))[:4]
        inputs = {x: np.repeat(y[nearest], len(points)) for x, y in table.inputs.items()}
        inputs[measure.name] = np.tile(sign * points, len(nearest))
        left, right = (table.values(x, inputs).reshape(len(nearest), -1) for x in ways)
        agree = (np.abs(left - right) <= FUZZ * (1 + np.abs(left))).all(axis=0)
        if not agree.any():
            return None, False
        zone = points[agree]
        # Staircases agree on a stretch, and the lines through them meet within it.
        left, right = (table.values(rewritten(x, unrounded), inputs)[: len(points)] for x in ways)
        meet = agree & (np.abs(left - right) <= FUZZ * (1 + np.abs(left)))
        ends = points[meet] if meet.any() else zone
        knot = roundest(ends[0] - step / 4, ends[-1] + step / 4)
        if not last <= knot <= beyond:
            return None, False
        # A jump too small to see would move where two staircases meet, but not to a round place.
        is_round = number_bits(knot) <= number_bits(roundest(last, beyond))
        has_steps = any(operands_of(x, "divide", *_ROUNDINGS) for x in subterms(self.term))
        is_smooth = not has_steps and len(zone) == 1
        return knot, bool(is_round or is_smooth or (agree[1:-1].all() and step == unit))

    def _open_weights(
        self, site: _Site, score: Term, inside: Mask, outside: Mask
    ) -> Iterator[Guard]:
        weights, rows = sum_of(score), inside | outside
        if len(weights) > 1 and set(map(abs, weights.values())) != {1}:
            columns = np.column_stack([self.table.values(x)[rows] for x in weights])
            if (corners := separators(columns, inside[rows])) is not None:
                low, high = _extremes([*weights, ONE], corners)
                test = op("and", op("<", low, ZERO), op("<", ZERO, high))
                reason = f"the rows allow other weights in {self._named(score)}"
                if self.table.holds(test, self.table.made_up).any():
                    yield self._guard(site, test, reason, (_TRUE, _FALSE))

    def _ties(self, site: _Site, test: Operation | Term) -> Iterator[Guard]:
        """At a tie of reals, the last bit decides, and that depends on how the test is written."""
        table = self.table
        measure, limit = operands_of(test, *ORDERS)
        is_whole = all(table.columns[x].is_whole for x in variables(measure))
        if isinstance(measure, Variable) or (is_whole and decimals_of(table.values(measure)) == 0):
            return
        gaps = np.abs(table.values(gap := op("subtract", measure, limit), table.made_up))
        if ((gaps > 0) & (gaps < TIE)).any():
            gap = op("absolute", gap)
            tie = op("<", gap, Constant(TIE))
            reason = f"too few rows decide the case of {self._named(measure)} at {limit}"
            if (table.holds(tie) & table.holds(gap)).sum() < ENOUGH_RUNS:
                yield self._guard(site, tie, reason)

    def _rival_tests(self, site: _Site, test: Term, inside: Mask, outside: Mask) -> Iterator[Guard]:
        """Another measure, hardly dearer, that parts the same rows."""
        table, measures = self.table, self._measures
        measure = operands_of(test, *ORDERS)[0]
        rivals = list(measures.numbers)
        if not isinstance(measure, Variable):
            rows = np.flatnonzero(inside | outside)
            near = np.abs(table.values(op("subtract", *operands_of(test, *ORDERS))))[rows]
            rows = rows[np.argsort(near)[: _MOST_POINTS // 4]]
            rivals += measures.telling(rows, [(inside[rows], outside[rows])], most=6)
        used = set(variables(self.term))
        # The test's own margin has its guard.
        own, made_up = table.values(measure), table.values(measure, table.made_up)
        low, high = sorted(
            np.sort([own[x].min(), own[x].max()]).tolist() for x in (inside, outside)
        )
        is_sure = (made_up < low[1] - TIE) | (made_up > high[0] + TIE)
        for rival, sign in ((x, s) for x in rivals for s in (1, -1)):
            is_at_hand = all(x in used or not table.columns[x].bits for x in variables(rival.term))
            if rival.term == measure or not is_at_hand:
                continue
            last, beyond = (sign * rival.values[inside]).max(), (sign * rival.values[outside]).min()
            if last >= beyond:
                continue
            other = threshold_test(rival.term, sign, float(last), float(beyond))
            if table.bits(other) < table.bits(test) + _RIVAL_BITS:
                surely = threshold_test(rival.term, sign, float(last), math.nextafter(last, beyond))
                maybe = threshold_test(
                    rival.term, sign, math.nextafter(beyond, last), float(beyond)
                )
                differ = op("or", op("and", test, _not(surely)), op("and", _not(test), maybe))
                reached = table.holds(joined("and", *site.context, differ), table.made_up)
                if (reached & is_sure).any():
                    reason = f"no row tells {self._named(test)} from {self._named(other)}"
                    yield self._guard(site, differ, reason, (_TRUE, _FALSE))

    def _categories(self) -> Iterator[Guard]:
        table = self.table
        uses: list[tuple[_Site, str]] = []
        counts: dict[str, float] = defaultdict(float)
        for site in self._sites():
            match site.term:
                case Operation("load_cell", (Operation("make_dict"), Variable(name))):
                    counts[name] += 2
                case Operation(f, (Variable(name), other)) if f in _EQUALITIES and not variables(
                    other
                ):
                    counts[name] += 1 + isinstance(other, Operation)
                case Operation(f, (Variable(name), Constant())) if f in ORDERS:
                    # Thresholds between most of a column's few values are a table of them.
                    counts[name] += 4 / len(table.seen[name]) * (len(table.seen[name]) > 3)
                    continue
                case _:
                    continue
            uses.append((site, name))
        for name, count in counts.items():
            seen = table.seen[name]
            is_count = name in table.numbers and (np.diff(seen) == 1).all()
            is_tested = any(x == name for _, x in uses)
            if count >= 2 or (is_tested and not is_count):
                reason = f"no row has this value of {self._named(Variable(name))}"
                yield Guard(self._is_none_of(name, seen), reason)
        for site, name in uses:
            reached = joined("and", _TRUE, *site.context)
            test = self._is_none_of(name, np.unique(table.inputs[name][table.holds(reached)]))
            if table.holds(op("and", reached, test), table.made_up).any():
                reason = f"no row has this value of {self._named(Variable(name))} in such a case"
                yield self._guard(site, test, reason)

    def _poles(self) -> Iterator[Guard]:
        """A divisor that came near 0 may reach it, and the log does not show what happens then."""
        for site in self._sites():
            if (
                operands := operands_of(site.term, "true_divide", "math.log", "math.log10")
            ) and variables(x := operands[-1]):
                values = self.table.values(x)[self.table.holds(joined("and", _TRUE, *site.context))]
                if len(values) and 0 < values.min() < values.max() * _NEAR_ZERO:
                    yield self._guard(
                        site, op("<=", x, ZERO), f"no row has {self._named(x)} at 0 or below"
                    )

    def _is_none_of(self, name: str, values: Floats) -> Term:
        labels = (self.table.constant(x, self.table.columns[name]) for x in values.tolist())
        return op("is_no_member", Variable(name), op("make_tuple", *labels))

    def _overlaps(self) -> Iterator[Guard]:
        """Two cases that never met in the log may stand in either order, or add up."""
        for site in self._sites():
            pairs: list[tuple[Term, Term]] = []
            if operands := operands_of(site.term, "choose"):
                later = [y for x in subterms(operands[2]) if (y := operands_of(x, "choose"))]
                lasts = (_not(x[0]) for x in later if not operands_of(x[2], "choose"))
                pairs = [(operands[0], x) for x in (*(y[0] for y in later), *lasts)]
                pairs = [(x, y) for x, y in pairs if set(variables(x)) != set(variables(y))]
            elif operands := operands_of(site.term, "minimum", "maximum"):
                binds = op("!=", site.term, operands[0])
                inner = (x for x in _sites(_Site(operands[0])) if operands_of(x.term, "choose"))
                tests = ((x.context, operands_of(x.term, "choose")[0]) for x in inner)
                pairs = [(joined("and", *c, y), binds) for c, x in tests for y in (x, _not(x))]
            for first, second in pairs:
                both = joined("and", *site.context, first, second)
                if (
                    not self.table.holds(both).any()
                    and self.table.holds(both, self.table.made_up).any()
                ):
                    reason = f"no row has both {self._named(first)} and {self._named(second)}"
                    yield self._guard(site, joined("and", first, second), reason)

    def _steps(self, sites: Sequence[_Site]) -> Iterator[Guard]:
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
            either = joined("or", *(joined("and", _TRUE, *x.context) for x in sites))
            site = _Site(stair, site.path, (*common, rewritten(either, _decided)))
        ways = (plus(stair, -unit), plus(stair, unit))
        lower, higher = (self._objectors(replaced(self.term, {stair: x})) for x in ways)
        if not lower.any() or not higher.any():
            return
        reason = f"no row shows just where this step of {self._named(stair)} lies"
        pairs: list[tuple[Term, Term]] = [(stair, x) for x in self._spelt_otherwise(stair)]
        cases: list[tuple[Term, tuple[Term, Term]]] = []
        if extremes := self._open_slope(stair, height):
            pairs.append(extremes)
        elif near := self._open_phase(stair, height, lower, higher):
            cases.append((near, ways))
        for test, ways in (*cases, *((op("!=", *x), x) for x in pairs)):
            guard = self._guard(site, test, reason, ways)
            is_large = math.prod(self._size(x) for x in set(variables(test))) > _MOST_POINTS
            is_counted = stair.function == "divide" and is_large
            if is_counted or table.holds(guard.test, table.made_up).any():
                yield guard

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
        # Equal slopes are one slope, of a sum.
        sums: dict[Fraction, dict[Term, Fraction]] = {}
        for part, weight in sum_of(line).items():
            if part != ONE:
                sums.setdefault(abs(weight), {})[part] = weight / abs(weight)
        slopes = {written(parts): slope for slope, parts in sums.items()}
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
            self._has_odd_slopes |= number_bits(slope) > 2 * _RIVAL_BITS
            polytope = Polytope(design, middles, reach)
            spread = design[np.argsort(middles)[np.linspace(0, len(middles) - 1, 7).astype(int)]]
            aims = np.vstack([spread, np.eye(len(weights))[:-1]])
            corners = [polytope.corner(sign * aim) for aim in aims for sign in (1, -1)]
        except Conflict:
            return None
        rounding = "math.floor" if line == height else "int"
        low, high = (scaled(step, op(rounding, x)) for x in _extremes([*slopes, ONE], corners))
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


def _at_usual_phases(stair: Term) -> Iterator[Term]:
    """A division with an odd phase, as the nearest that round down, to the nearest and up."""
    match stair:
        case Operation("divide", (dividend, Constant(int() as divisor))):
            total = sum_of(dividend)
            phase, usual = total.get(ONE, 0), (0, divisor // 2, divisor - 1)
            for part in usual if phase % divisor not in usual else ():
                moved = op("divide", written({**total, ONE: Fraction(part)}), Constant(divisor))
                yield plus(moved, round((phase - part) / divisor))


def _height(stair: Operation) -> tuple[Term, float | None]:
    """The sum whose floor tells the staircase's step, and how much a step adds, if known."""
    inner, *more = stair.operands
    match stair.function, more:
        case "divide", [Constant() as divisor]:
            return op("true_divide", inner, divisor), 1
        case "round", _:
            scale = Fraction(10 ** (more[0].value if more else 0))  # type: ignore[union-attr]
            return written(combined((scale, sum_of(inner)), (1, {ONE: Fraction(1, 2)}))), plain(
                1 / scale
            )
        case "math.ceil", _:
            return scaled(Fraction(-1), inner), 1
        case "int", _:
            return op("absolute", inner), 1
        case "math.floor", _:
            return inner, 1
    return inner, None


def _extremes(terms: Sequence[Term], corners: Iterable[Floats]) -> tuple[Term, Term]:
    """The least and the greatest of the sums of these terms that have the corners for weights."""
    digits = ([exactly(float(f"{x:.14g}")) for x in corner] for corner in corners)
    sums = dict.fromkeys(written(dict(zip(terms, x, strict=True)), as_decimal=True) for x in digits)
    return joined("minimum", *sums), joined("maximum", *sums)


def _has_rival(slope: Fraction, low: float, high: float, among_odd: bool) -> bool:
    """Whether a slope could be another that costs little more, or is round only by luck.

    A half, a third and so on to a tenth could not, unless the formula's other slopes are odd.
    """
    if among_odd or (abs(slope.numerator) == 1 and slope.denominator <= 10):
        return among_odd
    gap, bits = abs(float(slope)) * 1e-12, number_bits(slope)
    sides = [(x, y) for x, y in ((low, slope - gap), (slope + gap, high)) if x < y]
    is_luck = (high - low) * 2**bits > abs(slope) / 4
    return is_luck or any(number_bits(simplest(*x)) < bits + _RIVAL_BITS for x in sides)
