"""What `map`, `filter` and their like do with each item before a loop's body gets it.

Each function here takes that body, and gives the body for the loop over the source.
"""

import ast
from collections.abc import Callable
from dataclasses import replace

from algolearn.compiler.conditions import branch, branch_on, decide
from algolearn.compiler.frame import Frame
from algolearn.compiler.functions import applied, apply_to
from algolearn.compiler.statements import Assign, Jump, Label, Require
from algolearn.ir.expressions import Compare, Operation, Term, Variable

# Lays down the body for one item. It must compute the item before anything else.
Body = Callable[[Term], None]


def mapped(frame: Frame, function: ast.expr, body: Body, zipped: bool) -> Body:
    """If the source is a `zip`, the parts of its item are the function's arguments."""

    def each(item: Term) -> None:
        arguments = item.operands if zipped and isinstance(item, Operation) else (item,)
        body(apply_to(frame, function, *arguments))

    return each


def filtered(frame: Frame, function: ast.expr, body: Body, end: Label | None = None) -> Body:
    """With an `end`, the first item that fails the test goes there."""

    def each(item: Term) -> None:
        passed, skip, item = Label(), Label(), frame.store("item", item)
        if isinstance(function, ast.Constant) and function.value is None and not end:
            branch_on(frame, replace(item, text="item"), passed, skip)
        else:
            applied(frame, function, [item], lambda test: branch(frame, test, passed, end or skip))
        frame.emit(passed)
        body(item)
        frame.emit(skip)

    return each


def limited(frame: Frame, count: Term, body: Body, end: Label) -> Body:
    """Goes to the end after so many items, before the source is asked for another."""
    left = replace(frame.store("left", frame.operation("operator.index", count)), text="item.left")

    def each(item: Term) -> None:
        body(item)
        frame.emit(Assign([left], [frame.operation("subtract", left, frame.constant(1))]))
        decide(frame, Compare(left, ">", 0, frame.line), more := Label(), end, forced=True)
        frame.emit(more)

    # Python would make the source even for no item, and that may run the program's code.
    frame.emit(Require(frame.operation(">", left, frame.constant(0)), "unsupported"))
    return each


def numbered(frame: Frame, start: Term, body: Body) -> Body:
    whole = frame.operation("operator.index", start)
    count = frame.store("count", frame.operation("subtract", whole, frame.constant(1)))

    def each(item: Term) -> None:
        frame.emit(Assign([count], [frame.operation("add", count, frame.constant(1))]))
        body(Operation("make_tuple", (count, item), line=frame.line))

    return each


def paired(frame: Frame, body: Body) -> Body:
    started, last = new_flag(frame), frame.temporary("last")

    def each(item: Term) -> None:
        item, end = frame.store("item", item), Label()
        _on_first(frame, started, Assign([last], [item]), end)
        before = frame.store("before", last)
        frame.emit(Assign([last], [item]))
        body(Operation("make_tuple", (before, item), line=frame.line))
        frame.emit(end)

    return each


def folded(
    frame: Frame, function: ast.expr | None, total: Variable, started: Variable | None, body: Body
) -> Body:
    """Combines each item into the total, by default by adding it.

    With a flag from `new_flag`, the total has no value yet, and starts as the first item.
    """

    def each(item: Term) -> None:
        item, end = frame.store("item", item), Label()
        if started:
            _on_first(frame, started, Assign([total], [item]), end)
        combined = (
            apply_to(frame, function, total, item)
            if function
            else frame.operation("add", total, item)
        )
        frame.emit(Assign([total], [combined]), end)
        body(total)

    return each


def new_flag(frame: Frame) -> Variable:
    return replace(frame.store("started", frame.constant(False)), text="item.started")


def _on_first(frame: Frame, started: Variable, assign: Assign, end: Label) -> None:
    """For the first item, assign and go to the end. For the others, go on."""
    first, later = Label(), Label()
    decide(frame, Compare(started, "==", 0, frame.line), first, later, forced=True)
    frame.emit(first, assign, Assign([started], [frame.constant(True)]), Jump(end), later)
