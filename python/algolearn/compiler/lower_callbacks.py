"""Lowers a function that is passed to another, as to `map` or as a key.

A function is never a value at run time. A lambda's body is inlined where it would be called, and a
named function is called there directly.
"""

import ast
import operator
from collections.abc import Callable, Sequence

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Assign
from algolearn.compiler.source import text_of
from algolearn.compiler.unit import fresh_name
from algolearn.ir.expressions import Term


def applied(
    context: LoweringContext,
    function: ast.expr,
    items: Sequence[Term],
    lower: Callable[[ast.expr], None],
) -> None:
    """Lower a lambda's body, or a call of a named function, with the items as its arguments."""
    # The new names must not hide one that the function's own expression needs.
    names = [part.id for part in ast.walk(function) if isinstance(part, ast.Name)]
    for _ in items:
        names.append(fresh_name("item", names))
    count = len(items)
    names = names[-count:]
    arguments: list[ast.expr] = [ast.Name(name, ast.Load()) for name in names]
    match function:
        case ast.Lambda(ast.arguments([], given, None, [], _, None, []), body) if (
            len(given) == count
        ):
            names = [parameter.arg for parameter in given]
        case ast.Lambda():
            raise Refusal(function, f"this lambda must take exactly {count} argument(s)")
        case ast.Name() | ast.Attribute():
            body = _placed(ast.Call(function, arguments, []), function)
        case ast.Call(getter, [ast.Constant(), *_] as indices, []) if (
            context.meaning(getter) is operator.itemgetter
            and count == 1
            and all(isinstance(index, ast.Constant) for index in indices)
        ):
            cells: list[ast.expr] = [ast.Subscript(arguments[0], i, ast.Load()) for i in indices]
            body = _placed(ast.Tuple(cells, ast.Load()) if len(cells) > 1 else cells[0], function)
        case _:
            raise Refusal(function, f"{text_of(function)} must be a lambda or a function's name")
    scopes = context.new_scope(names)
    context.emit(Assign([scopes[-1][name] for name in names], list(items)))
    with context.within(scopes):
        lower(body)


def apply_to(context: LoweringContext, function: ast.expr, *items: Term) -> Term:
    results: list[Term] = []
    applied(context, function, items, lambda node: results.append(context.term(node)))
    return results[0]


def _placed(node: ast.expr, at: ast.expr) -> ast.expr:
    return ast.fix_missing_locations(ast.copy_location(node, at))
