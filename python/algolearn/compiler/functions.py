"""Lowers a function that is passed on, as to `map` or as a key. It never becomes a value."""

import ast
import operator
from collections.abc import Callable, Sequence

from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import Assign
from algolearn.compiler.unit import unused
from algolearn.ir.expressions import Term


def applied(
    frame: Frame, function: ast.expr, items: Sequence[Term], lower: Callable[[ast.expr], None]
) -> None:
    """Lower a lambda's body, or a call of a named function, with the items as its arguments."""
    # The new names must not hide one that the function's own expression needs.
    names = [part.id for part in ast.walk(function) if isinstance(part, ast.Name)]
    for _ in items:
        names.append(unused("item", names))
    names = names[-len(items) :]
    arguments: list[ast.expr] = [ast.Name(name, ast.Load()) for name in names]
    match function:
        case ast.Lambda(ast.arguments([], given, None, [], _, None, []), body) if len(given) == len(
            items
        ):
            names = [parameter.arg for parameter in given]
        case ast.Lambda():
            raise Refusal(function, f"this lambda must take exactly {len(items)} argument(s)")
        case ast.Name() | ast.Attribute():
            body = _placed(ast.Call(function, arguments, []), function)
        case ast.Call(getter, [ast.Constant(), *_] as indices, []) if (
            frame.meaning(getter) is operator.itemgetter
            and len(items) == 1
            and all(isinstance(index, ast.Constant) for index in indices)
        ):
            cells: list[ast.expr] = [ast.Subscript(arguments[0], i, ast.Load()) for i in indices]
            body = _placed(ast.Tuple(cells, ast.Load()) if cells[1:] else cells[0], function)
        case _:
            raise Refusal(function, f"{text_of(function)} must be a lambda or a function's name")
    scopes = frame.new_scope(names)
    frame.emit(Assign([scopes[-1][name] for name in names], list(items)))
    with frame.within(scopes):
        lower(body)


def apply_to(frame: Frame, function: ast.expr, *items: Term) -> Term:
    results: list[Term] = []
    applied(frame, function, items, lambda node: results.append(frame.term(node)))
    return results[0]


def _placed(node: ast.expr, at: ast.expr) -> ast.expr:
    return ast.fix_missing_locations(ast.copy_location(node, at))
