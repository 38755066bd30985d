"""Lowers loops over anything that Python can loop over here, and comprehensions.

`range`, `zip`, a generator expression and their like never become values. `loop` lays down the
loop that reads them, and calls back for its body, so they are exactly as lazy as in Python.
"""

import ast
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from algolearn.compiler.adapters import Body, filtered, folded, mapped, new_flag, numbered, paired
from algolearn.compiler.conditions import branch, decide
from algolearn.compiler.frame import Frame, Operand, Refusal
from algolearn.compiler.source import stored, text_of
from algolearn.compiler.statements import Assign, Jump, Label, Raise, Require
from algolearn.compiler.targets import assign, variable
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
    any_of,
)

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# These read all their items first, so a list of their tuples can stand for them.
_ARRANGEMENTS = ("combinations", "combinations_with_replacement", "permutations", "product")
# These may run the program's own code for each item, or never end.
COMPUTING = ("generator", "map", "filter", "accumulate", "pairwise", "count", "enumerate")
_FROM_ITERTOOLS = (*_ARRANGEMENTS, "accumulate", "pairwise", "count")
_LAZY = (range, enumerate, zip, reversed, map, filter)
_LAZY_NAMES = {id(x): x.__name__ for x in _LAZY} | {
    id(getattr(itertools, name)): name for name in _FROM_ITERTOOLS
}
_VIEWS = ("keys", "values", "items")


def lazy_name(frame: Frame, node: ast.expr) -> str | None:
    """What the expression is, if it is something that only a loop can read."""
    match node:
        case ast.GeneratorExp():
            return "generator"
        case ast.Call(ast.Attribute(_, name), [], []) if name in _VIEWS:
            return name
        case ast.Call(called):
            return _LAZY_NAMES.get(id(frame.meaning(called)))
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
    inner = replace(header, counter=None)
    match lazy_name(frame, source), source:
        case "generator", ast.GeneratorExp() as generator:
            outer = frame.scopes

            def pass_on() -> None:
                item = frame.term(generator.elt)
                with frame.within(outer):
                    body(item)

            comprehension(frame, generator, pass_on)
        case "enumerate", ast.Call(_, [items], []):
            loop(frame, items, inner, numbered(frame, frame.constant(0), body))
        case "enumerate", (
            ast.Call(_, [items, start], []) | ast.Call(_, [items], [ast.keyword("start", start)])
        ):
            loop(frame, items, inner, numbered(frame, term_ahead_of(frame, start, items), body))
        case "map", ast.Call(_, [function, items], []):
            loop(frame, items, inner, mapped(frame, function, body, zipped=False))
        case "map", ast.Call(_, [function, _, _, *_] as parts, []):
            cursor = _zipped(frame, parts[1:], header)
            _run(frame, cursor, header, mapped(frame, function, body, zipped=True))
        case "filter", ast.Call(_, [function, items], []):
            loop(frame, items, inner, filtered(frame, function, body))
        case "pairwise", ast.Call(_, [items], []):
            loop(frame, items, inner, paired(frame, body))
        case "accumulate", ast.Call(_, [items, *given], []) if len(given) < 2:
            total, started = frame.temporary("total"), new_flag(frame)
            loop(frame, items, inner, folded(frame, next(iter(given), None), total, started, body))
        case "zip", ast.Call(_, [_, _, *_] as parts, [ast.keyword("strict", ast.Constant(True))]):
            cursor = _zipped(frame, parts, header)
            _run(frame, cursor, header, body)
            assert isinstance(cursor.test, And)
            uneven, even = Label(), Label()
            decide(frame, any_of(cursor.test.parts), uneven, even, forced=True)
            frame.emit(uneven, Raise("value"), even)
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
        case str(name), ast.Call() as call if name in _ARRANGEMENTS:
            return _arrangements(frame, name, call)
    items = frame.store("items", frame.operation("make_list"))

    def add(item: Term) -> None:
        frame.operation(".append", items, item)

    loop(frame, source, Header(forced=True), add)
    return items


def _arrangements(frame: Frame, name: str, call: ast.Call) -> Term:
    def pools() -> Term:
        match call.args:
            case [ast.Starred(rows)]:
                return frame.collected(rows)
        given = frame.operands([partial(frame.collected, pool) for pool in call.args])
        return frame.operation("make_tuple", *given)

    operands: list[Operand]
    match name, call.args, call.keywords:
        case "product", _, []:
            operands = [pools, partial(frame.constant, 1)]
        case "product", _, [ast.keyword("repeat", repeat)]:
            operands = [pools, repeat]
        case "permutations", [items], []:
            operands = [partial(frame.collected, items)]
        case (_, [items, length], []) | (_, [items], [ast.keyword("r", length)]) if (
            name != "product"
        ):
            operands = [partial(frame.collected, items), length]
        case _:
            raise Refusal(call, f"{name}() cannot take these arguments")
    return frame.operation(name, *frame.operands(operands), node=call)


def term_ahead_of(frame: Frame, node: ast.expr, earlier: ast.expr) -> Term:
    """A term that Python computes after `earlier`, if it is safe to compute it before."""
    statements, term = frame.apart(lambda: frame.term(node))
    calls = (part for part in ast.walk(earlier) if isinstance(part, ast.Call | ast.NamedExpr))
    if statements or (not frame.is_fixed(term) and any(not lazy_name(frame, c) for c in calls)):
        raise Refusal(node, f"{text_of(node)} is too involved here; put it in a variable first")
    return term


def _cursor(frame: Frame, source: ast.expr, header: Header) -> _Cursor:
    name = lazy_name(frame, source)
    match name, source:
        case None, _:
            return _over_container(frame, frame.term(source), "keys", header, backwards=False)
        case str(), ast.Call(ast.Attribute(table)) if name in _VIEWS:
            return _over_view(frame, table, name, header, backwards=False)
        case "range", ast.Call() as call:
            return _over_range(frame, _range_bounds(frame, call), header)
        case "reversed", ast.Call(_, [items], []):
            return _reversed(frame, items, header)
        case "zip", ast.Call(
            _, [_, *_] as parts, [] | [ast.keyword("strict", ast.Constant(False))]
        ):
            match parts:
                case [ast.Starred(rows)]:
                    return _over_columns(frame, rows, header)
            return _zipped(frame, parts, header)
        case "count", ast.Call(_, [] | [_] | [_, _] as given, []):
            defaults: list[Term] = [frame.constant(0), frame.constant(1)]
            start, step = frame.operands(given) + defaults[len(given) :]
            counter, step = frame.store("next", start), frame.store("step", step)
            for number in (counter, step):
                frame.emit(Require(frame.has_type(number, int, float), "unsupported"))
            return _Cursor(ALWAYS, counter, [(counter, step, f"{header.name}.next += step")])
        case str(), _ if name in _ARRANGEMENTS:
            return _over_container(frame, collect(frame, source), "keys", header, backwards=False)
    raise Refusal(source, f"this use of {name} is not supported; make a list of its items first")


def _zipped(frame: Frame, parts: Sequence[ast.expr], header: Header) -> _Cursor:
    cursors = [_cursor(frame, part, replace(header, counter=None)) for part in parts]
    return _Cursor(
        all_of([cursor.test for cursor in cursors]),
        Operation("make_tuple", tuple(cursor.item for cursor in cursors), line=frame.line),
        [move for cursor in cursors for move in cursor.moves],
        [check for cursor in cursors for check in cursor.checks],
    )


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
