"""Formulas: predicates over a table's columns. An atom is a comparison, or the `Not` of one."""

from collections.abc import Callable, Iterator

from algolearn.files.arrays import Features
from algolearn.ir.expressions import (
    ALWAYS,
    And,
    Compare,
    Not,
    Or,
    Predicate,
    Variable,
    negation,
    sides,
)
from algolearn.synthesis.evaluation import column_of, compare, side_values

NEVER = negation(ALWAYS)

Connective = type[And] | type[Or]


def join(connective: Connective, *formulas: Predicate) -> Predicate:
    """The formulas as one, flat and without parts that change nothing."""
    neutral = ALWAYS if connective is And else NEVER
    parts: list[Predicate] = []
    for formula in formulas:
        if isinstance(formula, And | Or) and isinstance(formula, connective):
            parts += formula.parts
        elif formula != neutral:
            parts.append(formula)
    if len(parts) > 1:
        return connective(tuple(parts))
    return parts[0] if parts else neutral


def atoms(formula: Predicate) -> Iterator[Predicate]:
    if isinstance(formula, And | Or):
        for part in formula.parts:
            yield from atoms(part)
    else:
        yield formula


def map_atoms(formula: Predicate, change: Callable[[Predicate], Predicate]) -> Predicate:
    if isinstance(formula, And | Or):
        return join(type(formula), *(map_atoms(part, change) for part in formula.parts))
    return change(formula)


def opposite(test: Compare, features: Features) -> Predicate:
    """The atom that holds on just the other rows. With a NaN, `not a < b` is not `a >= b`."""
    values = (side_values(side, features) for side in (test.left, test.right))
    if test.relation in ("==", "!=") or all(compare(x, "==", x).all() for x in values):
        return negation(test)
    return Not(test)


def tidy(formula: Predicate) -> Predicate:
    """The same formula with the smaller of two features on the left, and early columns first."""
    match formula:
        case Compare(Variable() as left, ">" | ">=" as relation, Variable() as right):
            return Compare(right, relation.replace(">", "<"), left)
        case Not(part):
            return Not(tidy(part))
        case And(parts) | Or(parts):
            return type(formula)(tuple(sorted(map(tidy, parts), key=_latest_columns)))
    return formula


def _latest_columns(formula: Predicate) -> list[int]:
    plain = (side for side in sides(formula) if isinstance(side, Variable))
    return sorted((column_of(side.name) for side in plain), reverse=True)
