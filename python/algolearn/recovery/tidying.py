"""Rewrites statements into the forms that people write. What they do stays the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.recovery.statements import (
    JUMPS,
    Assign,
    For,
    If,
    Raise,
    Return,
    Statement,
    While,
    mapped,
    nested,
)
from algolearn.synthesis.terms.building import (
    NONE,
    cost,
    free_variables,
    negated,
    op,
    operands_of,
    rewritten,
)

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}


def tidy(body: Sequence[Statement], activity: Mapping[str, int]) -> list[Statement]:
    """`activity` says how often each variable gets a new value."""

    def motion(side: Term) -> tuple[float, int]:
        # The items of a comprehension move faster than any variable.
        rates = (
            activity.get(x, math.inf if x.startswith("<") else 0) for x in free_variables(side)
        )
        return max(rates, default=-1), cost(side)

    def plain(term: Term) -> Term:
        match term:
            # What moves stands on the left: `i < n`, not `n > i`.
            case Operation(relation, (left, right)) if relation in _MIRRORED:
                letters = [operands_of(x, "ord") for x in (left, right)]
                if all(letters):
                    left, right = letters[0][0], letters[1][0]
                cells = all(operands_of(x, "load_cell") for x in (left, right))
                if cells and relation in ("==", "!="):
                    mirror = str(right) < str(left)
                else:
                    mirror = motion(left) < motion(right)
                if mirror:
                    return op(_MIRRORED[relation], right, left)
                return op(relation, left, right)
            case Operation("minimum" | "maximum" as function, parts):
                sums = [operands_of(x, "add") for x in parts]
                if (
                    all(sums)
                    and len({x[1] for x in sums}) == 1
                    and isinstance(sums[0][1], Constant)
                ):
                    return op("add", sums[0][1], op(function, *(x[0] for x in sums)))
        return term

    return _block(_without_last_return(mapped(body, lambda term: rewritten(term, plain))))


def _without_last_return(body: Sequence[Statement]) -> list[Statement]:
    match body:
        case [*rest, Return(value)] if value == NONE:
            return _without_last_return(rest)
        case [*rest, If(test, then, otherwise)]:
            return [*rest, If(test, *map(_without_last_return, (then, otherwise)))]
    return list(body)


def _block(body: Sequence[Statement]) -> list[Statement]:
    tidied: list[Statement] = []
    for statement in body:
        match statement:
            case If(test, then, otherwise) if test:
                tidied += _conditional(test, _block(then), _block(otherwise))
            case While(_, inner):
                tidied.append(replace(statement, body=_block(inner)))
            case For(_, _, inner, otherwise):
                tidied.append(replace(statement, body=_block(inner), otherwise=_block(otherwise)))
            case Assign(target, value) if target == value:
                pass
            case _:
                tidied.append(statement)
    return tidied


def _jumps(body: Sequence[Statement]) -> bool:
    return bool(body) and isinstance(body[-1], JUMPS)


def _conditional(test: Term, then: list[Statement], otherwise: list[Statement]) -> list[Statement]:
    if then and then[-1:] == otherwise[-1:]:
        return [*_conditional(test, then[:-1], otherwise[:-1]), then[-1]]
    if not then and not otherwise and not any(operands_of(x, "call") for x in subterms(test)):
        return []
    # The last case of a step function's states stays a case like the others.
    last_case = operands_of(test, "==") and otherwise == [Raise("ValueError")]
    if not last_case and _awkward(test, then, otherwise) > _awkward(negated(test), otherwise, then):
        test, then, otherwise = negated(test), otherwise, then
    if _jumps(then):
        return [If(test, then), *otherwise]
    return [If(test, then, otherwise)]


def _awkward(test: Term, then: list[Statement], otherwise: list[Statement]) -> tuple[int, ...]:
    """The arm that leaves, or the shorter of two that do, goes first, and a further `if` last."""
    leaving = len(list(nested(then))) if _jumps(then) else 10**6
    chained = (
        len(then) == 1
        and isinstance(then[0], If)
        and bool(otherwise)
        and not operands_of(test, "==")
    )
    negative = operands_of(test, "not", "!=", "or", "is_no_member", ">=", "<=")
    return not then, leaving, chained, bool(negative)
