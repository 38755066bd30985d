"""Finds how far the boundary of each comparison could move without a run objecting.

A log shows a threshold only from both sides: 730 went one way, and 742 the other. What lies between
is the comparison's margin. The same holds of `x > y`, which may be `x > y + 3`, and of `x == 950`,
which may be `x >= 900`. A part is open where its value depends on a comparison within its margin.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.recovery.verify.findings import Margin, OpenThreshold
from algolearn.recovery.verify.parts import Part
from algolearn.recovery.verify.trial import Trial
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import (
    ORDERS,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    replaced,
)
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import constant_cost

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
# `x > y` is taken to have no offset if the log bounds one by this share of the spread of x - y.
_NO_OFFSET = 1e-3
# Reals with more decimals than this lie on no grid.
_MOST_DECIMALS = 6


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


def open_threshold(trial: Trial, part: Part) -> tuple[OpenThreshold | None, list[Term]]:
    """With it, the part's rivals that differ only where two terms are equal."""
    rows = trial.rows[part]
    comparisons = {x: found for x in subterms(part.term) if (found := _comparison(x))}
    margins: dict[Term, _Comparison] = {}
    ties: dict[Term, None] = {}
    # A row says nothing of one comparison while another is within its margin.
    for _ in range(3):
        earlier = dict(margins)
        for atom, comparison in comparisons.items():
            usable = np.ones(len(rows.wanted), bool)
            for other in (x for key, x in margins.items() if key != atom):
                usable &= ~rows.examples.truths(_both(other.may_be(True), other.may_be(False)))[0]
            values = _values(rows.examples, part.term, comparison.quantity)
            widest = _widest(trial, part, atom, comparison, values, usable)
            if _is_open(widest, values):
                margins[atom] = widest
            elif _lacks_a_tie(widest, values):
                assert isinstance(atom, Operation)
                relation = atom.function[0] + ("" if "=" in atom.function else "=")
                ties[replaced(part.term, {atom: op(relation, *atom.operands)})] = None
        if margins == earlier or len(comparisons) == 1:
            break
    if not margins:
        return None, list(ties)
    shown = [
        Margin(x.quantity, *(x.bound if end is None else end for end in (x.low, x.high)))
        for x in margins.values()
    ]
    return OpenThreshold(part, shown, _open(part.term, margins, part.is_test)), list(ties)


def _comparison(atom: Term) -> _Comparison | None:
    """With the constants on one side. An equality is exact unless it singles out some number."""
    if not isinstance(atom, Operation) or atom.function not in _MIRRORED:
        return None
    (left, x), (right, y) = map(_offset, atom.operands)
    relation, bound = atom.function, y - x
    if relation not in ORDERS and constant_cost(bound) == 1:
        return None
    if left and right:
        return _Comparison(op("subtract", left, right), relation, bound)
    if right:
        return _Comparison(right, _MIRRORED[relation], -bound)
    return _Comparison(left, relation, bound) if left else None


def _offset(term: Term) -> tuple[Term | None, float]:
    match term:
        case Constant(value) if _is_number(value):
            return None, value
        case Operation("add" | "subtract", (rest, Constant(value))) if _is_number(value):
            return rest, value if term.function == "add" else -value
    return term, 0


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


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


def _widest(
    trial: Trial, part: Part, atom: Term, own: _Comparison, values: Sequence[Any], usable: Mask
) -> _Comparison:
    """With the nearest value on each side that some run would not have on the other."""
    among = np.flatnonzero(usable)
    is_order = own.relation in ORDERS
    tie_is_below = own.relation in (">", "<=")
    below = [x for x in values if x < own.bound or (x == own.bound and tie_is_below)][::-1]
    above = [x for x in values[len(below) :] if is_order or x != own.bound]

    def objects(test: Term) -> bool:
        test = test if own.relation in (">", ">=", "==") else negated(test, total_order=True)
        return bool(trial.objectors(part, replaced(part.term, {atom: test}), among=among))

    def moved(relation: str, value: float) -> Term:
        test = op(relation, own.quantity, Constant(value))
        if is_order:
            return test if relation == ">=" else negated(test, total_order=True)
        opposite = op(_MIRRORED[relation], own.quantity, Constant(own.bound))
        return joined("and", test, opposite)

    low = _first(below, lambda x: objects(moved(">=", x)))
    high = _first(above, lambda x: objects(moved("<=", x)))
    # A number that is singled out at the end of all those seen may be a threshold.
    if values and not is_order and not operands_of(own.quantity, "modulo"):
        low, high = low if below else -math.inf, high if above else math.inf
    return replace(own, low=low, high=high)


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
    bound = comparison.bound
    low, high = (bound if x is None else x for x in (comparison.low, comparison.high))
    grid = _grid(values)
    if comparison.relation in ORDERS and bound:
        return bool(high - low > 1.5 * (grid or math.ulp(min(abs(low), abs(high)))))
    if comparison.relation in ORDERS:
        spread = values[3 * len(values) // 4] - values[len(values) // 4] if values else 0
        if high - low <= _NO_OFFSET * spread:
            return False
    return bool(max(high - bound, bound - low) > 1.5 * grid)


def _lacks_a_tie(comparison: _Comparison, values: Sequence[Any]) -> bool:
    ends = comparison.low, comparison.high
    if comparison.relation not in ORDERS or comparison.bound or 0 in ends:
        return False
    return bool(values and _grid(values))


def _open(term: Term, margins: Mapping[Term, _Comparison], is_test: bool = False) -> Term:
    """Where the term's value depends on the margins, of which it has some."""
    if (only := margins.get(term)) and type(only.low) is type(only.high) is int:
        assert only.low is not None
        if only.relation in ORDERS and only.high == only.low + 2:
            return op("==", only.quantity, Constant(only.low + 1))
    if is_test or term in margins or operands_of(term, "and", "or", "not"):
        first = not operands_of(term, "or") and not (only and "<" in only.relation)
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


def _extremes(term: Term, margins: Mapping[Term, _Comparison]) -> Iterator[tuple[Term, Term]]:
    """For each of its margins, the term with the boundary at either end."""
    for atom in (x for x in dict.fromkeys(subterms(term)) if x in margins):
        surely = negated(margins[atom].may_be(False), total_order=True)
        yield replaced(term, {atom: margins[atom].may_be(True)}), replaced(term, {atom: surely})


def _may_be(test: Term, truth: bool, margins: Mapping[Term, _Comparison]) -> Term:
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
    return joined("and", *parts)
