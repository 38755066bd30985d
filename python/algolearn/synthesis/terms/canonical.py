"""Puts the operands of commutative operations in the order in which people write them.

The search finds `high + low` as readily as `low + high`. One order for both reads better, and lets
a term that was found for one statement be recognized in another.
"""

from collections.abc import Sequence
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.synthesis.terms.building import free_variables, op, operands_of, plus, rewritten
from algolearn.synthesis.terms.operators import operator_of
from algolearn.synthesis.terms.pricing import cost


def canonical(term: Term, order: Sequence[str]) -> Term:
    """A term over numbers as people write it: `low + high`, `2 * i + 1`. Its value is the same."""

    def rank(part: Term) -> tuple[Any, ...]:
        names = [order.index(name) for name in free_variables(part) if name in order]
        chain = operands_of(part, "add", "subtract", "multiply")
        return isinstance(part, Constant), not chain, cost(part), names

    def ordered(part: Term) -> Term:
        if not isinstance(part, Operation) or not operator_of(part.function).commutes:
            return part
        operands = sorted(part.operands, key=rank)
        if part.function == "multiply" and isinstance(operands[-1], Constant):
            operands.reverse()
        return op(part.function, *operands)

    on_lists = any(operands_of(part, "make_list", "load_slice") for part in subterms(term))
    return term if on_lists else rewritten(term, ordered)


def folded(term: Term) -> Term:
    """With `x + 3` for `x + 1 + 1 + 1`, and `4 * x` for `2 * (2 * x)`."""

    def fold(part: Term) -> Term:
        match part:
            case Operation("add" | "subtract" as function, (left, Constant(int() as value))):
                if operands_of(left, "add", "subtract"):
                    return plus(left, value if function == "add" else -value)
            case Operation("multiply", (Constant(x), Operation("multiply", (Constant(y), rest)))):
                return op("multiply", Constant(x * y), rest)
        return part

    return rewritten(term, fold)
