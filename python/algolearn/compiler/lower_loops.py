"""Lowers loops over anything that Python can loop over here, and comprehensions.

`range`, `zip`, a generator expression and their like never become values. `loop` lays down the
loop that reads them, and calls back for its body, so they are exactly as lazy as in Python.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from algolearn.compiler.context import LoweringContext
from algolearn.compiler.flat_code import Assign, Jump, JumpLabel, Raise
from algolearn.compiler.lower_adapters import (
    LoopBody,
    accumulated,
    enumerated,
    filtered,
    limited,
    mapped,
    new_flag,
    paired,
)
from algolearn.compiler.lower_conditions import branch, decide
from algolearn.compiler.lower_cursors import (
    Cursor,
    LoopInfo,
    cursor_of,
    over_container,
    range_bounds,
    zip_cursor,
)
from algolearn.compiler.lower_iterators import ARRANGEMENTS, arrangements, lazy_name, term_ahead_of
from algolearn.compiler.lower_targets import assign, sliced, variable
from algolearn.compiler.source import assigned_names
from algolearn.ir.expressions import And, Term, any_of

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def loop(context: LoweringContext, source: ast.expr, info: LoopInfo, body: LoopBody) -> None:
    inner = replace(info, counter=None)
    match lazy_name(context, source), source:
        case "generator", ast.GeneratorExp() as generator:
            outer = context.scopes

            def pass_on() -> None:
                item = context.term(generator.elt)
                with context.within(outer):
                    body(item)

            comprehension(context, generator, pass_on)
        case "enumerate", ast.Call(_, [items], []):
            loop(context, items, inner, enumerated(context, context.constant(0), body))
        case "enumerate", (
            ast.Call(_, [items, start], []) | ast.Call(_, [items], [ast.keyword("start", start)])
        ):
            loop(
                context,
                items,
                inner,
                enumerated(context, term_ahead_of(context, start, items), body),
            )
        case "map", ast.Call(_, [function, items], []):
            loop(context, items, inner, mapped(context, function, body, zipped=False))
        case "map", ast.Call(_, [function, _, _, *_] as parts, []):
            cursor = zip_cursor(context, parts[1:], info)
            _run(context, cursor, info, mapped(context, function, body, zipped=True))
        case "filter", ast.Call(_, [function, items], []):
            loop(context, items, inner, filtered(context, function, body))
        case "iter", ast.Call(_, [items], []):
            loop(context, items, inner, body)
        case "takewhile", ast.Call(_, [function, items], []):
            loop(context, items, inner, filtered(context, function, body, end := JumpLabel()))
            context.emit(end)
        case "islice", ast.Call(_, [items, stop], []):
            count = term_ahead_of(context, stop, items)
            loop(context, items, inner, limited(context, count, body, end := JumpLabel()))
            context.emit(end)
        case "from_iterable", ast.Call(_, [rows], []):
            _flatten(context, rows, inner, body)
        case "chain", ast.Call(_, parts, []):
            _flatten(context, ast.copy_location(ast.Tuple(parts, ast.Load()), source), inner, body)
        case "pairwise", ast.Call(_, [items], []):
            loop(context, items, inner, paired(context, body))
        case "accumulate", ast.Call(_, [items, *given], []) if len(given) < 2:
            total, started = context.temporary("total"), new_flag(context)
            loop(
                context,
                items,
                inner,
                accumulated(context, next(iter(given), None), total, started, body),
            )
        case "zip", ast.Call(_, [_, _, *_] as parts, [ast.keyword("strict", ast.Constant(True))]):
            cursor = zip_cursor(context, parts, info)
            _run(context, cursor, info, body)
            assert isinstance(cursor.test, And)
            uneven, even = JumpLabel(), JumpLabel()
            decide(context, any_of(cursor.test.parts), uneven, even, forced=True)
            context.emit(uneven, Raise("value"), even)
        case _:
            _run(context, cursor_of(context, source, info), info, body)


def _flatten(context: LoweringContext, rows: ast.expr, info: LoopInfo, body: LoopBody) -> None:
    def each(row: Term) -> None:
        _run(context, over_container(context, row, "keys", info, backwards=False), info, body)

    loop(context, rows, LoopInfo("row", forced=True), each)


def _run(context: LoweringContext, cursor: Cursor, info: LoopInfo, body: LoopBody) -> None:
    line, origin = context.line, context.origin
    head, enter, leave = context.label(), JumpLabel(), JumpLabel()
    for check in cursor.checks:
        check()
    decide(context, cursor.test, enter, leave, info.forced)
    context.emit(enter)
    body(cursor.item)
    context.line, context.origin = line, origin
    for counter, step, text in cursor.moves:
        with context.step(text):
            context.emit(Assign([counter], [context.operation("add", counter, step)]))
    context.emit(Jump(head), leave)


def comprehension(
    context: LoweringContext, node: Comprehension, innermost: Callable[[], None]
) -> None:
    """Lay down the loops and filters. `innermost` runs within them, and sees their variables."""
    names = [name for clause in node.generators for name in assigned_names([clause.target])]
    inner = context.new_scope(names)

    def clauses(remaining: Sequence[ast.comprehension]) -> None:
        if not remaining:
            innermost()
            return
        clause, counter = remaining[0], None
        if isinstance(clause.target, ast.Name) and names.count(clause.target.id) == 1:
            counter = inner[-1][clause.target.id]

        def body(item: Term) -> None:
            with context.within(inner):
                bind(context, clause.target, item)
                skip = JumpLabel()
                for test in clause.ifs:
                    branch(context, test, passed := JumpLabel(), skip)
                    context.emit(passed)
                clauses(remaining[1:])
                context.emit(skip)

        loop(context, clause.iter, LoopInfo(loop_name(clause.target), counter=counter), body)

    clauses(node.generators)


def loop_name(target: ast.expr) -> str:
    return next(iter(assigned_names([target])), "item")


def bind(context: LoweringContext, target: ast.expr, item: Term) -> None:
    """Give a loop's target the item, unless it is the loop's counter already."""
    if not isinstance(target, ast.Name) or item != variable(context, target):
        with context.step(f"{context.source.quote(target)} = {item.text or 'the next item'}"):
            assign(context, target, item)


def collect(context: LoweringContext, source: ast.expr) -> Term:
    """A container with the source's items."""
    match lazy_name(context, source), source:
        case None, _:
            return context.term(source)
        case "range", ast.Call() as call:
            return context.operation("list_range", *range_bounds(context, call), node=call)
        case "range", ast.Subscript(whole) as part:
            return sliced(context, part, partial(context.collected, whole))
        case str(name), ast.Call() as call if name in ARRANGEMENTS:
            return arrangements(context, name, call)
    items = context.store("items", context.operation("make_list"))

    def add(item: Term) -> None:
        context.operation(".append", items, item)

    loop(context, source, LoopInfo(forced=True), add)
    return items
