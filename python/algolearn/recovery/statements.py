"""The statements of a recovered function. A term is None where nothing explains the log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from algolearn.ir.expressions import Operation, Term, Variable


@dataclass(frozen=True)
class Assign:
    """The target is a variable, a cell, a slice, or a tuple of those."""

    target: Term
    value: Term | None


@dataclass(frozen=True)
class Effect:
    """A call that is made for what it changes, or the deletion of a cell."""

    value: Term


@dataclass(frozen=True)
class Return:
    value: Term | None


@dataclass(frozen=True)
class Raise:
    exception: str


@dataclass(frozen=True)
class Break:
    pass


@dataclass(frozen=True)
class Continue:
    pass


@dataclass(frozen=True)
class If:
    value: Term | None
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


@dataclass(frozen=True)
class While:
    value: Term | None
    body: Sequence["Statement"]


@dataclass(frozen=True)
class For:
    target: Term
    value: Term | None
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


Statement = Assign | Effect | Return | Raise | Break | Continue | If | While | For
JUMPS = (Return, Raise, Break, Continue)


def nested(statements: Iterable[Statement]) -> Iterator[Statement]:
    """The statements, and all within them."""
    for statement in statements:
        yield statement
        for name in ("body", "otherwise"):
            yield from nested(getattr(statement, name, ()))


def terms_of(statements: Iterable[Statement]) -> Iterator[Term]:
    for statement in nested(statements):
        yield from (x for name in ("value", "target") if (x := getattr(statement, name, None)))


def mapped(statements: Iterable[Statement], change: Callable[[Term], Term]) -> list[Statement]:
    """The statements with each of their terms changed."""
    changed = []
    for statement in statements:
        own = vars(statement)
        fields: dict[str, Any] = {x: change(own[x]) for x in ("target", "value") if own.get(x)}
        fields |= {x: mapped(own[x], change) for x in ("body", "otherwise") if x in own}
        changed.append(replace(statement, **fields))
    return changed


def root(place: Term) -> str | None:
    """The variable of which this is a cell or a slice, or on which this method is called."""
    while isinstance(place, Operation) and place.operands:
        place = place.operands[0]
    return place.name if isinstance(place, Variable) else None
