"""The statements of a recovered function, and what each reads and writes.

They mirror Python's own, nested as in its syntax tree. A term is None where nothing explains the
log. A variable whose name is in angle brackets is the search's own, and not the log's.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from algolearn.ir.expressions import Operation, Term, Variable, subterms
from algolearn.synthesis.terms.building import MINUS_ONE, ZERO, cell, op, operands_of, replaced


@dataclass(frozen=True, kw_only=True)
class _Placed:
    """`origin` is the place in the draft that a statement was written for. It is no part of it."""

    origin: Hashable = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Assignment(_Placed):
    """The target is a variable, a cell, a slice, or a tuple of those."""

    target: Term
    value: Term | None


@dataclass(frozen=True)
class ExpressionStatement(_Placed):
    """A call that is made for what it changes, or the deletion of a cell."""

    value: Term


@dataclass(frozen=True)
class ReturnStatement(_Placed):
    value: Term | None


@dataclass(frozen=True)
class RaiseStatement(_Placed):
    exception: str
    message: str = ""


@dataclass(frozen=True)
class BreakStatement(_Placed):
    pass


@dataclass(frozen=True)
class ContinueStatement(_Placed):
    pass


@dataclass(frozen=True)
class IfStatement(_Placed):
    value: Term | None
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


@dataclass(frozen=True)
class WhileStatement(_Placed):
    value: Term | None
    body: Sequence["Statement"]


@dataclass(frozen=True)
class ForStatement(_Placed):
    target: Term
    value: Term | None
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


Statement = (
    Assignment
    | ExpressionStatement
    | ReturnStatement
    | RaiseStatement
    | BreakStatement
    | ContinueStatement
    | IfStatement
    | WhileStatement
    | ForStatement
)
JUMPS = (ReturnStatement, RaiseStatement, BreakStatement, ContinueStatement)
# It stands for a term that nothing explains. No program defines it, so one that has it fails there.
UNEXPLAINED = Variable("<UNEXPLAINED>")


def nested(statements: Iterable[Statement]) -> Iterator[Statement]:
    """The statements, and all within them."""
    for statement in statements:
        yield statement
        if isinstance(statement, IfStatement | WhileStatement | ForStatement):
            yield from nested(statement.body)
        if isinstance(statement, IfStatement | ForStatement):
            yield from nested(statement.otherwise)


def unexplained_assignments(statements: Iterable[Statement]) -> list[Assignment]:
    return [x for x in nested(statements) if isinstance(x, Assignment) and x.value is None]


def values_after(statements: Iterable[Statement]) -> dict[Term, Term]:
    """The variables that they assign, each as a term of the values before. Stores are left out."""
    values: dict[Term, Term] = {}
    for statement in statements:
        own: dict[Term, Term] = {}
        match statement:
            case Assignment(target, value) if value:
                parts = (
                    operands_of(value, "make_tuple")
                    if operands_of(target, "make_tuple")
                    else [value]
                )
                own = dict(zip(targets_of(statement), parts, strict=False))
            case IfStatement(test, body, otherwise) if test:
                arms = values_after(body), values_after(otherwise)
                own = {
                    x: op("choose", test, *(y.get(x, x) for y in arms)) for x in arms[0] | arms[1]
                }
        values |= {x: replaced(y, values) for x, y in own.items() if isinstance(x, Variable)}
    return values


def term_of(statement: Statement) -> Term | None:
    """What the statement works out first: its value, its test, or what it runs over."""
    return (
        None
        if isinstance(statement, RaiseStatement | BreakStatement | ContinueStatement)
        else statement.value
    )


def terms_of(statements: Iterable[Statement]) -> Iterator[Term]:
    for statement in nested(statements):
        if term := term_of(statement):
            yield term
        if isinstance(statement, Assignment | ForStatement):
            yield statement.target


def mapped(statements: Iterable[Statement], change: Callable[[Term], Term]) -> list[Statement]:
    """The statements with each of their terms changed."""
    return [replace(_mapped(x, change), origin=x.origin) for x in statements]


def placed(statements: Iterable[Statement], origin: Hashable) -> list[Statement]:
    """The statements with this origin, and likewise those within them."""
    return [
        replace(
            x, body=placed(x.body, origin), otherwise=placed(x.otherwise, origin), origin=origin
        )
        if isinstance(x, IfStatement)
        else replace(x, origin=origin)
        for x in statements
    ]


def refusal(message: str) -> RaiseStatement:
    return RaiseStatement("NotImplementedError", message)


def is_guard(statement: Statement | None) -> bool:
    match statement:
        case IfStatement(_, [RaiseStatement("NotImplementedError")], []):
            return True
    return False


def _mapped(statement: Statement, change: Callable[[Term], Term]) -> Statement:
    match statement:
        case Assignment(target, value):
            return Assignment(change(target), value and change(value))
        case ExpressionStatement(value):
            return ExpressionStatement(change(value))
        case ReturnStatement(value):
            return ReturnStatement(value and change(value))
        case IfStatement(test, body, otherwise):
            return IfStatement(
                test and change(test), mapped(body, change), mapped(otherwise, change)
            )
        case WhileStatement(test, body):
            return WhileStatement(test and change(test), mapped(body, change))
        case ForStatement(target, items, body, otherwise):
            blocks = mapped(body, change), mapped(otherwise, change)
            return ForStatement(change(target), items and change(items), *blocks)
    return statement


def root(place: Term) -> str | None:
    """The variable of which this is a cell or a slice, or on which this method is called."""
    while isinstance(place, Operation) and place.operands:
        place = place.operands[0]
    return place.name if isinstance(place, Variable) else None


def removed_item(update: Statement) -> Term | None:
    """The cell that a `pop` of any kind takes out."""
    match update:
        case ExpressionStatement(Operation(".pop", (place,))):
            return cell(place, MINUS_ONE)
        case ExpressionStatement(Operation(".pop", (place, index))):
            return cell(place, index)
        case ExpressionStatement(Operation(".popleft" | "heapq.heappop", (place,))):
            return cell(place, ZERO)
    return None


def targets_of(update: Statement) -> tuple[Term, ...]:
    if isinstance(update, Assignment):
        return operands_of(update.target, "make_tuple") or (update.target,)
    return ()


def written_by(update: Statement, rebinding: bool = True) -> set[str]:
    """The variables whose containers a statement changes, and with `rebinding` those it assigns."""
    changing = (
        x
        for term in terms_of([update])
        for x in subterms(term)
        if removed_item(ExpressionStatement(x))
    )
    targets = (x for x in targets_of(update) if rebinding or not isinstance(x, Variable))
    places = [*targets, *changing]
    if isinstance(update, ExpressionStatement):
        places.append(update.value)
    return {name for place in places if (name := root(place))}
