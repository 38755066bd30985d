"""Predicates: comparisons of properties and constants, joined by and, or and not."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from algolearn.errors import GraphError
from algolearn.graph.algebra import Line, fits

RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}

Operand = int | str  # A constant, or the name of a property.


@dataclass(frozen=True)
class Compare:
    left: Operand
    relation: str
    right: Operand
    line: Line | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.relation, str) or self.relation not in RELATIONS:
            raise GraphError(f"unknown relation {self.relation!r}")
        for operand in (self.left, self.right):
            if not (isinstance(operand, str) or (isinstance(operand, int) and fits(operand))):
                raise GraphError(f"{operand!r} is neither a property's name nor a 64-bit integer")

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


@dataclass(frozen=True)
class And:
    parts: tuple["Predicate", ...]

    def __str__(self) -> str:
        return " and ".join(f"({p})" if isinstance(p, Or) else str(p) for p in self.parts)


@dataclass(frozen=True)
class Or:
    parts: tuple["Predicate", ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.parts))


@dataclass(frozen=True)
class Not:
    part: "Predicate"

    def __str__(self) -> str:
        return f"not ({self.part})"


Predicate = Compare | And | Or | Not
ALWAYS = Compare(0, "==", 0)


def all_of(parts: Sequence[Predicate]) -> Predicate:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def any_of(parts: Sequence[Predicate]) -> Predicate:
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def holds(predicate: Predicate, read: Callable[[str], int]) -> bool:
    """`read` gives a property's value. Parts that short-circuiting skips are not read."""
    match predicate:
        case And(parts):
            return all(holds(part, read) for part in parts)
        case Or(parts):
            return any(holds(part, read) for part in parts)
        case Not(part):
            return not holds(part, read)
    left, right = (read(x) if isinstance(x, str) else x for x in (predicate.left, predicate.right))
    return RELATIONS[predicate.relation](left, right)


def comparisons(predicate: Predicate) -> Iterator[Compare]:
    match predicate:
        case Compare():
            yield predicate
        case Not(part):
            yield from comparisons(part)
        case And(parts) | Or(parts) if isinstance(parts, tuple) and parts:
            for part in parts:
                yield from comparisons(part)
        case _:
            raise GraphError(f"{predicate!r} is not a predicate")


def rename(predicate: Predicate, name: Callable[[str], str]) -> Predicate:
    """The same predicate with each property under its new name."""
    match predicate:
        case And(parts) | Or(parts):
            return type(predicate)(tuple(rename(part, name) for part in parts))
        case Not(part):
            return Not(rename(part, name))
    left, right = (name(x) if isinstance(x, str) else x for x in (predicate.left, predicate.right))
    return Compare(left, predicate.relation, right, predicate.line)


def first_match(conditions: Sequence[Predicate]) -> list[Predicate]:
    """The predicates of if, elif, ..., else. Exactly one holds, whatever the conditions are."""
    if not conditions:
        return [ALWAYS]
    failed = [Not(condition) for condition in conditions]
    return [all_of([*failed[:i], c]) for i, c in enumerate(conditions)] + [all_of(failed)]


def conditions_of(predicates: Sequence[Predicate]) -> list[Predicate] | None:
    """The inverse of `first_match`, for predicates that have its form."""
    conditions = [
        predicate.parts[-1] if i and isinstance(predicate, And) else predicate
        for i, predicate in enumerate(predicates[:-1])
    ]
    return conditions if first_match(conditions) == list(predicates) else None
