"""Builds, takes apart and prices terms. A condition is a term too, with a truth value."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms

NONE, ZERO, ONE, TWO, MINUS_ONE = map(Constant, (None, 0, 1, 2, -1))
CONTAINERS = (list, tuple, deque, set, frozenset, dict)
OPPOSITES = {"<": ">=", "<=": ">", "==": "!=", "is_member": "is_no_member"}
OPPOSITES |= {"identical": "not_identical"}
OPPOSITES |= {opposite: own for own, opposite in OPPOSITES.items()}

# What an operation adds to the cost of its operands, if not 2. A variable costs 1.
_COSTS = {"load_cell": 0, "make_tuple": 0, "make_list": 0, "not": 0, "for": 0, "keyword": 0}
_COSTS |= {"type_name": 0, "isinstance": 0}
_COSTS |= dict.fromkeys(("add", "subtract", "length", "and", "or", "range", "ord"), 1)
_COSTS |= dict.fromkeys(OPPOSITES, 0)
# These are so common that the constant comes free.
FREE_CONSTANTS = {("add", 1), ("subtract", 1), ("multiply", 2), ("divide", 2), ("modulo", 2)}
_COMMUTATIVE = ("add", "multiply", "bit_and", "bit_or", "bit_xor", "minimum", "maximum")
# A unit of cost says about this many bits.
BITS_PER_COST = 3


def op(function: str, *operands: Term) -> Operation:
    return Operation(function, operands)


def cell(container: Term, index: Term) -> Operation:
    return op("load_cell", container, index)


def sliced(container: Term, low: Term = NONE, high: Term = NONE, step: Term = NONE) -> Operation:
    return op("load_slice", container, NONE if low == ZERO else low, high, step)


def plus(term: Term, amount: float) -> Term:
    """term + amount, with the constants folded."""
    match term:
        case Constant(int() as value):
            return Constant(value + amount)
        case Operation("add" | "subtract" as function, (left, Constant(int() as value))):
            return plus(left, amount + (value if function == "add" else -value))
    if not amount:
        return term
    return op("subtract" if amount < 0 else "add", term, Constant(abs(amount)))


def joined(function: str, *parts: Term) -> Term:
    """An `and`, `or`, `minimum` or `maximum` of the parts, with none nested in another."""
    flat = [x for part in parts for x in (operands_of(part, function) or (part,))]
    return op(function, *flat) if len(flat) > 1 else flat[0]


def operands_of(term: Term | None, *functions: str) -> tuple[Term, ...]:
    """The operands if the term is one of these operations, and otherwise none."""
    return term.operands if isinstance(term, Operation) and term.function in functions else ()


def negated(test: Term) -> Term:
    """The opposite condition. It is the same as `not test` unless a side is NaN."""
    match test:
        case Constant(value):
            return Constant(not value)
        case Operation("not", (operand,)):
            return operand
        case Operation("and" | "or" as function, parts):
            return joined("or" if function == "and" else "and", *map(negated, parts))
        case Operation("any" | "all" as function, (Operation("generator", (item, *clauses)),)):
            return op(
                "all" if function == "any" else "any", op("generator", negated(item), *clauses)
            )
        case Operation(function, operands) if function in OPPOSITES:
            return op(OPPOSITES[function], *operands)
    return op("not", test)


def literal(value: Any) -> Term:
    """A term that makes this value anew."""
    if not isinstance(value, CONTAINERS):
        return Constant(value)
    if isinstance(value, dict):
        return op("make_dict", *(literal(x) for pair in value.items() for x in pair))
    items = list(map(literal, value))
    if isinstance(value, set | frozenset):
        return op("make_set", *sorted(items, key=str)) if items else op("set")
    if isinstance(value, deque):
        return op("deque", op("make_list", *items)) if items else op("deque")
    return op("make_list" if isinstance(value, list) else "make_tuple", *items)


def constant_cost(value: Any) -> int:
    if value is None or value in (0, 1, 2, -1):
        return 1
    return 2 if isinstance(value, str) or value in (3, 10, math.inf, -math.inf) else 3


@lru_cache(maxsize=1 << 14)
def cost(term: Term) -> int:
    """How much it takes to write the term down. Of two that fit, the cheaper one is believed."""
    if isinstance(term, Operation):
        function, operands = term.function, term.operands
        free = any(
            isinstance(x, Constant) and (function, x.value) in FREE_CONSTANTS for x in operands
        )
        return max(operation_cost(function) + sum(map(cost, operands)) - free, 1)
    return constant_cost(term.value) if isinstance(term, Constant) else 1


def operation_cost(function: str) -> int:
    return _COSTS.get(function, 2)


@lru_cache(maxsize=1 << 14)
def free_variables(term: Term) -> tuple[str, ...]:
    """The names that the term reads. No name that it binds is ever that of another variable."""
    parts = list(subterms(term))
    binders = (target[0] for part in parts if (target := operands_of(part, "for", "lambda")))
    bound = {x for target in binders for x in subterms(target)}
    return tuple(dict.fromkeys(x.name for x in parts if isinstance(x, Variable) and x not in bound))


def fresh(name: str, taken: Collection[str]) -> Variable:
    """A variable of the search's own. It is printed as `name`, or as much like it as is free."""
    while f"<{name}>" in taken:
        name += "'"
    return Variable(f"<{name}>")


def rewritten(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with `change` applied to each part, from the leaves up."""
    if isinstance(term, Operation):
        term = op(term.function, *(rewritten(part, change) for part in term.operands))
    return change(term)


def replaced(term: Term, changes: Mapping[Term, Term]) -> Term:
    """The term with others in place of some of its parts, the largest first."""
    if term in changes or not isinstance(term, Operation):
        return changes.get(term, term)
    return op(term.function, *(replaced(part, changes) for part in term.operands))


def variants(term: Term, change: Callable[[Term], Iterator[Term]]) -> Iterator[Term]:
    """Each term that comes of changing one part of this one."""
    yield from change(term)
    if isinstance(term, Operation):
        for k, operand in enumerate(term.operands):
            for other in variants(operand, change):
                yield op(term.function, *term.operands[:k], other, *term.operands[k + 1 :])


def natural(term: Term, order: Sequence[str]) -> Term:
    """A term over numbers as people write it: `low + high`, `2 * i + 1`. Its value is the same."""

    def rank(part: Term) -> tuple[Any, ...]:
        names = [order.index(name) for name in free_variables(part) if name in order]
        chain = operands_of(part, "add", "subtract", "multiply")
        return isinstance(part, Constant), not chain, cost(part), names

    def ordered(part: Term) -> Term:
        if not isinstance(part, Operation) or part.function not in _COMMUTATIVE:
            return part
        operands = sorted(part.operands, key=rank)
        if part.function == "multiply" and isinstance(operands[-1], Constant):
            operands.reverse()
        return op(part.function, *operands)

    on_lists = any(operands_of(part, "make_list", "load_slice") for part in subterms(term))
    return term if on_lists else rewritten(term, ordered)
