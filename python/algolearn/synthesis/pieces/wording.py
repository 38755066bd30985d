"""Rewrites a formula as a person would write it.

Each rule proposes another form of a part. It is taken only if the whole formula keeps its value on
the logged rows and on made-up ones, so a rule need not think of floats' last bits or of ranges.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.synthesis.pieces.constants import exactly, places, usual_phases
from algolearn.synthesis.pieces.sums import (
    Sum,
    combined,
    factors_of,
    number,
    product,
    sum_of,
    unrounded,
    written,
)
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
# A table reads better than a chain of tests, even if it is this much longer.
_TABLE_ALLOWANCE = 1.25


def reworded(table: Table, term: Term) -> Term:
    inputs = {x: np.append(y, table.made_up[x][:_MADE_UP_ROWS]) for x, y in table.inputs.items()}
    wanted = table.values(term, inputs)

    def keeps(other: Term) -> bool:
        values = table.values(other, inputs)
        return np.allclose(values, wanted, FUZZ, table.fuzz.min(), equal_nan=True)

    rules: Sequence[Callable[[Term], Iterator[Term]]] = (
        *(partial(x, table) for x in (_looked_up, _tabled, _least)),
        _shortened,
        _flipped,
        _absolute,
        _pushed_in,
        _hinged,
        _anchored,
        _remainder,
        _two_sided,
        _bound_first,
    )
    for rule in rules:
        while other := next((x for x in variants(term, rule) if x != term and keeps(x)), None):
            term = other
    return term


def _shortened(term: Term) -> Iterator[Term]:
    if operands_of(term, "add", "subtract"):
        other = written(sum_of(term))
        if len(list(subterms(other))) < len(list(subterms(term))):
            yield other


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
            for stair, line in ((left, right), (right, left)):
                if (parts := operands_of(stair, "divide")) and isinstance(parts[1], Constant):
                    dividend, base = sum_of(parts[0]), sum_of(line)
                    if set(base) & set(dividend) - {ONE}:
                        more = written(combined((1, dividend), (-parts[1].value, base)))
                        yield op("add", line, op(function, ZERO, op("divide", more, parts[1])))
            base, other = sorted((sum_of(left), sum_of(right)), key=len)
            extra = combined((1, other), (-1, base))
            if set(base) & set(other) - {ONE} and (lead := _lead(extra)):
                if any((x / lead).denominator > 1 for x in extra.values()):
                    lead = Fraction(1 if lead > 0 else -1)
                inner = function if lead > 0 else {"minimum": "maximum"}.get(function, "minimum")
                hinge = op(inner, ZERO, written(combined((1 / lead, extra))))
                yield written({**base, hinge: lead})
        case Operation("choose", (Operation(">" | ">="), line, Constant(0))) if variables(line):
            lead = _lead(sum_of(line)) or Fraction(1)
            yield written({op("maximum", ZERO, written(combined((1 / lead, sum_of(line))))): lead})


def _pushed_in(term: Term) -> Iterator[Term]:
    """A bound on several cases, as a bound on the one that it matters to."""
    match term:
        case Operation("minimum" | "maximum" as f, (Operation("choose", (test, x, y)), bound)):
            yield op("choose", test, op(f, x, bound), y)
            yield op("choose", test, x, op(f, y, bound))


def _anchored(term: Term) -> Iterator[Term]:
    """A bracket's line as its value at the start, and its rate beyond that."""
    match term:
        case Operation("maximum", (line, Constant(0) as zero)) if len(variables(line)) == 1:
            x = Variable(variables(line)[0])
            total = sum_of(rewritten(line, unrounded))
            if set(total) == {x, ONE} and (moved := _from(line, x, -total[ONE] / total[x])):
                yield op("maximum", zero, moved)
        case Operation("choose", (Operation("<" | "<=", (x, Constant(start))), _, rest) as parts):
            inner = operands_of(rest, "choose")
            if moved := _from(inner[1] if inner else rest, x, exactly(start)):
                rest = op("choose", inner[0], moved, inner[2]) if inner else moved
                yield op("choose", *parts[:2], rest)


def _from(line: Term, x: Term, start: Fraction) -> Term | None:
    total = sum_of(line)
    base = total.pop(ONE, Fraction(0))
    if len(total) != 1 or not start or places(start) is None:
        return None
    ((part, weight),) = total.items()
    beyond = written({x: Fraction(1), ONE: -start})
    if part == x and base:
        rise = written({beyond: weight})
        base += weight * start
        if places(base) is None:
            return None
    elif (operands := operands_of(part, "divide")) and isinstance(operands[1], Constant):
        dividend = sum_of(operands[0])
        phase, divisor = dividend.pop(ONE, Fraction(0)), operands[1].value
        if set(dividend) != {x} or not (phase or base):
            return None
        steps, phase = divmod(dividend[x] * start + phase, divisor)
        if phase not in usual_phases(divisor):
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
        case Operation("<=", (Operation("absolute", (Operation("subtract", sides),)), Constant(0))):
            yield op("==", *sides)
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


def _looked_up(table: Table, term: Term) -> Iterator[Term]:
    """Multiples of the tests of a category, as a look-up in a table or as a choice."""
    if not operands_of(term, "add", "subtract", "multiply"):
        return
    total = sum_of(term)
    groups: dict[tuple[Term, Term], dict[Term, Term]] = {}
    for part in total:
        for test in factors_of(part):
            is_flag = isinstance(test, Variable) and table.is_flag(test.name)
            if sides := (test, Constant(True)) if is_flag else operands_of(test, "=="):
                rest = product(x for x in factors_of(part) if x != test)
                groups.setdefault((sides[0], rest), {})[sides[1]] = part
    if not groups:
        return
    (key, rest), parts = max(groups.items(), key=lambda x: len(x[1]))
    assert isinstance(key, Variable)
    labels = table.constants(key.name, table.seen[key.name])
    if len(parts) == 1:
        ((label, part),) = parts.items()
        weight, test = total.pop(part), key if table.is_flag(key.name) else op("==", key, label)
        base = total.pop(rest, Fraction(0)) if rest != ONE else Fraction(0)
        sign = -1 if weight < 0 and not base else 1
        rate = op("choose", test, number(sign * (base + weight)), number(base))
    else:
        base, sign = total.pop(rest, Fraction(0)), 1
        rates = [base + (total.pop(parts[x]) if x in parts else 0) for x in labels]
        entries = (y for x in zip(labels, map(number, rates), strict=True) for y in x)
        rate = op("load_cell", op("make_dict", *entries), key)
    yield written({product([rest, rate]): Fraction(sign), **total})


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
        labels = table.constants(key.name, table.seen[key.name])
        shared = _generalized([cases.get(x, rest) for x in labels], labels, key)
        if shared and table.bits(shared) < _TABLE_ALLOWANCE * table.bits(term):
            yield shared


def _generalized(terms: Sequence[Term], labels: Sequence[Term], key: Term) -> Term | None:
    """One term that is each of these at its label, if they have one shape."""
    first = terms[0]
    if len(set(terms)) == 1:
        return first
    if all(isinstance(x, Constant) for x in terms):
        entries = (x for pair in zip(labels, terms, strict=True) for x in pair)
        return op("load_cell", op("make_dict", *entries), key)
    floors = [sum_of(unrounded(x)) for x in terms if operands_of(x, "divide")]
    if floors and all(operands_of(x, "divide") or all(map(_is_monomial, sum_of(x))) for x in terms):
        # A whole number is the floor of itself with any phase.
        phase: dict[Term, Fraction] = {ONE: floors[0].get(ONE, Fraction(0)) % 1}
        sums = [
            combined((1, sum_of(unrounded(x))), (0 if operands_of(x, "divide") else 1, phase))
            for x in terms
        ]
        divisor = math.lcm(*(weight.denominator for x in sums for weight in x.values()))
        dividend = _generalized([written(combined((divisor, x))) for x in sums], labels, key)
        return dividend and op("divide", dividend, Constant(divisor))
    if isinstance(first, Operation) and first.function not in ("add", "subtract", "multiply"):
        operands = [operands_of(x, first.function) for x in terms]
        if len({len(x) for x in operands}) == 1:
            parts = [_generalized(x, labels, key) for x in zip(*operands, strict=True)]
            return None if None in parts else op(first.function, *filter(None, parts))
    sums = [sum_of(x) for x in terms]
    odd = [
        [x for x in total if not _is_monomial(x) and any(x not in y for y in sums)]
        for total in sums
    ]
    if all(len(x) == 1 for x in odd) and [x[0] for x in odd] != list(terms):
        if (shared := _generalized([x[0] for x in odd], labels, key)) is None:
            return None
        sums = [
            {shared if x in own else x: k for x, k in total.items()}
            for total, own in zip(sums, odd, strict=True)
        ]
    elif any(odd):
        return None
    total: dict[Term, Fraction] = {}
    for part in dict.fromkeys(x for own in sums for x in own):
        weight = _generalized([number(x.get(part, Fraction(0))) for x in sums], labels, key)
        total = combined((1, total), (1, sum_of(product([part, weight or ONE]))))
    return written(total)


def _is_monomial(term: Term) -> bool:
    return all(isinstance(x, Variable) for x in factors_of(term))
