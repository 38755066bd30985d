"""Compiles `for ... in range(...)`."""

import ast
from collections.abc import Callable
from dataclasses import replace

from algolearn.graph.compiler.builder import Point
from algolearn.graph.compiler.expressions import Expressions
from algolearn.graph.compiler.source import Source, stored
from algolearn.graph.compiler.terms import Term
from algolearn.graph.predicates import And, Compare, Or, Predicate


def range_loop(expressions: Expressions, node: ast.For, body: Callable[[Point], Point]) -> None:
    """`body(again)` lays down the loop's body, and gives the point that `break` goes to."""
    frame, builder = expressions.frame, expressions.frame.builder
    match node:
        case ast.For(ast.Name(name), ast.Call(ast.Name(called), arguments)):
            if not expressions.is_builtin(called, range):
                raise frame.error(node, f"a for loop over {called}() is not supported; use range")
    if not 1 <= len(arguments) <= 3:
        raise frame.error(node, f"range() cannot take {len(arguments)} arguments")
    terms = [replace(frame.integer(term), boolean=False) for term in expressions.terms(arguments)]
    if len(terms) == 1:
        terms.insert(0, frame.constant(node, 0))
    start, stop, step = [*terms, frame.constant(node, 1)][:3]

    # Python reads the bounds once, so the body must not be able to move them.
    changing = {frame.function.register(variable) for variable in stored([node])}

    def text(term: Term) -> str:
        return frame.source.quote(term.node) if term.constant is None else str(term.constant)

    def bound(term: Term, role: str) -> Term:
        if term.fixed and term.register not in changing:
            return term
        with builder.step(f"{name}.{role} = {text(term)}"):
            return frame.store(frame.temporary(node, role), term)

    stop, step = bound(stop, "stop"), bound(step, "step")
    if not step.constant:
        with builder.step(f"require {text(step)} != 0"):
            builder.emit(*step.code, frame.op(node, "require", "zero_step"))
    variable = frame.function.register(name)
    register = variable if _only_counts(frame.source, name) else frame.temporary(node, "next")
    shown = name if register == variable else f"{name}.next"
    with builder.step(f"{shown} = {text(start)}"):
        counter = frame.store(register, start)

    operand, line = expressions.conditions.operand, frame.source.line(node)
    position, limit = operand(counter, f"{name}.next"), operand(stop, f"{name}.stop")
    below, above = Compare(position, "<", limit, line), Compare(position, ">", limit, line)
    test: Predicate = below if (step.constant or 0) > 0 else above
    if step.constant is None:
        stride = operand(step, f"{name}.step")
        up, down = Compare(stride, ">", 0, line), Compare(stride, "<", 0, line)
        test = Or((And((up, below)), And((down, above))))

    head, again = builder.place(Point()), Point()
    enter, leave = expressions.conditions.decide([test], node)
    builder.place(enter)
    if register != variable:
        with builder.step(f"{name} = {shown}"):
            frame.store(variable, counter)
    end = body(again)
    builder.place(again)
    amount = text(step) if terms[2:] and terms[2] is step else f"{name}.step"
    if step.constant is None:
        frame.begin(node, f"{shown} += {amount}")
    else:
        frame.begin(node, f"{shown} {'-' if step.constant < 0 else '+'}= {abs(step.constant)}")
    frame.store(register, expressions.arithmetic(node, "add", counter, step))
    builder.jump(head)
    builder.place(leave)
    builder.place(end)


def _only_counts(source: Source, name: str) -> bool:
    """Whether the variable can be the counter itself: no one sets it, or sees it past the end."""
    loops = [
        node
        for node in source.nodes
        if isinstance(node, ast.For) and isinstance(node.target, ast.Name)
        if node.target.id == name
    ]
    allowed: set[ast.AST] = {loop.target for loop in loops}
    for loop in loops:
        if name in stored(loop.body):
            return False
        allowed.update(node for statement in loop.body for node in ast.walk(statement))
    return all(node in allowed for node in source.nodes if getattr(node, "id", None) == name)
