"""Rewrites a formula as a person would write it.

Each rule proposes another form of a part. It is taken only if the whole formula keeps its value on
the logged rows and on made-up ones, so a rule need not think of floats' last bits or of ranges.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.synthesis.pieces.constants import exactly, places
from algolearn.synthesis.pieces.sums import Sum, combined, number, product, sum_of, written
from algolearn.synthesis.pieces.table import FUZZ, Table
from algolearn.synthesis.terms.building import (
    ONE,
    ORDERS,
    ZERO,
    negated,
    op,
    operands_of,
    plus,
    rewritten,
    variants,
)

_MADE_UP_ROWS = 4000
_LEAST_ENTRIES = 3


def reworded(table: Table, term: Term) -> Term:
    inputs = {x: np.append(y, table.made_up[x][:_MADE_UP_ROWS]) for x, y in table.inputs.items()}
    wanted = table.values(term, inputs)
    refused: set[Term] = set()

    def keeps(other: Term) -> bool:
        values = table.values(other, inputs)
        if np.allclose(values, wanted, FUZZ, table.fuzz.min(), equal_nan=True):
            return True
        refused.add(other)
        return False

    rules = (_flipped, _absolute, _hinged, _anchored, _remainder, _two_sided, _bound_first)
    for rule in (partial(_tabled, table), partial(_least, table), *rules):
        while other := next((x for x in variants(term, rule) if x != term and keeps(x)), None):
            term = other
    return term


def _size(term: Term) -> int:
    return len(list(subterms(term)))


def _flipped(term: Term) -> Iterator[Term]:
    """The special case comes first, under the test that says what it is."""
    match term:
        case Operation("choose", (test, Constant(True), Constant(False))):
            yield test
        case Operation("choose", (test, Constant(False), Constant(True))):
            yield negated(test, total_order=True)
        case Operation("choose", (test, then, otherwise)) if not operands_of(otherwise, "choose"):
            opposite = negated(test, total_order=True)
            if _clumsiness(opposite) < _clumsiness(test):
                yield op("choose", opposite, otherwise, then)


def _clumsiness(test: Term) -> int:
    return sum(bool(operands_of(x, "or", "not", "!=", "is_no_member")) for x in subterms(test))


def _absolute(term: Term) -> Iterator[Term]:
    match term:
        case Operation("minimum" | "maximum" as function, (left, right, *others)):
            middle = combined((Fraction(1, 2), sum_of(left)), (Fraction(1, 2), sum_of(right)))
            half = combined((1, sum_of(left)), (-1, middle))
            if not set(middle) & set(half) - {ONE} and (lead := _lead(half)):
                size = op("absolute", written(combined((1 / lead, half))))
                total = written({size: abs(lead) * (1 if function == "maximum" else -1), **middle})
                yield op(function, total, *others) if others else total


def _lead(total: Sum) -> Fraction | None:
    return next((weight for term, weight in total.items() if term != ONE), None)


def _hinged(term: Term) -> Iterator[Term]:
    """`max(a + b, a)` as `a + max(0, b)`."""
    match term:
        case Operation("minimum" | "maximum" as function, (left, right)) if variables(right):
            base, other = sorted((sum_of(left), sum_of(right)), key=len)
            extra = combined((1, other), (-1, base))
            if set(base) & set(other) - {ONE} and (lead := _lead(extra)):
                if any((x / lead).denominator > 1 for x in extra.values()):
                    lead = Fraction(1 if lead > 0 else -1)
                inner = function if lead > 0 else {"minimum": "maximum"}.get(function, "minimum")
                hinge = op(inner, ZERO, written(combined((1 / lead, extra))))
                yield written({**base, hinge: lead})


def _anchored(term: Term) -> Iterator[Term]:
    """A bracket's line as its value at the start, and its rate beyond that."""
    match term:
        case Operation("maximum", (line, Constant(0) as zero)) if len(variables(line)) == 1:
            x = Variable(variables(line)[0])
            total = sum_of(rewritten(line, _unrounded))
            if set(total) == {x, ONE} and (moved := _from(line, x, -total[ONE] / total[x])):
                yield op("maximum", zero, moved)
        case Operation("choose", (Operation("<" | "<=", (x, Constant(start))), _, rest) as parts):
            inner = operands_of(rest, "choose")
            if (line := _from(inner[1] if inner else rest, x, exactly(start))) is not None:
                yield op(
                    "choose", *parts[:2], op("choose", inner[0], line, inner[2]) if inner else line
                )


def _unrounded(term: Term) -> Term:
    return op("true_divide", *parts) if (parts := operands_of(term, "divide")) else term


def _from(line: Term, x: Term, start: Fraction) -> Term | None:
    total = sum_of(line)
    base = total.pop(ONE, Fraction(0))
    if len(total) != 1 or not start or places(start) is None:
        return None
    ((part, weight),) = total.items()
    beyond = written({x: Fraction(1), ONE: -start})
    if part == x and base:
        rise = written({beyond: weight}, as_decimal=True)
        base += weight * start
    elif (operands := operands_of(part, "divide")) and isinstance(operands[1], Constant):
        dividend = sum_of(operands[0])
        phase, divisor = dividend.pop(ONE, Fraction(0)), operands[1].value
        if set(dividend) != {x} or not (phase or base):
            return None
        steps, phase = divmod(dividend[x] * start + phase, divisor)
        if phase not in (0, divisor // 2, divisor - 1):
            return None
        above = product([beyond, number(dividend[x])])
        above = op("add", above, number(phase)) if phase else above
        rise = written({op("divide", above, operands[1]): weight})
        base += weight * steps
    else:
        return None
    return op("add", number(base), rise) if base else rise


def _remainder(term: Term) -> Iterator[Term]:
    """`x - d * (x // d)` as `x % d`."""
    if not operands_of(term, "add", "subtract"):
        return
    total = sum_of(term)
    for part, weight in total.items():
        match part:
            case Operation("divide", (dividend, Constant(divisor) as d)) if not weight % divisor:
                times = -weight / divisor
                rest = combined(
                    (1, total), (-times, sum_of(dividend)), (-weight, {part: Fraction(1)})
                )
                if len(set(rest) - {ONE}) < len(set(total) - {ONE}) - 1:
                    yield written({op("modulo", dividend, d): times, **rest})


def _two_sided(term: Term) -> Iterator[Term]:
    match term:
        case Operation(relation, (Operation("subtract", (x, y)), Constant(gap))) if (
            relation in ORDERS
        ):
            yield op(relation, x, plus(y, gap))
        case Operation("<=", (Operation("modulo") as x, Constant(0))):
            yield op("==", x, ZERO)
        case Operation(">", (Operation("modulo") as x, Constant(0))):
            yield op("!=", x, ZERO)


def _bound_first(term: Term) -> Iterator[Term]:
    match term:
        case Operation("maximum", (first, *others, Constant() as bound)) if variables(first):
            yield op("maximum", bound, first, *others)


def _least(table: Table, term: Term) -> Iterator[Term]:
    """A threshold just above the least of a few whole numbers, as a test for that number."""
    match term:
        case Operation(relation, (Variable(name) as x, Constant())) if relation in ORDERS:
            if name in table.categories and table.columns[name].is_whole:
                yield op("==" if "<" in relation else "!=", x, Constant(int(table.seen[name][0])))


def _tabled(table: Table, term: Term) -> Iterator[Term]:
    """Cases of a category that differ only in their constants, as look-ups in tables."""
    cases: dict[Term, Term] = {}
    key, rest = None, term
    while (operands := operands_of(rest, "choose")) and (
        test := operands_of(operands[0], "==", "is_member")
    ):
        if not isinstance(test[0], Variable) or key not in (None, test[0]) or variables(test[1]):
            break
        key, rest = test[0], operands[2]
        cases |= dict.fromkeys(operands_of(test[1], "make_tuple") or test[1:], operands[1])
    if key and len({*cases.values(), rest}) >= _LEAST_ENTRIES:
        labels = [table.constant(x, table.columns[key.name]) for x in table.seen[key.name].tolist()]
        if (shared := _generalized([cases.get(x, rest) for x in labels], labels, key)) is not None:
            yield shared


def _generalized(terms: Sequence[Term], labels: Sequence[Term], key: Term) -> Term | None:
    first = terms[0]
    if len(set(terms)) == 1:
        return first
    if all(isinstance(x, Constant) for x in terms):
        entries = (x for pair in zip(labels, terms, strict=True) for x in pair)
        return op("load_cell", op("make_dict", *entries), key)
    if isinstance(first, Operation):
        operands = [operands_of(x, first.function) for x in terms]
        if len({len(x) for x in operands}) == 1:
            parts = [_generalized(x, labels, key) for x in zip(*operands, strict=True)]
            if None not in parts:
                return op(first.function, *filter(None, parts))
    return None
