"""Lowers loops over anything that Python can loop over here, and comprehensions.

`range`, `zip`, a generator expression and their like never become values. `loop` lays down the
loop that reads them, and calls back for its body, so they are exactly as lazy as in Python.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from algolearn.compiler.conditions import branch, decide
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.source import stored, text_of
from algolearn.compiler.statements import Assign, Jump, Label, Require
from algolearn.compiler.targets import assign, variable
from algolearn.ir.expressions import (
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

# Lays down the body for one item. It must compute the item before anything else.
Body = Callable[[Term], None]
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_LAZY = (range, enumerate, zip, reversed, map, filter)
_VIEWS = ("keys", "values", "items")


def lazy_name(frame: Frame, node: ast.expr) -> str | None:
    """What the expression is, if it is something that only a loop can read."""
    match node:
        case ast.GeneratorExp():
            return "generator"
        case ast.Call(ast.Attribute(_, name), [], []) if name in _VIEWS:
            return name
        case ast.Call(called):
            meaning = frame.meaning(called)
            return next((function.__name__ for function in _LAZY if meaning is function), None)
    return None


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
class _Cursor:
    """A place in a source: the test for another item, that item, and the move to the next."""

    test: Predicate
    item: Term
    # Each counter with its step, and words for the move.
    moves: list[tuple[Variable, Term, str]]
    checks: list[Callable[[], object]] = field(default_factory=list)


def loop(frame: Frame, source: ast.expr, header: Header, body: Body) -> None:
    match lazy_name(frame, source), source:
        case "generator", ast.GeneratorExp() as generator:
            outer = frame.scopes

            def pass_on() -> None:
                item = frame.term(generator.elt)
                with frame.within(outer):
                    body(item)

            comprehension(frame, generator, pass_on)
        case "enumerate", ast.Call() as call:
            _enumerate(frame, call, replace(header, counter=None), body)
        case "map" | "filter" as name, ast.Call(_, [function, items], []):
            consume = _mapped if name == "map" else _filtered
            loop(
                frame, items, replace(header, counter=None), partial(consume, frame, function, body)
            )
        case _:
            _run(frame, _cursor(frame, source, header), header, body)


def _run(frame: Frame, cursor: _Cursor, header: Header, body: Body) -> None:
    line, origin = frame.line, frame.origin
    head, enter, leave = frame.label(), Label(), Label()
    for check in cursor.checks:
        check()
    decide(frame, cursor.test, enter, leave, header.forced)
    frame.emit(enter)
    body(cursor.item)
    frame.line, frame.origin = line, origin
    for counter, step, text in cursor.moves:
        with frame.step(text):
            frame.emit(Assign([counter], [frame.operation("add", counter, step)]))
    frame.emit(Jump(head), leave)


def comprehension(frame: Frame, node: Comprehension, innermost: Callable[[], None]) -> None:
    """Lay down the loops and filters. `innermost` runs within them, and sees their variables."""
    names = [name for clause in node.generators for name in stored([clause.target])]
    inner = frame.new_scope(names)

    def clauses(remaining: Sequence[ast.comprehension]) -> None:
        if not remaining:
            return innermost()
        clause, counter = remaining[0], None
        if isinstance(clause.target, ast.Name) and names.count(clause.target.id) == 1:
            counter = inner[-1][clause.target.id]

        def body(item: Term) -> None:
            with frame.within(inner):
                bind(frame, clause.target, item)
                skip = Label()
                for test in clause.ifs:
                    branch(frame, test, passed := Label(), skip)
                    frame.emit(passed)
                clauses(remaining[1:])
                frame.emit(skip)

        return loop(frame, clause.iter, Header(loop_name(clause.target), counter=counter), body)

    clauses(node.generators)


def loop_name(target: ast.expr) -> str:
    return next(iter(stored([target])), "item")


def bind(frame: Frame, target: ast.expr, item: Term) -> None:
    """Give a loop's target the item, unless it is the loop's counter already."""
    if not isinstance(target, ast.Name) or item != variable(frame, target):
        with frame.step(f"{frame.source.quote(target)} = {item.text or 'the next item'}"):
            assign(frame, target, item)


def collect(frame: Frame, source: ast.expr) -> Term:
    """A container with the source's items."""
    match lazy_name(frame, source), source:
        case None, _:
            return frame.term(source)
        case "range", ast.Call() as call:
            return frame.operation("list_range", *_range_bounds(frame, call), node=call)
    items = frame.store("items", frame.operation("make_list"))
    add_each(frame, source, items, ".append")
    return items


def add_each(frame: Frame, source: ast.expr, container: Term, method: str) -> None:
    def add(item: Term) -> None:
        frame.operation(method, container, item)

    loop(frame, source, Header(forced=True), add)


def applied(
    frame: Frame, function: ast.expr, item: Term, lower: Callable[[ast.expr], None]
) -> None:
    """Lower a lambda's body, or a call of a named function, with the item as its argument."""
    match function:
        case ast.Lambda(ast.arguments([], [parameter], None, [], _, None, []), body):
            name = parameter.arg
        case ast.Lambda():
            raise Refusal(function, "this lambda must take exactly one argument")
        case ast.Name() | ast.Attribute():
            name = "item"
            # The new name must not hide one that the function's own expression needs.
            while any(getattr(part, "id", None) == name for part in ast.walk(function)):
                name += "_"
            call = ast.Call(function, [ast.Name(name, ast.Load())], [])
            body = ast.fix_missing_locations(ast.copy_location(call, function))
        case _:
            raise Refusal(function, f"{text_of(function)} must be a lambda or a function's name")
    scopes = frame.new_scope([name])
    frame.emit(Assign([scopes[-1][name]], [item]))
    with frame.within(scopes):
        lower(body)


def apply_to(frame: Frame, function: ast.expr, item: Term) -> Term:
    results: list[Term] = []
    applied(frame, function, item, lambda node: results.append(frame.term(node)))
    return results[0]


def _mapped(frame: Frame, function: ast.expr, body: Body, item: Term) -> None:
    body(apply_to(frame, function, item))


def _filtered(frame: Frame, function: ast.expr, body: Body, item: Term) -> None:
    passed, skip, item = Label(), Label(), frame.store("item", item)
    if isinstance(function, ast.Constant) and function.value is None:
        truth = Operation("bool", (replace(item, text="item"),), line=frame.line)
        decide(frame, Compare(truth, "!=", 0, frame.line), passed, skip)
    else:
        applied(frame, function, item, lambda test: branch(frame, test, passed, skip))
    frame.emit(passed)
    body(item)
    frame.emit(skip)


def _enumerate(frame: Frame, call: ast.Call, header: Header, body: Body) -> None:
    match call:
        case ast.Call(_, [items], []):
            start: Term = frame.constant(0)
        case ast.Call(_, [items, first], []) | ast.Call(_, [items], [ast.keyword("start", first)]):
            start = term_ahead_of(frame, first, items)
        case _:
            raise Refusal(call, "enumerate() takes the items and a start")
    whole = frame.operation("operator.index", start)
    count = frame.store("count", frame.operation("subtract", whole, frame.constant(1)))

    def numbered(item: Term) -> None:
        frame.emit(Assign([count], [frame.operation("add", count, frame.constant(1))]))
        body(Operation("make_tuple", (count, item), line=frame.line))

    loop(frame, items, header, numbered)


def term_ahead_of(frame: Frame, node: ast.expr, earlier: ast.expr) -> Term:
    """A term that Python computes after `earlier`, if it is safe to compute it before."""
    statements, term = frame.apart(lambda: frame.term(node))
    calls = (part for part in ast.walk(earlier) if isinstance(part, ast.Call | ast.NamedExpr))
    if statements or (not frame.is_fixed(term) and any(not lazy_name(frame, c) for c in calls)):
        raise Refusal(node, f"{text_of(node)} is too involved here; put it in a variable first")
    return term


def _cursor(frame: Frame, source: ast.expr, header: Header) -> _Cursor:
    name = lazy_name(frame, source)
    inner = replace(header, counter=None)
    match name, source:
        case None, _:
            return _over_container(frame, frame.term(source), "keys", header, backwards=False)
        case str(), ast.Call(ast.Attribute(table)) if name in _VIEWS:
            return _over_view(frame, table, name, header, backwards=False)
        case "range", ast.Call() as call:
            return _over_range(frame, _range_bounds(frame, call), header)
        case "reversed", ast.Call(_, [items], []):
            return _reversed(frame, items, header)
        case "zip", ast.Call(_, [ast.Starred(rows)], []):
            return _over_columns(frame, rows, header)
        case "zip", ast.Call(_, [_, *_] as parts, []):
            cursors = [_cursor(frame, part, inner) for part in parts]
            return _Cursor(
                all_of([cursor.test for cursor in cursors]),
                Operation("make_tuple", tuple(cursor.item for cursor in cursors), line=frame.line),
                [move for cursor in cursors for move in cursor.moves],
                [check for cursor in cursors for check in cursor.checks],
            )
    raise Refusal(source, f"this use of {name} is not supported; make a list of its items first")


def _range_bounds(frame: Frame, call: ast.Call) -> list[Term]:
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


def _over_range(frame: Frame, bounds: list[Term], header: Header) -> _Cursor:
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
        return _Cursor(test, counter, [(counter, step, f"{shown} += {name}.step")])
    move = f"{shown} {'-' if amount < 0 else '+'}= {abs(amount)}"
    return _Cursor(below if amount > 0 else above, counter, [(counter, step, move)])


def _reversed(frame: Frame, source: ast.expr, header: Header) -> _Cursor:
    name = lazy_name(frame, source)
    match name, source:
        case "range", ast.Call(_, [_] | [_, _]) as call:
            first, last = (
                replace(
                    frame.operation("subtract", bound, frame.constant(1)),
                    text=f"{bound.text or 0} - 1",
                )
                for bound in _range_bounds(frame, call)[:2]
            )
            return _over_range(frame, [last, first, frame.constant(-1)], header)
        case str(), ast.Call(ast.Attribute(table)) if name in _VIEWS:
            return _over_view(frame, table, name, header, backwards=True)
        case None | "range", _:
            return _over_container(frame, collect(frame, source), "keys", header, backwards=True)
    raise Refusal(source, f"Python cannot reverse a {name}; make a list of its items first")


def _over_view(
    frame: Frame, table: ast.expr, view: str, header: Header, backwards: bool
) -> _Cursor:
    container = frame.operation("as_dict", frame.term(table), node=table)
    return _over_container(frame, container, view, header, backwards)


def _over_container(
    frame: Frame, term: Term, view: str, header: Header, backwards: bool
) -> _Cursor:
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
    return _Cursor(test, item, [move], [partial(operation, "check_version", container, version)])


def _over_columns(frame: Frame, source: ast.expr, header: Header) -> _Cursor:
    name = header.name
    rows = frame.store("rows", frame.operation("list", collect(frame, source)))
    position = replace(frame.store("next", frame.constant(0)), text=f"{name}.next")
    stop = replace(frame.operation("shortest", rows), text=f"{name}.stop")
    return _Cursor(
        Compare(position, "<", stop, frame.line),
        frame.operation("column", rows, position),
        [(position, frame.constant(1), f"{name}.next += 1")],
    )
