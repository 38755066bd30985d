"""Writes a weighted sum of terms as a person would, and reads one back."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import reduce

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.synthesis.pieces.constants import as_ratio, exactly, places, plain
from algolearn.synthesis.terms.building import ONE, ZERO, negated, op, operands_of

# The weight of each term. That of `ONE` is the constant.
Sum = Mapping[Term, Fraction]
_SHORT_DECIMAL = 4


def number(value: Fraction) -> Constant:
    return Constant(plain(value))


def combined(*parts: tuple[Fraction | int, Sum]) -> dict[Term, Fraction]:
    """The sum of some multiples of sums."""
    total: dict[Term, Fraction] = {}
    for factor, part in parts:
        for term, weight in part.items():
            total[term] = total.get(term, Fraction(0)) + factor * weight
    return {term: weight for term, weight in total.items() if weight}


def sum_of(term: Term) -> dict[Term, Fraction]:
    """The term as a sum of terms that are no sums, and no constant multiples."""
    match term:
        case Constant(int() | float() as value) if math.isfinite(value):
            return combined((exactly(value), {ONE: Fraction(1)}))
        case Operation("add" | "subtract" as function, (left, right)):
            return combined((1, sum_of(left)), (1 if function == "add" else -1, sum_of(right)))
        case Operation("negate", (operand,)):
            return combined((-1, sum_of(operand)))
        case Operation("multiply", (left, right)):
            pairs = ((x, y) for x in sum_of(left).items() for y in sum_of(right).items())
            return combined(*((x[1], {product([x[0], y[0]]): y[1]}) for x, y in pairs))
        case Operation("true_divide", (left, Constant(int() | float() as value))) if value:
            return combined((1 / exactly(value), sum_of(left)))
    return {term: Fraction(1)}


def factors_of(term: Term) -> list[Term]:
    if operands := operands_of(term, "multiply"):
        return [x for operand in operands for x in factors_of(operand)]
    return [] if term == ONE else [term]


def product(terms: Iterable[Term]) -> Term:
    factors = [x for term in terms for x in factors_of(term)]
    return reduce(lambda x, y: op("multiply", x, y), factors) if factors else ONE


def scaled(weight: Fraction, term: Term, *, as_decimal: bool = False) -> Term:
    """weight * term, with any division last."""
    above, below = (weight, Fraction(1)) if as_decimal else as_ratio(weight)
    if term == ONE and places(weight) is not None:
        above, below = weight, Fraction(1)
    term, *divisors = operands_of(term, "true_divide") or (term,)
    term = op("negate", term) if above == -1 and term != ONE else product([number(above), term])
    divisor = product([number(below), *divisors])
    return term if divisor == ONE else op("true_divide", term, divisor)


def written(total: Sum, *, as_decimal: bool = False) -> Term:
    """The sum with what is added first, and its constant last unless nothing else is added."""
    parts = sorted(
        _gathered(_with_thresholds_joined(total)).items(), key=lambda x: (x[1] < 0, x[0] == ONE)
    )
    if parts and parts[0][0] != ONE:
        parts.sort(key=lambda x: x[0] == ONE)
    # One decimal weight makes the others decimals too, if they are short.
    weights = [as_ratio(weight) for term, weight in parts if term != ONE]
    if any(above.denominator > 1 and below == 1 for above, below in weights):
        as_decimal |= all((weight * 10**_SHORT_DECIMAL).denominator == 1 for _, weight in parts)
    result: Term | None = None
    for term, weight in parts:
        if result is None:
            result = scaled(weight, term, as_decimal=as_decimal)
        else:
            part = scaled(abs(weight), term, as_decimal=as_decimal)
            result = op("add" if weight > 0 else "subtract", result, part)
    return result or Constant(0)


def _gathered(total: Sum) -> dict[Term, Fraction]:
    """With `a * x - a * y` as `a * (x - y)`, and `a * x * y + b * y` as `a * (x + b / a) * y`."""
    left = {term: weight for term, weight in total.items() if weight}
    result: dict[Term, Fraction] = {}
    uses = Counter(x for term in left if not _has_test(term) for x in set(factors_of(term)))
    for factor in sorted((x for x in uses if uses[x] > 2), key=str)[:1]:
        shared = [x for x in left if factor in factors_of(x) and not _has_test(x)]
        if all(factors_of(x).count(factor) == 1 for x in shared):
            inner = {product(y for y in factors_of(x) if y != factor): left.pop(x) for x in shared}
            result[product([written(inner), factor])] = Fraction(1)
    for term in sorted(left, key=lambda x: (-len(factors_of(x)), left[x] < 0)):
        if (weight := left.pop(term, None)) is None:
            continue
        factors = factors_of(term)
        for k, factor in enumerate(
            factors if len(set(factors)) > 1 and not _has_test(term) else ()
        ):
            rest = product(factors[:k] + factors[k + 1 :])
            if rest in left and (left[rest] / weight).denominator == 1:
                shifted = written({factor: Fraction(1), ONE: left.pop(rest) / weight})
                term = product([shifted, rest])
                break
        alike = [
            x
            for x in left
            if not _has_test(x)
            and not _has_test(term)
            and abs(left[x]) == abs(weight) != 1
            and ONE not in (x, term)
        ]
        if alike:
            term = written({term: Fraction(1)} | {x: left.pop(x) / weight for x in alike})
        result[term] = weight
    return result


def _has_test(term: Term) -> bool:
    return any(operands_of(x, "==") for x in factors_of(term))


def unrounded(term: Term) -> Term:
    """A floor division as a plain one."""
    return op("true_divide", *parts) if (parts := operands_of(term, "divide")) else term


def _with_thresholds_joined(total: Sum) -> dict[Term, Fraction]:
    """What is added above each threshold of a column, as one choice among brackets."""
    rest: dict[Term, Fraction] = {}
    added: dict[Term, dict[Term, dict[Term, Fraction]]] = {}
    for term, weight in total.items():
        factors = factors_of(term)
        if test := next((x for x in factors if operands_of(x, ">", ">=")), None):
            others = product(x for x in factors if x != test)
            column = operands_of(test, ">", ">=")[0]
            added.setdefault(column, {}).setdefault(test, {})[others] = weight
        else:
            rest[term] = weight
    for parts in added.values():
        tests = sorted(parts, key=lambda x: sum_of(operands_of(x, ">", ">=")[1]).get(ONE, 0))
        shared = {x for part in parts.values() for x in part} if len(tests) > 1 else ()
        brackets = [{x: rest.pop(x) for x in list(rest) if x in shared}]
        for test in tests:
            brackets.append(combined((1, brackets[-1]), (1, parts[test])))
        if len(tests) == 1:
            sign = 1 if max(brackets[1].values()) > 0 else -1
            extra = written(combined((sign, brackets[1])))
            rest[op("choose", tests[0], extra, ZERO)] = Fraction(sign)
            continue
        choice = written(brackets.pop())
        for test in reversed(tests):
            choice = op("choose", negated(test, total_order=True), written(brackets.pop()), choice)
        rest[choice] = Fraction(1)
    return rest
