"""Lowers `map`, `filter` and their like, which do something with each item before a loop gets it.

None of them becomes an iterator at run time. Each function here wraps the loop's body instead, so
`for x in map(f, a)` becomes a loop over `a` whose body begins by calling `f`.
"""

import ast
from collections.abc import Callable
from dataclasses import replace

from algolearn.compiler.context import LoweringContext
from algolearn.compiler.flat_code import Assign, Jump, JumpLabel, Require
from algolearn.compiler.lower_callbacks import applied, apply_to
from algolearn.compiler.lower_conditions import branch, branch_on, decide
from algolearn.ir.expressions import Compare, Operation, Term, Variable

# Lays down the body for one item. It must compute the item before anything else.
LoopBody = Callable[[Term], None]


def mapped(context: LoweringContext, function: ast.expr, body: LoopBody, zipped: bool) -> LoopBody:
    """If the source is a `zip`, the parts of its item are the function's arguments."""

    def each(item: Term) -> None:
        arguments = item.operands if zipped and isinstance(item, Operation) else (item,)
        body(apply_to(context, function, *arguments))

    return each


def filtered(
    context: LoweringContext, function: ast.expr, body: LoopBody, end: JumpLabel | None = None
) -> LoopBody:
    """With an `end`, the first item that fails the test goes there."""

    def each(item: Term) -> None:
        passed, skip, item = JumpLabel(), JumpLabel(), context.store("item", item)
        if isinstance(function, ast.Constant) and function.value is None and not end:
            branch_on(context, replace(item, text="item"), passed, skip)
        else:
            applied(
                context, function, [item], lambda test: branch(context, test, passed, end or skip)
            )
        context.emit(passed)
        body(item)
        context.emit(skip)

    return each


def limited(context: LoweringContext, count: Term, body: LoopBody, end: JumpLabel) -> LoopBody:
    """Goes to the end after so many items, before the source is asked for another."""
    left = replace(
        context.store("left", context.operation("operator.index", count)), text="item.left"
    )

    def each(item: Term) -> None:
        body(item)
        context.emit(Assign([left], [context.operation("subtract", left, context.constant(1))]))
        decide(context, Compare(left, ">", 0, context.line), more := JumpLabel(), end, forced=True)
        context.emit(more)

    # Python would make the source even for no item, and that may run the program's code.
    context.emit(Require(context.operation(">", left, context.constant(0)), "unsupported"))
    return each


def enumerated(context: LoweringContext, start: Term, body: LoopBody) -> LoopBody:
    whole = context.operation("operator.index", start)
    count = context.store("count", context.operation("subtract", whole, context.constant(1)))

    def each(item: Term) -> None:
        context.emit(Assign([count], [context.operation("add", count, context.constant(1))]))
        body(Operation("make_tuple", (count, item), line=context.line))

    return each


def paired(context: LoweringContext, body: LoopBody) -> LoopBody:
    started, last = new_flag(context), context.temporary("last")

    def each(item: Term) -> None:
        item, end = context.store("item", item), JumpLabel()
        _on_first(context, started, Assign([last], [item]), end)
        before = context.store("before", last)
        context.emit(Assign([last], [item]))
        body(Operation("make_tuple", (before, item), line=context.line))
        context.emit(end)

    return each


def accumulated(
    context: LoweringContext,
    function: ast.expr | None,
    total: Variable,
    started: Variable | None,
    body: LoopBody,
) -> LoopBody:
    """Combines each item into the total, by default by adding it.

    With a flag from `new_flag`, the total has no value yet, and starts as the first item.
    """

    def each(item: Term) -> None:
        item, end = context.store("item", item), JumpLabel()
        if started:
            _on_first(context, started, Assign([total], [item]), end)
        combined = (
            apply_to(context, function, total, item)
            if function
            else context.operation("add", total, item)
        )
        context.emit(Assign([total], [combined]), end)
        body(total)

    return each


def new_flag(context: LoweringContext) -> Variable:
    return replace(context.store("started", context.constant(False)), text="item.started")


def _on_first(context: LoweringContext, started: Variable, assign: Assign, end: JumpLabel) -> None:
    """For the first item, assign and go to the end. For the others, go on."""
    first, later = JumpLabel(), JumpLabel()
    decide(context, Compare(started, "==", 0, context.line), first, later, forced=True)
    context.emit(first, assign, Assign([started], [context.constant(True)]), Jump(end), later)
