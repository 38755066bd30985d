"""Cursors step through a range or a container. Several can go side by side, as in `zip`."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from algolearn.compiler.conditions import decide
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.iterators import (
    ARRANGEMENTS,
    VIEWS,
    lazy_name,
)
from algolearn.compiler.statements import Assign, Label, Require
from algolearn.ir.expressions import (
    ALWAYS,
    And,
    Compare,
    Constant,
    Operation,
    Or,
    Predicate,
    Term,
    Variable,
    all_of,
)


@dataclass(frozen=True)
class Header:
    """What a loop's source needs to know of the loop."""

    name: str = "item"  # Its features are named after this.
    forced: bool = False  # Whether the source does not show the loop, so that it decides nothing.
    # The variables that the body assigns to, if they are known.
    changing: frozenset[str] | None = None
    # The loop's variable, if it can be the counter of a range itself.
    counter: Variable | None = None


@dataclass
class Cursor:
    """A place in a source: the test for another item, that item, and the move to the next."""

    test: Predicate
    item: Term
    # Each counter with its step, and words for the move.
    moves: list[tuple[Variable, Term, str]]
    checks: list[Callable[[], object]] = field(default_factory=list)


def cursor_of(frame: Frame, source: ast.expr, header: Header) -> Cursor:
    name = lazy_name(frame, source)
    match name, source:
        case None, _:
            return over_container(frame, frame.term(source), "keys", header, backwards=False)
        case str(), ast.Call(ast.Attribute(table)) if name in VIEWS:
            return _over_view(frame, table, name, header, backwards=False)
        case "range", ast.Call() as call:
            return _over_range(frame, range_bounds(frame, call), header)
        case "reversed", ast.Call(_, [items], []):
            return _reversed(frame, items, header)
        case "zip", ast.Call(
            _, [_, *_] as parts, [] | [ast.keyword("strict", ast.Constant(False))]
        ):
            match parts:
                case [ast.Starred(rows)]:
                    return _over_columns(frame, rows, header)
            return zip_cursor(frame, parts, header)
        case "count", ast.Call(_, [] | [_] | [_, _] as given, []):
            defaults: list[Term] = [frame.constant(0), frame.constant(1)]
            start, step = frame.operands(given) + defaults[len(given) :]
            counter, step = frame.store("next", start), frame.store("step", step)
            for number in (counter, step):
                frame.emit(Require(frame.has_type(number, int, float), "unsupported"))
            return Cursor(ALWAYS, counter, [(counter, step, f"{header.name}.next += step")])
        case str(), _ if name in (*ARRANGEMENTS, "range"):
            return over_container(frame, frame.collected(source), "keys", header, backwards=False)
    raise Refusal(source, f"this use of {name} is not supported; make a list of its items first")


def zip_cursor(frame: Frame, parts: Sequence[ast.expr], header: Header) -> Cursor:
    cursors = [cursor_of(frame, part, replace(header, counter=None)) for part in parts]
    return Cursor(
        all_of([cursor.test for cursor in cursors]),
        Operation("make_tuple", tuple(cursor.item for cursor in cursors), line=frame.line),
        [move for cursor in cursors for move in cursor.moves],
        [check for cursor in cursors for check in cursor.checks],
    )


def range_bounds(frame: Frame, call: ast.Call) -> list[Term]:
    """The start, the stop and the step."""
    if call.keywords or not 1 <= len(call.args) <= 3:
        raise Refusal(call, f"range() cannot take {len(call.args)} arguments, or keywords")
    bounds: list[Term] = [
        replace(frame.operation("operator.index", term), text=frame.source.quote(node))
        for node, term in zip(call.args, frame.operands(call.args), strict=True)
    ]
    if len(bounds) == 1:
        bounds.insert(0, frame.constant(0))
    return [*bounds, frame.constant(1)][:3]


def _over_range(frame: Frame, bounds: list[Term], header: Header) -> Cursor:
    name, (start, stop, step) = header.name, bounds

    def text(term: Term) -> str:
        return str(term) if isinstance(term, Constant) else term.text

    def read_once(term: Term, role: str) -> Term:
        """Python reads a bound once, so the body must not be able to move it."""
        match term:
            case Operation("operator.index", (Variable(register) as plain,)) if (
                header.changing is not None and register not in header.changing
            ) and frame.is_fixed(plain):
                pass
            case Constant():
                pass
            case _:
                with frame.step(f"{name}.{role} = {text(term)}"):
                    term = frame.store(role, term)
        return replace(term, text=f"{name}.{role}")

    stop, step = read_once(stop, "stop"), read_once(step, "step")
    amount = step.value if isinstance(step, Constant) and isinstance(step.value, int) else None
    if not amount:
        with frame.step(f"require {text(step)} != 0"):
            frame.emit(Require(step, "zero_step"))
    shown = name if header.counter else f"{name}.next"
    counter = replace(header.counter or frame.temporary("next"), text=f"{name}.next")
    with frame.step(f"{shown} = {text(start)}"):
        frame.emit(Assign([counter], [start]))

    below, above = (Compare(counter, relation, stop, frame.line) for relation in "<>")
    if amount is None:
        up, down = (Compare(step, relation, 0, frame.line) for relation in "><")
        test = Or((And((up, below)), And((down, above))))
        return Cursor(test, counter, [(counter, step, f"{shown} += {name}.step")])
    move = f"{shown} {'-' if amount < 0 else '+'}= {abs(amount)}"
    return Cursor(below if amount > 0 else above, counter, [(counter, step, move)])


def _reversed(frame: Frame, source: ast.expr, header: Header) -> Cursor:
    name = lazy_name(frame, source)
    match name, source:
        case "range", ast.Call(_, [_] | [_, _]) as call:
            first, last = (
                replace(
                    frame.operation("subtract", bound, frame.constant(1)),
                    text=f"{bound.text or 0} - 1",
                )
                for bound in range_bounds(frame, call)[:2]
            )
            return _over_range(frame, [last, first, frame.constant(-1)], header)
        case str(), ast.Call(ast.Attribute(table)) if name in VIEWS:
            return _over_view(frame, table, name, header, backwards=True)
        case None | "range", _:
            return over_container(frame, frame.collected(source), "keys", header, backwards=True)
    raise Refusal(source, f"Python cannot reverse a {name}; make a list of its items first")


def _over_view(frame: Frame, table: ast.expr, view: str, header: Header, backwards: bool) -> Cursor:
    container = frame.operation("as_dict", frame.term(table), node=table)
    return over_container(frame, container, view, header, backwards)


def over_container(frame: Frame, term: Term, view: str, header: Header, backwards: bool) -> Cursor:
    """A list is read by position, so the loop sees it grow or shrink, as Python's does."""
    name, operation, one = header.name, frame.operation, frame.constant(1)
    container = frame.store("container", term)
    version = frame.store("version", operation("version", container))
    items = frame.store("items", operation("reversible" if backwards else "iterable", container))
    length = replace(operation("length", items), text=f"{name}.stop")
    first = operation("subtract", length, one) if backwards else frame.constant(0)
    position = replace(frame.store("next", first), text=f"{name}.next")
    item = key = operation("load_cell", items, position)
    if view != "keys":
        value = operation("load_cell", container, key)
        item = value if view == "values" else operation("make_tuple", key, value)
    test = (
        Compare(position, ">=", 0, frame.line)
        if backwards
        else Compare(position, "<", length, frame.line)
    )
    move = (
        position,
        frame.constant(-1 if backwards else 1),
        f"{name}.next {'-' if backwards else '+'}= 1",
    )
    checks: list[Callable[[], object]] = [partial(operation, "check_version", container, version)]
    if backwards:
        checks.append(partial(_end_if_gone, frame, position, length))
    return Cursor(test, item, [move], checks)


def _end_if_gone(frame: Frame, position: Variable, length: Term) -> None:
    """A loop from the back ends if its list has shrunk past its position."""
    gone, there = Label(), Label()
    decide(frame, Compare(position, ">=", length, frame.line), gone, there, forced=True)
    frame.emit(gone, Assign([position], [frame.constant(-1)]), there)


def _over_columns(frame: Frame, source: ast.expr, header: Header) -> Cursor:
    name = header.name
    rows = frame.store("rows", frame.operation("list", frame.collected(source)))
    position = replace(frame.store("next", frame.constant(0)), text=f"{name}.next")
    stop = replace(frame.operation("shortest", rows), text=f"{name}.stop")
    return Cursor(
        Compare(position, "<", stop, frame.line),
        frame.operation("column", rows, position),
        [(position, frame.constant(1), f"{name}.next += 1")],
    )
