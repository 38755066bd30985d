"""What a function is lowered to: a flat list of simple statements, with labels and jumps.

Terms within them change nothing, so only the order of the statements matters. The exception is a
function of the library that mutates, which stands only at the top of an assignment or an effect.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from algolearn.ir.expressions import Compare, Operation, Predicate, Term, Variable, sides
from algolearn.ir.origins import Line, Origin


@dataclass(eq=False, match_args=False)
class Statement:
    """The context fills in where each comes from."""

    origin: Origin = field(init=False)
    line: Line = field(init=False)


@dataclass(eq=False)
class Assign(Statement):
    """Computes all values, and then stores each. A target is a variable, a cell or a slice."""

    targets: list[Variable | Operation]
    values: list[Term]


@dataclass(eq=False)
class Effect(Statement):
    """Computes a value and drops it, since computing it may fail or change something."""

    value: Term


@dataclass(eq=False)
class Raise(Statement):
    """Ends the run with a fault."""

    cause: str


@dataclass(eq=False)
class Require(Statement):
    """Fails unless the value is true."""

    value: Term
    cause: str


@dataclass(eq=False)
class JumpLabel(Statement):
    pass


@dataclass(eq=False)
class Jump(Statement):
    target: JumpLabel


@dataclass(eq=False)
class Branch(Statement):
    """A decision, unless it is forced."""

    condition: Predicate
    yes: JumpLabel
    no: JumpLabel
    forced: bool = False


@dataclass(eq=False)
class Choose(Statement):
    """A decision that gives the value of `and`, `or`, `not` or a comparison."""

    target: Variable
    condition: Predicate
    text: str


@dataclass(eq=False)
class Settle(Statement):
    """Keeps what a comparison of containers says now, since a later part may change them."""

    comparison: Compare
    target: Variable


@dataclass(eq=False)
class Clear(Statement):
    """Zeroes the operands that short-circuiting skips, so that no feature shows a stale value."""

    registers: list[str]


@dataclass(eq=False)
class Invoke(Statement):
    callee: str
    arguments: list[Term]
    result: Variable | None
    text: str


@dataclass(eq=False)
class Define(Statement):
    """Marks where a nested function comes to be."""

    function: str


@dataclass(eq=False)
class Return(Statement):
    value: Term | None


def is_truth_test(comparison: Compare) -> bool:
    """Whether the source tests a value by itself, as in `if x`. That becomes `bool(x) != 0`."""
    left = comparison.left
    return isinstance(left, Operation) and left.function == "bool" and not left.text


def tested(comparison: Compare) -> Term:
    """The value that a truth test tests."""
    assert isinstance(comparison.left, Operation)
    return comparison.left.operands[0]


def terms_read(statement: Statement) -> Iterator[Term]:
    match statement:
        case Assign(targets, values):
            yield from values
            yield from (target for target in targets if isinstance(target, Operation))
        case Effect(value) | Require(value) | Return(value) if value:
            yield value
        case Branch(condition) | Choose(_, condition) | Settle(condition):
            yield from sides(condition)
        case Invoke(_, arguments):
            yield from arguments


def registers_written(statement: Statement) -> list[str]:
    match statement:
        case Assign(targets):
            return [target.name for target in targets if isinstance(target, Variable)]
        case Choose(target) | Settle(_, target) | Invoke(_, _, Variable() as target):
            return [target.name]
    return []


def reachable(statements: list[Statement]) -> list[Statement]:
    """The statements that some path reaches. A jump back only ever leads to one already reached."""
    kept: list[Statement] = []
    targets: set[Statement] = set()
    live = True
    for statement in statements:
        live = live or statement in targets
        if live:
            kept.append(statement)
            targets.update(jump_targets(statement))
            live = falls_through(statement)
    return kept


def falls_through(statement: Statement) -> bool:
    """Whether the statement after it in the list runs next."""
    return not isinstance(statement, Jump | Branch | Return | Raise)


def jump_targets(statement: Statement) -> list[JumpLabel]:
    if isinstance(statement, Branch):
        return [statement.yes, statement.no]
    return [statement.target] if isinstance(statement, Jump) else []
