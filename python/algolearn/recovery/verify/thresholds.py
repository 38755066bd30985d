"""Finds how far the boundary of each comparison could move without a run objecting.

A log shows a threshold only from both sides: 730 went one way, and 742 the other. What lies between
is the comparison's margin. The same holds of `x > y`, which may be `x > y + 3`, and of `x == 950`,
which may be `x >= 900`. A part is open where its value depends on a comparison within its margin.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations, product
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.fit.plain_terms import as_floats
from algolearn.recovery.verify.findings import Margin, OpenThreshold, OtherThresholds
from algolearn.recovery.verify.parts import Part
from algolearn.recovery.verify.trial import HARMLESS_RUNS, Trial
from algolearn.rows import Mask
from algolearn.synthesis.costs import FEW_RUNS
from algolearn.synthesis.terms.building import (
    MIRRORED,
    ORDERS,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    replaced,
    rewritten,
    variants,
)
from algolearn.synthesis.terms.evidence import fitting_rows
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.pricing import constant_cost

# `x > y` is taken to have no offset if the log bounds one by this share of the spread of x - y.
_NO_OFFSET = 1e-3
# Nor has it one that is less than this, among reals that lie on no grid.
_LEAST_OFFSET = 0.01
# A variable hardly moves a threshold if its values span less than this share of the margin.
_NEGLIGIBLE = 0.1
# Reals with more decimals than this lie on no grid.
_MOST_DECIMALS = 6
# Arithmetic on a margin beyond this would overflow.
_LARGEST = 1e300


@dataclass(frozen=True)
class _Comparison:
    """`quantity relation bound`. The rivals' boundaries lie strictly between `low` and `high`."""

    quantity: Term
    relation: str
    bound: float
    low: float | None = None
    high: float | None = None

    def _is(self, relation: str, value: float) -> Term:
        return op(relation, self.quantity, Constant(value))

    def margins(self) -> list[Margin]:
        low, high = (self.bound if x is None else x for x in (self.low, self.high))
        spans = (
            [(low, high)] if self.relation in ORDERS else [(low, self.bound), (self.bound, high)]
        )
        return [Margin(self.quantity, *span) for span in spans if span[0] < span[1]]

    def may_be(self, truth: bool) -> Term:
        """Where it comes out so for some rival."""
        own = self._is(self.relation, self.bound)
        own = own if truth else negated(own, total_order=True)
        assert isinstance(own, Operation)
        if own.function == "==":
            sides = (self._beyond(">", self.low, ">="), self._beyond("<", self.high, "<="))
            return joined("and", *filter(None, sides)) if any(sides) else Constant(True)
        if own.function == "!=":
            return own
        relation, end = (">", self.low) if ">" in own.function else ("<", self.high)
        return self._beyond(relation, end, own.function) or Constant(True)

    def _beyond(self, relation: str, end: float | None, own: str) -> Term | None:
        if end is None:
            return self._is(own, self.bound)
        return self._is(relation, end) if math.isfinite(end) else None


@dataclass(frozen=True)
class _Alternatives:
    """Thresholds of which any may be meant, each as the widest and the narrowest that fits."""

    tests: Sequence[tuple[Term, Term]]

    def may_be(self, truth: bool) -> Term:
        sides = (x if truth else negated(y, total_order=True) for x, y in self.tests)
        return joined("or", *sides)


_Doubts = Mapping[Term, _Comparison | _Alternatives]


class Boundaries:
    """Of the comparisons in one part."""

    def __init__(self, trial: Trial, part: Part) -> None:
        self._trial, self._part, self._rows = trial, part, trial.rows[part]
        self._term = rewritten(part.term, _distributed)
        # The two arms of a branch may happen to cross within its margin, if that is wide.
        if trial.inferred or self._rows.examples.support(slice(None)) < FEW_RUNS:
            self._term = rewritten(self._term, _as_a_choice)
        own = {x: found for x in subterms(self._term) if (found := _comparison(x))}
        self._values = {x: _values(self._rows.examples, self._term, own[x].quantity) for x in own}
        self._widest: dict[Term, _Comparison] = {}
        self._margins: dict[Term, _Comparison] = {}
        # One margin widens another, since a row within it says nothing of the other comparison.
        while True:
            earlier = dict(self._margins)
            for atom, comparison in own.items():
                self._widest[atom] = widest = self._widened(atom, comparison)
                if _is_open(widest, self._values[atom]):
                    self._margins[atom] = widest
            if self._margins == earlier or len(own) == 1:
                break

    def open_threshold(self) -> OpenThreshold | None:
        if not self._margins:
            return None
        shown = [margin for x in self._margins.values() for margin in x.margins()]
        test = _open(self._term, self._margins, self._part.is_test)
        inside = self._rows.examples.take(self._rows.examples.truths(test)[0])
        if all(_is_well_tried(x, inside) for x in shown):
            return None
        share = len(np.unique(inside.runs)) / len(self._trial.copies)
        return OpenThreshold(self._part, shown, test, share)

    def at_ties(self) -> Iterator[Term]:
        """The rivals that differ only where two terms are equal, if no run decides that."""
        for atom, widest in self._widest.items():
            values = self._values[atom]
            is_plain = widest.relation in ORDERS and not widest.bound and atom not in self._margins
            if is_plain and 0 not in (widest.low, widest.high) and values and _grid(values):
                assert isinstance(atom, Operation)
                relation = atom.function[0] + ("" if "=" in atom.function else "=")
                yield replaced(self._term, {atom: op(relation, *atom.operands)})

    @property
    def comparisons(self) -> list[Term]:
        """Or for a test with none, the whole."""
        atoms = [x for x in dict.fromkeys(subterms(self._term)) if operands_of(x, *MIRRORED)]
        return atoms or [self._term] * self._part.is_test

    def outcomes(self, atom: Term) -> Iterator[Term]:
        """Tests for a comparison coming out either way: for any rival, and then as it is."""
        for truth in (True, False):
            if atom in self._margins:
                yield self._margins[atom].may_be(truth)
            yield atom if truth else negated(atom, total_order=True)

    @cached_property
    def _loose(self) -> dict[Term, tuple[Examples, Mask]]:
        """The orders that have a margin or seldom go one way, on the rows that they decide."""
        loose = {}
        for atom, own in self._widest.items():
            if own.relation in ORDERS and self._rows.examples.offers(atom):
                flipped = replaced(self._term, {atom: op("not", atom)})
                telling = self._rows.examples.take(~fitting_rows(self._rows, flipped))
                holds = telling.truths(atom)[0]
                rarer = min(telling.support(holds), telling.support(~holds))
                if rarer and (atom in self._margins or rarer < FEW_RUNS):
                    loose[atom] = telling, holds
        return loose

    def on_other_quantities(self) -> Iterator[OtherThresholds]:
        """The other variables, sums and differences that a loose threshold may be on."""
        for atom, (telling, holds) in self._loose.items():
            own, found = self._widest[atom], {}
            columns = [telling.values(own.quantity)]
            for quantity in _other_quantities(own, telling):
                values = telling.values(quantity)
                if not all(map(_is_number, [*values, *columns[0]])):
                    continue
                tests = _separating(quantity, values, holds)
                # One that rises or falls with another has the same margin, in other words.
                if not tests or any(_keep_step(x, values) for x in columns):
                    continue
                test = _open(
                    self._term, {atom: _Alternatives([(atom, atom), tests])}, self._part.is_test
                )
                made_up = self._trial.similar
                if not made_up.can_tell(self._part, test):
                    continue
                if atom in self._margins or len(made_up.newly(self._part, test, [])):
                    columns.append(values)
                    found[quantity] = tests
            if found:
                doubts = {atom: _Alternatives([(atom, atom), *found.values()])}
                yield OtherThresholds(
                    self._part, list(found), _open(self._term, doubts, self._part.is_test)
                )

    def simpler(self) -> Iterator[Term]:
        """With no states, rivals that leave a summand out, though they part the rows otherwise.

        A branch whose statements changed nothing on a row may have been taken there or not.
        """
        for atom, (telling, holds) in self._loose.items() if self._trial.inferred else ():
            for quantity in variants(self._widest[atom].quantity, _without_a_summand):
                if all(map(_is_number, values := telling.values(quantity))):
                    inside, outside = at_rows(values, holds), at_rows(values, ~holds)
                    ends = {
                        ">": max(outside),
                        ">=": min(inside),
                        "<": min(outside),
                        "<=": max(inside),
                    }
                    for relation, end in ends.items():
                        yield replaced(self._term, {atom: op(relation, quantity, Constant(end))})

    def corners(self) -> Iterator[Term]:
        """For a threshold on `x + y` that is seldom met, rivals with one on x and one on y."""
        for atom, (telling, holds) in self._loose.items():
            sides = operands_of(self._widest[atom].quantity, "add", "subtract")
            rare = holds != (usual := 2 * holds.sum() > len(holds))
            if not sides or telling.support(rare) >= FEW_RUNS:
                continue
            columns = {x: as_floats(telling.values(x)) for x in sides}
            for (first, second), relation in product(permutations(sides), ("<=", ">=")):
                edge = (max if relation == "<=" else min)(at_rows(telling.values(first), rare))
                within = columns[first] <= edge if relation == "<=" else columns[first] >= edge
                if np.isnan(columns[first] + columns[second]).any() or not (within & ~rare).any():
                    continue
                for test in (
                    _separating(second, telling.take(within).values(second), rare[within]) or ()
                ):
                    corner = joined("and", op(relation, first, Constant(edge)), test)
                    yield replaced(
                        self._term, {atom: negated(corner, total_order=True) if usual else corner}
                    )

    def _widened(self, atom: Term, own: _Comparison) -> _Comparison:
        """With the nearest value on each side that some run would not have on the other."""
        values, usable = self._values[atom], np.ones(len(self._rows.wanted), bool)
        for other in (x for key, x in self._margins.items() if key != atom):
            usable &= ~self._rows.examples.truths(_both(other.may_be(True), other.may_be(False)))[0]
        among = np.flatnonzero(usable)
        is_order = own.relation in ORDERS
        tie_is_below = own.relation in (">", "<=")
        below = [x for x in values if x < own.bound or (x == own.bound and tie_is_below)][::-1]
        above = [x for x in values[len(below) :] if is_order or x != own.bound]

        def objects(relation: str, value: float) -> bool:
            """To the boundary that takes this value over to the other side."""
            test: Term = op(relation, own.quantity, Constant(value))
            if not is_order:
                test = joined(
                    "and", test, op(MIRRORED[relation], own.quantity, Constant(own.bound))
                )
            if (own.relation == "!=") if not is_order else own.relation[0] != relation[0]:
                test = negated(test, total_order=True)
            rival = replaced(self._term, {atom: test})
            return bool(self._trial.objectors(self._part, rival, among=among))

        low, high = _first(below, partial(objects, ">=")), _first(above, partial(objects, "<="))
        # An infinity, as a sentinel is, says nothing of where among the numbers the boundary lies.
        seen = self._rows.examples.values(own.quantity) if is_order and values else []
        is_masked = atom in self._widest and not usable.all()
        if low is None and (is_masked if below else -math.inf in seen):
            low = -math.inf
        if high is None and (is_masked if above else math.inf in seen):
            high = math.inf
        if not is_order and values:
            # A number that is singled out at the end of all those seen may be a threshold.
            if not operands_of(own.quantity, "modulo"):
                low, high = low if below else -math.inf, high if above else math.inf
            step = 1.5 * _grid(values)
            low, high = (x if x is None or abs(x - own.bound) > step else None for x in (low, high))
        return replace(own, low=low, high=high)


def _is_well_tried(margin: Margin, inside: Examples) -> bool:
    """Whether many runs had each integer of a margin, so that both ways must come to the same."""
    pairs = set(zip(inside.values(margin.quantity), inside.runs.tolist(), strict=True))
    runs = Counter(x for x, _ in pairs if type(x) is int and margin.low < x < margin.high)
    return sum(x >= HARMLESS_RUNS for x in runs.values()) == margin.high - margin.low - 1 > 0


def _distributed(term: Term) -> Term:
    """`min(x, y) > 5` is `x > 5 and y > 5`, whose two thresholds need not be the same."""
    match term:
        case Operation(relation, (Constant() as bound, Operation() as side)) if relation in ORDERS:
            turned = op(MIRRORED[relation], side, bound)
            return term if (other := _distributed(turned)) == turned else other
        case Operation(relation, (Operation(function, parts), Constant() as bound)) if (
            relation in ORDERS
        ):
            if function == "absolute":
                function, parts = "maximum", (*parts, op("negate", *parts))
            if function in ("minimum", "maximum"):
                joint = "and" if (function == "minimum") == (">" in relation) else "or"
                return joined(joint, *(_distributed(op(relation, x, bound)) for x in parts))
    return term


def _as_a_choice(term: Term) -> Term:
    if len(parts := operands_of(term, "minimum", "maximum")) != 2:
        return term
    return op("choose", op("<" if operands_of(term, "minimum") else ">", *parts), *parts)


def _other_quantities(own: _Comparison, examples: Examples) -> Iterator[Term]:
    columns = {Variable(x): as_floats(examples.column(x)) for x in examples.costs}
    spans = {x: np.ptp(column) for x, column in columns.items() if np.isfinite(column).all()}
    yield from (*spans, *variants(own.quantity, _without_a_summand))
    if sides := operands_of(own.quantity, "add", "subtract"):
        yield from sides
        for side, other in product(sides, spans):
            if side in spans and other not in sides:
                yield replaced(own.quantity, {side: other})
    elif own.quantity in spans:
        least = _NEGLIGIBLE * sum(x.high - x.low for x in own.margins())
        others = (x for x, span in spans.items() if span > least and x != own.quantity)
        yield from (op(x, own.quantity, y) for y in others for x in ("add", "subtract"))


def _without_a_summand(term: Term) -> Iterator[Term]:
    yield from operands_of(term, "add") or operands_of(term, "subtract")[:1]


def _keep_step(one: Sequence[Any], other: Sequence[Any]) -> bool:
    ordered = [y for _, y in sorted(zip(one, other, strict=True))]
    return sorted(ordered) in (ordered, ordered[::-1])


def _separating(quantity: Term, values: Sequence[Any], holds: Mask) -> tuple[Term, Term] | None:
    """The widest and the narrowest threshold that hold on just these rows, if any does."""
    inside, outside = at_rows(values, holds), at_rows(values, ~holds)
    if max(outside) < min(inside):
        return op(">", quantity, Constant(max(outside))), op(">=", quantity, Constant(min(inside)))
    if max(inside) < min(outside):
        return op("<", quantity, Constant(min(outside))), op("<=", quantity, Constant(max(inside)))
    return None


def _comparison(atom: Term) -> _Comparison | None:
    """With the constants on one side. An equality is exact unless it singles out some number."""
    if not isinstance(atom, Operation) or atom.function not in MIRRORED:
        return None
    (left, x), (right, y) = map(_offset, atom.operands)
    relation, bound = atom.function, y - x
    if relation not in ORDERS and constant_cost(bound) == 1:
        return None
    if left and right:
        return _Comparison(op("subtract", left, right), relation, bound)
    if right:
        return _Comparison(right, MIRRORED[relation], -bound)
    return _Comparison(left, relation, bound) if left else None


def _offset(term: Term) -> tuple[Term | None, float]:
    match term:
        case Constant(value) if _is_number(value):
            return None, value
        case Operation("add" | "subtract", (rest, Constant(value))) if _is_number(value):
            return rest, value if term.function == "add" else -value
    return term, 0


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def _values(examples: Examples, term: Term, quantity: Term) -> list[Any]:
    """The different numbers that a quantity within the term comes to, in order."""
    values = examples.values(quantity)
    if not examples.offers(quantity):
        for part in subterms(term):
            clauses = operands_of(part, "comprehension", "generator")[1:]
            if clauses and quantity in subterms(part):
                unfiltered = (op("for", *operands_of(x, "for")[:2]) for x in clauses)
                lists = examples.values(op("comprehension", quantity, *unfiltered))
                values += (x for items in lists if isinstance(items, list) for x in items)
    return sorted({x for x in values if _is_number(x)})


def _first(values: Sequence[Any], holds: Callable[[Any], bool]) -> Any:
    """The first value of which something holds that also holds of all later ones, or None."""
    if values and holds(values[0]):
        return values[0]
    position = bisect_left(values, True, 1, key=holds)
    return values[position] if position < len(values) else None


def _grid(values: Sequence[Any]) -> float:
    """The step between the numbers that can occur, or 0 if any can."""
    if all(type(x) is int for x in values):
        return 1
    steps = (10.0**-k for k in range(_MOST_DECIMALS + 1))
    return next((x for x in steps if all(abs(y / x - round(y / x)) < 1e-4 for y in values)), 0)


def _is_open(comparison: _Comparison, values: Sequence[Any]) -> bool:
    """Whether a value that can occur lies in the margin, and a likely boundary too."""
    bound = comparison.bound
    low, high = (bound if x is None else x for x in (comparison.low, comparison.high))
    grid, reach = _grid(values), max(high - bound, bound - low)
    if comparison.relation not in ORDERS:
        return bool(reach > 1.5 * grid)
    if bound:
        return bool(high - low > 1.5 * (grid or math.ulp(min(abs(low), abs(high)))))
    spread = values[3 * len(values) // 4] - values[len(values) // 4] if values else 0
    if high - low <= _NO_OFFSET * spread:
        return False
    if grid:
        return bool(reach > 1.5 * grid)
    # Reals are equal only by design, so a program that meets ties is taken to turn at them.
    between_terms = bool(operands_of(comparison.quantity, "subtract"))
    return reach > _LEAST_OFFSET and not (0 in (low, high) and between_terms)


def _open(term: Term, margins: _Doubts, is_test: bool = False) -> Term:
    """Where the term's value depends on the margins, of which it has some."""
    if isinstance(only := margins.get(term), _Comparison):
        return joined("or", *map(_within, only.margins()))
    if only or is_test or operands_of(term, "and", "or", "not"):
        first = not operands_of(term, "or")
        return _both(_may_be(term, first, margins), _may_be(term, not first, margins))
    if not operands_of(term, "choose"):
        return joined("or", *(op("!=", *pair) for pair in _extremes(term, margins)))
    test, then, otherwise = operands_of(term, "choose")
    cases = []
    if any(_extremes(test, margins)):
        alike = not free_variables(then) and not free_variables(otherwise)
        differ = [] if alike else [op("!=", then, otherwise)]
        cases.append(joined("and", _open(test, margins, is_test=True), *differ))
    for taken, arm in ((test, then), (negated(test), otherwise)):
        if any(_extremes(arm, margins)):
            cases.append(joined("and", taken, _open(arm, margins)))
    return joined("or", *cases)


def _within(margin: Margin) -> Term:
    quantity, low, high = margin.quantity, margin.low, margin.high
    if type(low) is int and type(high) is int and high == low + 2:
        return op("==", quantity, Constant(low + 1))
    ends = (x for x in ((">", low), ("<", high)) if math.isfinite(x[1]))
    sides: list[Term] = [op(relation, quantity, Constant(end)) for relation, end in ends]
    return joined("and", *sides or [Constant(True)])


def _extremes(term: Term, margins: _Doubts) -> Iterator[tuple[Term, Term]]:
    """For each of its margins, the term with the boundary at either end."""
    for atom in (x for x in dict.fromkeys(subterms(term)) if x in margins):
        surely = negated(margins[atom].may_be(False), total_order=True)
        yield replaced(term, {atom: margins[atom].may_be(True)}), replaced(term, {atom: surely})


def _may_be(test: Term, truth: bool, margins: _Doubts) -> Term:
    match test:
        case _ if test in margins:
            return margins[test].may_be(truth)
        case Operation("not", (operand,)):
            return _may_be(operand, not truth, margins)
        case Operation("and" | "or" as function, parts):
            joint = "and" if (function == "and") == truth else "or"
            return joined(joint, *(_may_be(x, truth, margins) for x in parts))
    forms = [x for pair in _extremes(test, margins) for x in pair] or [test]
    return joined("or", *(x if truth else negated(x) for x in forms))


def _both(first: Term, second: Term) -> Term:
    """`first and second`, without the cases of the second that the first rules out."""
    known = operands_of(first, "and") or (first,)
    cases = [x for x in operands_of(second, "or") or (second,) if negated(x) not in known]
    parts = [x for x in (*known, joined("or", *cases or [second])) if x != Constant(True)]
    return joined("and", *parts or [Constant(True)])
