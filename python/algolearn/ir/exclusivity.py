"""Checks that exactly one of a node's predicates holds, whatever values the properties take.

A comparison depends only on whether its left side is below, at or above its right side. So the
check splits into these three cases for each comparison that it meets, and drops a case that no
integers satisfy. A case in which no predicate holds, or several do, is a counterexample.
"""

from collections.abc import Container, Sequence

from algolearn.errors import GraphError
from algolearn.ir.expressions import (
    Compare,
    Constant,
    Not,
    Or,
    Predicate,
    Term,
    Variable,
    conditions_of,
    sides,
)
from algolearn.ir.library import RELATIONS

MAX_CASES = 20_000

# The sign of left - right, for each pair of operands that a case has fixed.
Signs = dict[tuple[Term, Term], int]


def counterexample(
    predicates: Sequence[Predicate], reals: Container[str] = ()
) -> dict[str, int] | None:
    """Values of properties for which no predicate holds, or several do."""
    if conditions_of(predicates) is not None:
        return None
    if not all(_is_integer(side, reals) for predicate in predicates for side in sides(predicate)):
        raise GraphError("its predicates compare more than integers; build them with first_match")
    pending: list[Signs] = [{}]
    for _ in range(MAX_CASES):
        if not pending:
            return None
        signs = pending.pop()
        values = _solve(signs)
        if values is None:
            continue
        outcomes = [_outcome(predicate, signs) for predicate in predicates]
        unknown = next((o for o in outcomes if isinstance(o, Compare)), None)
        if unknown:
            pending += [{**signs, (unknown.left, unknown.right): sign} for sign in (-1, 0, 1)]
        elif outcomes.count(True) != 1:
            return values
    raise GraphError("its predicates have too many cases to check; build them with first_match")


def _is_integer(side: Term, reals: Container[str]) -> bool:
    if isinstance(side, Variable):
        return side.name not in reals
    return isinstance(side, Constant) and isinstance(side.value, int)


def _outcome(predicate: Predicate, signs: Signs) -> bool | Compare:
    """The predicate's truth, or the first comparison that it needs and the signs leave open."""
    if isinstance(predicate, Compare):
        sign = signs.get((predicate.left, predicate.right))
        return predicate if sign is None else RELATIONS[predicate.relation](sign, 0)
    if isinstance(predicate, Not):
        outcome = _outcome(predicate.part, signs)
        return outcome if isinstance(outcome, Compare) else not outcome
    neutral = not isinstance(predicate, Or)
    outcomes = (_outcome(part, signs) for part in predicate.parts)
    return next((outcome for outcome in outcomes if outcome is not neutral), neutral)


def _solve(signs: Signs) -> dict[str, int] | None:
    """Integers with these signs, by Bellman-Ford on bounds x <= y + gap. None stands for zero."""
    bounds: list[tuple[str | None, str | None, int]] = []
    for pair, sign in signs.items():
        (x, a), (y, b) = (
            (None, side.value) if isinstance(side, Constant) else (str(side), 0) for side in pair
        )
        if sign <= 0:
            bounds.append((x, y, b - a + sign))
        if sign >= 0:
            bounds.append((y, x, a - b - sign))
    values = {None: 0} | {name: 0 for x, y, _ in bounds for name in (x, y)}
    for _ in range(len(values) + 1):
        broken = [(x, y, gap) for x, y, gap in bounds if values[x] > values[y] + gap]
        if not broken:
            return {x: value - values[None] for x, value in values.items() if x is not None}
        for x, y, gap in broken:
            values[x] = min(values[x], values[y] + gap)
    return None
