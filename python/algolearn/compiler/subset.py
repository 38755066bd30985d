"""Finds the syntax that no program may use, before any name is looked up."""

import ast
from collections.abc import Iterator

# What to call a construct, and what to write in its place.
_REFUSED: dict[type, str] = {
    ast.Try: "try is only supported if each except ends in raise; test the condition with if",
    ast.TryStar: "try is not supported; test the condition with if",
    ast.With: "with is not supported",
    ast.AsyncWith: "async is not supported",
    ast.AsyncFor: "async is not supported",
    ast.AsyncFunctionDef: "an async function is not supported",
    ast.Await: "await is not supported",
    ast.Yield: "yield is not supported; append to a list and return that",
    ast.YieldFrom: "yield is not supported; append to a list and return that",
    ast.ClassDef: "a class is not supported",
    ast.Match: "match is not supported; use if and elif",
    ast.Global: "global is not supported; pass the value as an argument",
}


def refusals(tree: ast.FunctionDef) -> Iterator[tuple[ast.AST, str]]:
    """Each node that is outside the subset wherever it stands, with the reason."""
    for node in ast.walk(tree):
        if problem := refusal(node):
            yield node, problem


def refusal(node: ast.AST) -> str | None:
    match node:
        case ast.FunctionDef(args=arguments) if arguments.vararg or arguments.kwarg:
            return "*args and **kwargs are not supported"
        case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
            return "the operator @ is not supported"
        case ast.Try(_, handlers, _, []) if all(map(_only_raises, handlers)):
            # A run that fails within it would fail in Python too.
            return None
    return _REFUSED.get(type(node))


def _only_raises(handler: ast.ExceptHandler) -> bool:
    leaves = (isinstance(x, ast.Return | ast.Break | ast.Continue) for x in ast.walk(handler))
    return isinstance(handler.body[-1], ast.Raise) and not any(leaves)
