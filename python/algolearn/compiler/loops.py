"""Lowers loops over anything that Python can loop over here, and comprehensions.

`range`, `zip`, a generator expression and their like never become values. `loop` lays down the
loop that reads them, and calls back for its body, so they are exactly as lazy as in Python.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from algolearn.compiler.adapters import (
    Body,
    filtered,
    folded,
    limited,
    mapped,
    new_flag,
    numbered,
    paired,
)
from algolearn.compiler.conditions import branch, decide
from algolearn.compiler.cursors import (
    Cursor,
    Header,
    cursor_of,
    over_container,
    range_bounds,
    zip_cursor,
)
from algolearn.compiler.frame import Frame
from algolearn.compiler.iterators import (
    ARRANGEMENTS,
    arrangements,
    lazy_name,
    term_ahead_of,
)
from algolearn.compiler.source import stored
from algolearn.compiler.statements import Assign, Jump, Label, Raise
from algolearn.compiler.targets import assign, sliced, variable
from algolearn.ir.expressions import (
    And,
    Term,
    any_of,
)

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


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
            cursor = zip_cursor(frame, parts[1:], header)
            _run(frame, cursor, header, mapped(frame, function, body, zipped=True))
        case "filter", ast.Call(_, [function, items], []):
            loop(frame, items, inner, filtered(frame, function, body))
        case "iter", ast.Call(_, [items], []):
            loop(frame, items, inner, body)
        case "takewhile", ast.Call(_, [function, items], []):
            loop(frame, items, inner, filtered(frame, function, body, end := Label()))
            frame.emit(end)
        case "islice", ast.Call(_, [items, stop], []):
            count = term_ahead_of(frame, stop, items)
            loop(frame, items, inner, limited(frame, count, body, end := Label()))
            frame.emit(end)
        case "from_iterable", ast.Call(_, [rows], []):
            _flatten(frame, rows, inner, body)
        case "chain", ast.Call(_, parts, []):
            _flatten(frame, ast.copy_location(ast.Tuple(parts, ast.Load()), source), inner, body)
        case "pairwise", ast.Call(_, [items], []):
            loop(frame, items, inner, paired(frame, body))
        case "accumulate", ast.Call(_, [items, *given], []) if len(given) < 2:
            total, started = frame.temporary("total"), new_flag(frame)
            loop(frame, items, inner, folded(frame, next(iter(given), None), total, started, body))
        case "zip", ast.Call(_, [_, _, *_] as parts, [ast.keyword("strict", ast.Constant(True))]):
            cursor = zip_cursor(frame, parts, header)
            _run(frame, cursor, header, body)
            assert isinstance(cursor.test, And)
            uneven, even = Label(), Label()
            decide(frame, any_of(cursor.test.parts), uneven, even, forced=True)
            frame.emit(uneven, Raise("value"), even)
        case _:
            _run(frame, cursor_of(frame, source, header), header, body)


def _flatten(frame: Frame, rows: ast.expr, header: Header, body: Body) -> None:
    def each(row: Term) -> None:
        _run(frame, over_container(frame, row, "keys", header, backwards=False), header, body)

    loop(frame, rows, Header("row", forced=True), each)


def _run(frame: Frame, cursor: Cursor, header: Header, body: Body) -> None:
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
            return frame.operation("list_range", *range_bounds(frame, call), node=call)
        case "range", ast.Subscript(whole) as part:
            return sliced(frame, part, partial(frame.collected, whole))
        case str(name), ast.Call() as call if name in ARRANGEMENTS:
            return arrangements(frame, name, call)
    items = frame.store("items", frame.operation("make_list"))

    def add(item: Term) -> None:
        frame.operation(".append", items, item)

    loop(frame, source, Header(forced=True), add)
    return items
