"""Builds terms and takes them apart.

A term is a tree of operations over variables and constants. It never changes, so each function here
makes a new one. A condition is a term too, whose value is taken as true or false.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.synthesis.terms.values import CONTAINERS

NONE, ZERO, ONE, TWO, MINUS_ONE = map(Constant, (None, 0, 1, 2, -1))
OPPOSITES = {"<": ">=", "<=": ">", "==": "!=", "is_member": "is_no_member"}
OPPOSITES |= {"identical": "not_identical"}
OPPOSITES |= {opposite: relation for relation, opposite in OPPOSITES.items()}
# What a relation becomes when its sides change places.
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
ORDERS = ("<", "<=", ">", ">=")
BITWISE = ("bit_and", "bit_or", "bit_xor")
SHIFTS = ("shift_left", "shift_right")


def op(function: str, *operands: Term) -> Operation:
    return Operation(function, operands)


def cell(container: Term, index: Term) -> Operation:
    return op("load_cell", container, index)


def sliced(container: Term, low: Term = NONE, high: Term = NONE, step: Term = NONE) -> Operation:
    return op("load_slice", container, NONE if low == ZERO else low, high, step)


def tupled(terms: Sequence[Term]) -> Term:
    """A tuple of the terms, or the term itself if there is just one."""
    return terms[0] if len(terms) == 1 else op("make_tuple", *terms)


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


def negated(test: Term, *, total_order: bool = False) -> Term:
    """The opposite condition, with `not` moved inwards.

    `x < y` and `x >= y` are both false if a side is NaN. So one becomes the other only if the
    caller knows the values to be in a `total_order`, or checks the result.
    """
    negate = partial(negated, total_order=total_order)
    match test:
        case Constant(value):
            return Constant(not value)
        case Operation("not", (operand,)):
            return operand
        case Operation("and" | "or" as function, parts):
            return joined("or" if function == "and" else "and", *map(negate, parts))
        case Operation("any" | "all" as function, (Operation("generator", (item, *clauses)),)):
            dual = "all" if function == "any" else "any"
            return op(dual, op("generator", negate(item), *clauses))
        case Operation(function, operands) if function in OPPOSITES:
            if total_order or function not in ORDERS:
                return op(OPPOSITES[function], *operands)
    return op("not", test)


def is_among(subject: Term, values: Sequence[Any]) -> Term:
    if len(values) == 1:
        return op("==", subject, literal(values[0]))
    return op("is_member", subject, literal(tuple(values)))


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


def is_fresh(name: str) -> bool:
    """Whether the variable is the search's own, and not the log's."""
    return name.startswith("<")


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


def in_each_arm(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term changed, or each of its arms if it is `x if c else y`."""
    if choice := operands_of(term, "choose"):
        return op("choose", choice[0], *(in_each_arm(x, change) for x in choice[1:]))
    return change(term)


def variants(term: Term, change: Callable[[Term], Iterator[Term]]) -> Iterator[Term]:
    """Each term that comes of changing one part of this one."""
    yield from change(term)
    if isinstance(term, Operation):
        for k, operand in enumerate(term.operands):
            for other in variants(operand, change):
                yield op(term.function, *term.operands[:k], other, *term.operands[k + 1 :])
