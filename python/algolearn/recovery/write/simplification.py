"""Rewrites statements into the forms that people write. What they do stays the same.

The search finds `n > i` as readily as `i < n`, and either arm of an `if` may come first. Of such
equal forms this pass picks the usual one, and it drops what does nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import (
    JUMPS,
    Assignment,
    ForStatement,
    IfStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    WhileStatement,
    mapped,
    nested,
)
from algolearn.synthesis.terms.building import (
    NONE,
    OPPOSITES,
    ORDERS,
    free_variables,
    negated,
    op,
    operands_of,
    rewritten,
)
from algolearn.synthesis.terms.pricing import cost

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_TRUE, _FALSE = (ReturnStatement(Constant(x)) for x in (True, False))


def simplify(
    body: Sequence[Statement], activity: Mapping[str, int], total_order: bool
) -> list[Statement]:
    """`activity` says how often each variable gets a new value.

    Only with a `total_order` among the values that are compared is `not x < y` written `x >= y`.
    """
    plain = partial(_plain, activity=activity, total_order=total_order)
    body = mapped(body, lambda term: rewritten(term, plain))
    return _block(_without_last_return(body), total_order)


def _plain(term: Term, activity: Mapping[str, int], total_order: bool) -> Term:
    match term:
        case Operation("not", (Operation(relation) as test,)) if relation in ORDERS:
            return negated(test, total_order=total_order)
        case Operation(relation, (left, right)) if relation in _MIRRORED:
            return _oriented(relation, left, right, activity)
        case Operation("minimum" | "maximum" as function, parts):
            sums = [operands_of(x, "add") for x in parts]
            if all(sums) and len({x[1] for x in sums}) == 1 and isinstance(sums[0][1], Constant):
                return op("add", sums[0][1], op(function, *(x[0] for x in sums)))
    return term


def _oriented(relation: str, left: Term, right: Term, activity: Mapping[str, int]) -> Term:
    """What changes more often stands on the left: `i < n`, not `n > i`."""

    def rank(side: Term) -> tuple[float, int]:
        # The items of a comprehension change more often than any variable.
        names = free_variables(side)
        rates = (activity.get(x, math.inf if x.startswith("<") else 0) for x in names)
        # Of two that change alike, `setpoint - 0.5` is the bound.
        is_bound = any(isinstance(x, Constant) for x in operands_of(side, "add", "subtract"))
        return max(rates, default=-1), 0 if is_bound and len(names) == 1 else cost(side)

    letters = [operands_of(x, "ord") for x in (left, right)]
    if all(letters):
        left, right = letters[0][0], letters[1][0]
    if relation in ("==", "!=") and all(operands_of(x, "load_cell") for x in (left, right)):
        mirror = str(right) < str(left)
    else:
        mirror = rank(left) < rank(right)
    return op(_MIRRORED[relation], right, left) if mirror else op(relation, left, right)


def _ascending(term: Term, body: Sequence[Statement]) -> Term:
    """Of two variables that a loop moves towards each other, the lower is first: `low < high`."""
    moved = {x.target for x in nested(body) if isinstance(x, Assignment)}
    match term:
        case Operation(relation, (Variable() as left, Variable() as right)) if {
            left,
            right,
        } <= moved:
            if relation in (">", ">=") or (relation == "!=" and right.name < left.name):
                return op(_MIRRORED[relation], right, left)
    return term


def _is_truth(term: Term) -> bool:
    parts = operands_of(term, "and", "or")
    return all(map(_is_truth, parts)) if parts else bool(operands_of(term, *OPPOSITES, "not"))


def _without_last_return(body: Sequence[Statement]) -> list[Statement]:
    match body:
        case [*rest, ReturnStatement(value)] if value == NONE:
            return _without_last_return(rest)
        case [*rest, IfStatement() as last]:
            then, otherwise = map(_without_last_return, (last.body, last.otherwise))
            return [*rest, replace(last, body=then, otherwise=otherwise)]
    return list(body)


def _block(body: Sequence[Statement], total_order: bool) -> list[Statement]:
    block = partial(_block, total_order=total_order)
    simplified: list[Statement] = []
    for statement in body:
        match statement:
            case IfStatement(test, then, otherwise) if test:
                written = _conditional(test, block(then), block(otherwise), total_order)
                simplified += (replace(x, origin=x.origin or statement.origin) for x in written)
            case WhileStatement(test, inner):
                test = test and rewritten(test, partial(_ascending, body=inner))
                simplified.append(replace(statement, value=test, body=block(inner)))
            case ForStatement(_, _, inner, otherwise):
                simplified.append(replace(statement, body=block(inner), otherwise=block(otherwise)))
            case Assignment(target, value) if target == value:
                pass
            case _:
                simplified.append(statement)
    return simplified


def _jumps(body: Sequence[Statement]) -> bool:
    return bool(body) and isinstance(body[-1], JUMPS)


def _conditional(
    test: Term, then: list[Statement], otherwise: list[Statement], total_order: bool
) -> list[Statement]:
    if then and then[-1:] == otherwise[-1:]:
        return [*_conditional(test, then[:-1], otherwise[:-1], total_order), then[-1]]
    if not then and not otherwise and not any(operands_of(x, "call") for x in subterms(test)):
        return []
    # The last case of a step function's states stays a case like the others.
    last_case = otherwise == [RaiseStatement("ValueError")] and otherwise[0].origin is None
    opposite = negated(test, total_order=total_order)
    if (then, otherwise) in (([_TRUE], [_FALSE]), ([_FALSE], [_TRUE])):
        result = test if then == [_TRUE] else opposite
        return [ReturnStatement(result if _is_truth(result) else op("bool", result))]
    if not last_case and _awkwardness(test, then, otherwise) > _awkwardness(
        opposite, otherwise, then
    ):
        test, then, otherwise = opposite, otherwise, then
    match test:
        case Operation("!=", (Operation("bit_and") as bits, Constant(0))):
            test = bits
    if _jumps(then):
        return [IfStatement(test, then), *otherwise]
    return [IfStatement(test, then, otherwise)]


def _awkwardness(
    test: Term, then: list[Statement], otherwise: list[Statement]
) -> tuple[float, ...]:
    """The arm that leaves, or the shorter of two that do, goes first, and a further `if` last."""
    leaving = len(list(nested(then))) if _jumps(then) else math.inf
    chained = (
        len(then) == 1
        and isinstance(then[0], IfStatement)
        and bool(otherwise)
        and not operands_of(test, "==")
    )
    negative = operands_of(test, "not", "!=", "or", "is_no_member", ">=", "<=")
    return not then, leaving, chained, bool(negative)
