"""Finds the inputs on which the formulas that a log allows differ.

Each part of the formula is changed in turn, and the rows that object say how far it can move: a
threshold, as far as the nearest rows on its two sides. A test may also have a rival that no row
tells from it, and a branch may never have met some category. `steps` has the guards of staircases.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.rows import Mask
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.pieces.bands import separators
from algolearn.synthesis.pieces.conditions import threshold_test
from algolearn.synthesis.pieces.constants import exactly, number_bits, roundest
from algolearn.synthesis.pieces.measures import Measures
from algolearn.synthesis.pieces.sites import (
    MOST_POINTS,
    RIVAL_BITS,
    Guard,
    Guarding,
    Site,
    extreme_sums,
    operand_at,
    opposite,
    sites_in,
    with_part,
)
from algolearn.synthesis.pieces.steps import ROUNDINGS, StepGuards, at_usual_phases
from algolearn.synthesis.pieces.sums import number, sum_of, unrounded
from algolearn.synthesis.pieces.table import FUZZ, TIE, Floats, Table, decimals_of, unit_of
from algolearn.synthesis.terms.building import (
    ONE,
    ORDERS,
    ZERO,
    joined,
    op,
    operands_of,
    replaced,
    rewritten,
)

_NEAR_ZERO = 0.01
_TRUE, _FALSE = Constant(True), Constant(False)
_EQUALITIES = ("==", "!=", "is_member", "is_no_member")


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
        return {test: ways[0], opposite(test): ways[1]}


def thin_parts(table: Table, term: Term) -> int:
    """How many comparisons matter, one way or the other, to too few runs, and how many sums do."""
    sites = list(sites_in(Site(term)))
    tests = (x for x in sites if operands_of(x.term, *ORDERS, *_EQUALITIES))
    ways = [[~table.fits(with_part(term, x.path, y)) for y in (_TRUE, _FALSE)] for x in tests]
    sums = {x.path: x for x in sites if operands_of(x.term, "add", "subtract")}
    ways += (_lone_rows(table, x) for path, x in sums.items() if not path or path[:-1] not in sums)
    return sum(any(0 < table.support(x) < LEAST_SUPPORT for x in own) for own in ways)


def _lone_rows(table: Table, site: Site) -> list[Mask]:
    """Those that alone decide some mix of a sum's weights, which would then fit any value there.

    They are the rows whose leverage is 1. A stray row, such as a spreadsheet's total, can be one.
    """
    summands = np.array([table.values(x) for x in sum_of(site.term)]).reshape(-1, len(table))
    reached = np.isfinite(summands).all(axis=0) & summands.any(axis=0)
    for test in site.context:
        reached &= table.holds(test)
    if not reached.any():
        return []
    own = summands[:, reached] / np.abs(summands[:, reached]).max(axis=0)
    leverage = np.zeros(len(table))
    leverage[reached] = (np.linalg.pinv(own, rcond=FUZZ) * own.T).sum(axis=1)
    return [np.arange(len(table)) == x for x in np.flatnonzero(leverage > 1 - math.sqrt(FUZZ))]


class Guards(Guarding):
    def __init__(self, table: Table, term: Term, measures: Measures) -> None:
        super().__init__(table, term)
        self._measures = measures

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
            alike = (x for x in commoner if operand_at(x, 0) == operand_at(test, 0))
            self._move(with_part(self.term, path, x) for x in alike)
        for stair in dict.fromkeys(x for x in subterms(self.term) if operands_of(x, "divide")):
            self._move(replaced(self.term, {stair: x}) for x in at_usual_phases(stair))
        tests = [(site, margins[site.path]) for site in self._sites() if site.path in margins]
        for site, margin in tests:
            self._lenient |= margin.lenient(site.term)
        found = [*self._categories(), *self._poles()]
        found += (x for site, margin in tests for x in self._at_threshold(site, margin))
        found += [*self._overlaps(), *StepGuards(self.table, self.term, self._lenient).found()]
        return list({x.test: x for x in found}.values())

    def _move(self, terms: Iterable[Term]) -> None:
        self.term = next((x for x in terms if not self._objectors(x).any()), self.term)

    def _settle(self, site: Site) -> _Margin | None:
        """If the part is a threshold, moves it to the likeliest value in its margin."""
        match site.term:
            case Operation(relation, (measure, Constant())) if relation in ORDERS:
                sign = 1 if "<" in relation else -1
            case _:
                return None
        ways = [with_part(self.term, site.path, x) for x in (_TRUE, _FALSE)]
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
        self.term = with_part(self.term, site.path, test)
        decimals = decimals_of(values)
        has_room = decimals is None or beyond - last > 1.5 * unit_of(decimals)
        if decimals is not None:
            margin = replace(margin, last=round(last, decimals), beyond=round(beyond, decimals))
        return replace(margin, is_knot=knot is not None, is_open=has_room and not is_sure)

    def _at_threshold(self, site: Site, margin: _Margin) -> Iterator[Guard]:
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
        step = max(unit, 10.0 ** math.ceil(math.log10((beyond - last) / MOST_POINTS)))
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
        has_steps = any(operands_of(x, "divide", *ROUNDINGS) for x in subterms(self.term))
        is_smooth = not has_steps and len(zone) == 1
        return knot, bool(is_round or is_smooth or (agree[1:-1].all() and step == unit))

    def _open_weights(
        self, site: Site, score: Term, inside: Mask, outside: Mask
    ) -> Iterator[Guard]:
        weights, rows = sum_of(score), inside | outside
        if len(weights) > 1 and set(map(abs, weights.values())) != {1}:
            columns = np.column_stack([self.table.values(x)[rows] for x in weights])
            if (corners := separators(columns, inside[rows])) is not None:
                low, high = extreme_sums([*weights, ONE], corners)
                test = op("and", op("<", low, ZERO), op("<", ZERO, high))
                reason = f"the rows allow other weights in {self._named(score)}"
                if self.table.holds(test, self.table.made_up).any():
                    yield self._guard(site, test, reason, (_TRUE, _FALSE))

    def _ties(self, site: Site, test: Term) -> Iterator[Guard]:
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

    def _rival_tests(self, site: Site, test: Term, inside: Mask, outside: Mask) -> Iterator[Guard]:
        """Another measure, hardly dearer, that parts the same rows."""
        table, measures = self.table, self._measures
        measure = operands_of(test, *ORDERS)[0]
        # What the formula tests elsewhere costs nothing more here.
        tested = {y[0]: None for x in subterms(self.term) if (y := operands_of(x, *ORDERS))}
        rivals = list(dict.fromkeys([*measures.numbers, *map(measures.of, tested)]))
        if not isinstance(measure, Variable):
            rows = np.flatnonzero(inside | outside)
            near = np.abs(table.values(op("subtract", *operands_of(test, *ORDERS))))[rows]
            rows = rows[np.argsort(near)[: MOST_POINTS // 4]]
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
            if not last < beyond:
                continue
            other = threshold_test(rival.term, sign, float(last), float(beyond))
            if rival.term in tested or table.bits(other) < table.bits(test) + RIVAL_BITS:
                surely = threshold_test(rival.term, sign, float(last), math.nextafter(last, beyond))
                maybe = threshold_test(
                    rival.term, sign, math.nextafter(beyond, last), float(beyond)
                )
                differ = op(
                    "or", op("and", test, opposite(surely)), op("and", opposite(test), maybe)
                )
                reached = table.holds(joined("and", *site.context, differ), table.made_up)
                if (reached & is_sure).any():
                    reason = f"no row tells {self._named(test)} from {self._named(other)}"
                    yield self._guard(site, differ, reason, (_TRUE, _FALSE))

    def _categories(self) -> Iterator[Guard]:
        table = self.table
        uses: list[tuple[Site, str]] = []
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
        labels = self.table.constants(name, values)
        return op("is_no_member", Variable(name), op("make_tuple", *labels))

    def _overlaps(self) -> Iterator[Guard]:
        """Two cases that never met in the log may stand in either order, or add up."""
        for site in self._sites():
            pairs: list[tuple[Term, Term]] = []
            if operands := operands_of(site.term, "choose"):
                later = [y for x in subterms(operands[2]) if (y := operands_of(x, "choose"))]
                lasts = (opposite(x[0]) for x in later if not operands_of(x[2], "choose"))
                pairs = [(operands[0], x) for x in (*(y[0] for y in later), *lasts)]
                pairs = [(x, y) for x, y in pairs if set(variables(x)) != set(variables(y))]
            elif operands := operands_of(site.term, "minimum", "maximum"):
                binds = op("!=", site.term, operands[0])
                inner = (x for x in sites_in(Site(operands[0])) if operands_of(x.term, "choose"))
                tests = ((x.context, operands_of(x.term, "choose")[0]) for x in inner)
                pairs = [(joined("and", *c, y), binds) for c, x in tests for y in (x, opposite(x))]
            for first, second in pairs:
                both = joined("and", *site.context, first, second)
                if (
                    not self.table.holds(both).any()
                    and self.table.holds(both, self.table.made_up).any()
                ):
                    reason = f"no row has both {self._named(first)} and {self._named(second)}"
                    yield self._guard(site, joined("and", first, second), reason)
