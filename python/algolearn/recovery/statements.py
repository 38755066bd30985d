"""The statements of a recovered function, which hold expressions over the log's columns."""

from dataclasses import dataclass

from algolearn.ir.expressions import Predicate, Term, Variable


@dataclass(frozen=True)
class Assign:
    """All targets get their values at once. A value is None if nothing explains it."""

    targets: tuple[Variable, ...]
    values: tuple[Term | None, ...]


@dataclass(frozen=True)
class Return:
    values: tuple[Term, ...]


@dataclass(frozen=True)
class Break:
    pass


@dataclass(frozen=True)
class Continue:
    pass


@dataclass(frozen=True)
class If:
    test: Predicate
    body: list["Statement"]
    otherwise: list["Statement"]
    remark: str = ""


@dataclass(frozen=True)
class While:
    test: Predicate
    body: list["Statement"]
    remark: str = ""


Statement = Assign | Return | Break | Continue | If | While
