"""Cursors step through a range or a container.

A cursor is the three parts of a `for` loop in C: the test for another item, that item, and the move
to the next. Several can go side by side in one loop, which is how `zip` is lowered.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Assign, JumpLabel, Require
from algolearn.compiler.lower_conditions import decide
from algolearn.compiler.lower_iterators import ARRANGEMENTS, VIEWS, lazy_name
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
class LoopInfo:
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


def cursor_of(context: LoweringContext, source: ast.expr, info: LoopInfo) -> Cursor:
    name = lazy_name(context, source)
    match name, source:
        case None, _:
            return over_container(context, context.term(source), "keys", info, backwards=False)
        case str(), ast.Call(ast.Attribute(table)) if name in VIEWS:
            return _over_view(context, table, name, info, backwards=False)
        case "range", ast.Call() as call:
            return _over_range(context, range_bounds(context, call), info)
        case "reversed", ast.Call(_, [items], []):
            return _reversed(context, items, info)
        case "zip", ast.Call(
            _, [_, *_] as parts, [] | [ast.keyword("strict", ast.Constant(False))]
        ):
            match parts:
                case [ast.Starred(rows)]:
                    return _over_columns(context, rows, info)
            return zip_cursor(context, parts, info)
        case "count", ast.Call(_, [] | [_] | [_, _] as given, []):
            defaults: list[Term] = [context.constant(0), context.constant(1)]
            start, step = context.operands(given) + defaults[len(given) :]
            counter, step = context.store("next", start), context.store("step", step)
            for number in (counter, step):
                context.emit(Require(context.has_type(number, int, float), "unsupported"))
            return Cursor(ALWAYS, counter, [(counter, step, f"{info.name}.next += step")])
        case str(), _ if name in (*ARRANGEMENTS, "range"):
            return over_container(context, context.collected(source), "keys", info, backwards=False)
    raise Refusal(source, f"this use of {name} is not supported; make a list of its items first")


def zip_cursor(context: LoweringContext, parts: Sequence[ast.expr], info: LoopInfo) -> Cursor:
    cursors = [cursor_of(context, part, replace(info, counter=None)) for part in parts]
    return Cursor(
        all_of([cursor.test for cursor in cursors]),
        Operation("make_tuple", tuple(cursor.item for cursor in cursors), line=context.line),
        [move for cursor in cursors for move in cursor.moves],
        [check for cursor in cursors for check in cursor.checks],
    )


def range_bounds(context: LoweringContext, call: ast.Call) -> list[Term]:
    """The start, the stop and the step."""
    if call.keywords or not 1 <= len(call.args) <= 3:
        raise Refusal(call, f"range() cannot take {len(call.args)} arguments, or keywords")
    bounds: list[Term] = [
        replace(context.operation("operator.index", term), text=context.source.quote(node))
        for node, term in zip(call.args, context.operands(call.args), strict=True)
    ]
    if len(bounds) == 1:
        bounds.insert(0, context.constant(0))
    if len(bounds) == 2:
        bounds.append(context.constant(1))
    return bounds


def _over_range(context: LoweringContext, bounds: list[Term], info: LoopInfo) -> Cursor:
    name, (start, stop, step) = info.name, bounds

    def text(term: Term) -> str:
        return str(term) if isinstance(term, Constant) else term.text

    def is_invariant(term: Term) -> bool:
        match term:
            case Operation("operator.index", (Variable() as bound,)) if info.changing is not None:
                return bound.name not in info.changing and context.is_fixed(bound)
        return isinstance(term, Constant)

    def read_once(term: Term, role: str) -> Term:
        """Python reads a bound once, so the body must not be able to move it."""
        if not is_invariant(term):
            with context.step(f"{name}.{role} = {text(term)}"):
                term = context.store(role, term)
        return replace(term, text=f"{name}.{role}")

    stop, step = read_once(stop, "stop"), read_once(step, "step")
    amount = step.value if isinstance(step, Constant) and isinstance(step.value, int) else None
    if not amount:
        with context.step(f"require {text(step)} != 0"):
            context.emit(Require(step, "zero_step"))
    shown = name if info.counter else f"{name}.next"
    counter = replace(info.counter or context.temporary("next"), text=f"{name}.next")
    with context.step(f"{shown} = {text(start)}"):
        context.emit(Assign([counter], [start]))

    below, above = (Compare(counter, relation, stop, context.line) for relation in "<>")
    if amount is None:
        up, down = (Compare(step, relation, 0, context.line) for relation in "><")
        test = Or((And((up, below)), And((down, above))))
        return Cursor(test, counter, [(counter, step, f"{shown} += {name}.step")])
    move = f"{shown} {'-' if amount < 0 else '+'}= {abs(amount)}"
    return Cursor(below if amount > 0 else above, counter, [(counter, step, move)])


def _reversed(context: LoweringContext, source: ast.expr, info: LoopInfo) -> Cursor:
    name = lazy_name(context, source)
    match name, source:
        case "range", ast.Call(_, [_] | [_, _]) as call:
            first, last = (
                replace(
                    context.operation("subtract", bound, context.constant(1)),
                    text=f"{bound.text or 0} - 1",
                )
                for bound in range_bounds(context, call)[:2]
            )
            return _over_range(context, [last, first, context.constant(-1)], info)
        case str(), ast.Call(ast.Attribute(table)) if name in VIEWS:
            return _over_view(context, table, name, info, backwards=True)
        case None | "range", _:
            return over_container(context, context.collected(source), "keys", info, backwards=True)
    raise Refusal(source, f"Python cannot reverse a {name}; make a list of its items first")


def _over_view(
    context: LoweringContext, table: ast.expr, view: str, info: LoopInfo, backwards: bool
) -> Cursor:
    container = context.operation("as_dict", context.term(table), node=table)
    return over_container(context, container, view, info, backwards)


def over_container(
    context: LoweringContext, term: Term, view: str, info: LoopInfo, backwards: bool
) -> Cursor:
    """A list is read by position, so the loop sees it grow or shrink, as Python's does."""
    name, operation, one = info.name, context.operation, context.constant(1)
    container = context.store("container", term)
    version = context.store("version", operation("version", container))
    items = context.store("items", operation("reversible" if backwards else "iterable", container))
    length = replace(operation("length", items), text=f"{name}.stop")
    first = operation("subtract", length, one) if backwards else context.constant(0)
    position = replace(context.store("next", first), text=f"{name}.next")
    item = key = operation("load_cell", items, position)
    if view != "keys":
        value = operation("load_cell", container, key)
        item = value if view == "values" else operation("make_tuple", key, value)
    checks: list[Callable[[], object]] = [partial(operation, "check_version", container, version)]
    if backwards:
        test = Compare(position, ">=", 0, context.line)
        move = position, context.constant(-1), f"{name}.next -= 1"
        checks.append(partial(_end_if_gone, context, position, length))
    else:
        test = Compare(position, "<", length, context.line)
        move = position, one, f"{name}.next += 1"
    return Cursor(test, item, [move], checks)


def _end_if_gone(context: LoweringContext, position: Variable, length: Term) -> None:
    """A loop from the back ends if its list has shrunk past its position."""
    gone, there = JumpLabel(), JumpLabel()
    decide(context, Compare(position, ">=", length, context.line), gone, there, forced=True)
    context.emit(gone, Assign([position], [context.constant(-1)]), there)


def _over_columns(context: LoweringContext, source: ast.expr, info: LoopInfo) -> Cursor:
    name = info.name
    rows = context.store("rows", context.operation("list", context.collected(source)))
    position = replace(context.store("next", context.constant(0)), text=f"{name}.next")
    stop = replace(context.operation("shortest", rows), text=f"{name}.stop")
    return Cursor(
        Compare(position, "<", stop, context.line),
        context.operation("column", rows, position),
        [(position, context.constant(1), f"{name}.next += 1")],
    )
