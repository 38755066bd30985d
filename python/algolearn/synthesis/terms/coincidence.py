"""Recognizes arithmetic that only stands in for a comparison.

While `temp` stays below twice `setpoint`, `temp // setpoint` is shorter than the test that a
program really has. It is wrong beyond that, and it hides its threshold from whoever checks how well
the rows pin one down. So a plain comparison is preferred wherever it says the same.
"""

import math
from collections.abc import Iterator

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.synthesis.terms.building import ORDERS, free_variables, op
from algolearn.synthesis.terms.evidence import FittedTerm, is_weak
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.operators import OPERATORS
from algolearn.synthesis.terms.pricing import cost

ROUNDING = tuple(name for name, operator in OPERATORS.items() if operator.rounds)
_REDUCING = tuple(name for name, operator in OPERATORS.items() if operator.reduces)


def lossy_parts(term: Term) -> Iterator[Operation]:
    """Those that round or reduce, but for halving, and a remainder or some bits by a constant."""
    for part in subterms(term):
        match part:
            case Operation("divide", (_, Constant(2))):
                pass
            case Operation("modulo" | "bit_and", (_, Constant())):
                pass
            case Operation(function) if function in (*ROUNDING, *_REDUCING):
                yield part


def stands_for_a_branch(term: Term, examples: Examples) -> bool:
    """Whether a part of it rounds or reduces many numbers to just two."""

    def count(part: Term) -> int:
        return len({x for x in examples.values(part) if type(x) in (int, float)})

    return any(count(x) == 2 < max(map(count, x.operands)) for x in lossy_parts(term))


def may_be_chance(term: Term, examples: Examples) -> bool:
    """Rounding and remainders can imitate a branch, and can be made to fit any few rows."""
    return any(lossy_parts(term)) and (
        stands_for_a_branch(term, examples)
        or is_weak(FittedTerm(term, examples, examples.values(term)))
    )


def as_threshold(test: Term, examples: Examples) -> Term:
    """`x > 21` for `x // 2 > 10`, and `x < 97` for `x + 1 < 98`. Any other test stays as it is."""
    if not isinstance(test, Operation) or test.function not in ORDERS:
        return test
    sides = [x for x in test.operands if not isinstance(x, Constant)]
    if len(sides) != 1:
        return test
    truths, defined = examples.truths(test)
    names = set(free_variables(test))
    inner = [x for x in subterms(sides[0]) if x != sides[0] and set(free_variables(x)) == names]
    for quantity in sorted(inner, key=cost):
        values = examples.take(defined).values(quantity)
        if not set(map(type, values)) <= {int, float}:
            continue
        holding, failing = (
            [x for x, truth in zip(values, truths[defined], strict=True) if truth == side]
            for side in (True, False)
        )
        for sign, relation in ((1, ">"), (-1, "<")):
            low = max((sign * x for x in failing), default=math.inf)
            high = min((sign * x for x in holding), default=-math.inf)
            if -(2**53) < low < high < 2**53:
                return threshold(quantity, relation, low, high)
    return test


def threshold(quantity: Term, relation: str, low: float, high: float) -> Term:
    """The test that fails at `low` and holds at `high`. For `<`, both are given negated."""
    value = roundest(low, high)
    written = relation + "=" if value == high else relation
    return op(written, quantity, Constant(value if relation == ">" else -value))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    # A float would round a large integer.
    wide = isinstance(low + high, int) and abs(low + high) > 2**53
    middle = (low + high) // 2 if wide else float(low + high) / 2
    for digits in range(-18, 18):
        if low <= (value := round(middle, digits)) <= high:
            return int(value) if digits <= 0 else value
    return float(low)
