"""Refuses syntax outside the subset, before any name is looked up."""

import ast
from collections.abc import Callable, Iterator

from algolearn.errors import CompileError

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.FloorDiv: "divide",
    ast.Mod: "modulo",
}
COMPARISONS: dict[type, str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Gt: ">",
    ast.GtE: ">=",
}

_SUPPORTED = {
    *OPERATORS,
    *COMPARISONS,
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Pass, ast.Return),
    *(ast.If, ast.While, ast.For, ast.Break, ast.Continue),
    *(ast.Name, ast.Constant, ast.Subscript, ast.Tuple, ast.Call, ast.Load, ast.Store),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.And, ast.Or, ast.Not),
    *(ast.USub, ast.UAdd),
}

# What to call a construct, and what to write in its place.
_REFUSED: dict[type, tuple[str, str]] = {
    ast.Div: ("true division (/)", "use //"),
    ast.Pow: ("the operator **", ""),
    ast.LShift: ("the operator <<", "multiply"),
    ast.RShift: ("the operator >>", "use //"),
    ast.BitAnd: ("the operator &", ""),
    ast.BitOr: ("the operator |", ""),
    ast.BitXor: ("the operator ^", ""),
    ast.Invert: ("the operator ~", ""),
    ast.MatMult: ("the operator @", ""),
    ast.In: ("the operator in", "use a loop"),
    ast.NotIn: ("the operator not in", "use a loop"),
    ast.Is: ("the operator is", "use =="),
    ast.IsNot: ("the operator is not", "use !="),
    ast.IfExp: ("a conditional expression", "use an if statement"),
    ast.NamedExpr: ("the operator :=", ""),
    ast.Slice: ("a slice", "copy the cells in a loop"),
    ast.List: ("a list literal", "make an array with [0] * n"),
    ast.ListComp: ("a list comprehension", "make an array with [0] * n"),
    ast.GeneratorExp: ("a generator expression", "use a loop"),
    ast.DictComp: ("a dict comprehension", ""),
    ast.SetComp: ("a set comprehension", ""),
    ast.Attribute: ("an attribute or method", ""),
    ast.Starred: ("unpacking with *", ""),
    ast.JoinedStr: ("an f-string", ""),
    ast.keyword: ("a keyword argument", "pass it by position"),
    ast.FunctionDef: ("a nested function", "define it beside this one"),
    ast.ClassDef: ("a class", ""),
    ast.ImportFrom: ("import", ""),
    ast.Delete: ("del", ""),
}


def scratch_array(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The two operands of `[fill] * length` or `length * [fill]`, in source order."""
    match node:
        case ast.BinOp(ast.List([fill]), ast.Mult(), length):
            return fill, length
        case ast.BinOp(length, ast.Mult(), ast.List([fill])):
            return length, fill
    return None


def returned(node: ast.Return) -> ast.expr | None:
    match node.value:
        case ast.Constant(None):
            return None
    return node.value


def check_subset(tree: ast.FunctionDef, error: Callable[[ast.AST, str], CompileError]) -> None:
    arguments = tree.args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
        raise error(tree, "*args, **kwargs and keyword-only parameters are not supported")
    if arguments.defaults:
        raise error(tree, "a default value for a parameter is not supported")
    pending: list[tuple[ast.AST, ast.AST]] = [(node, node) for node in reversed(tree.body)]
    while pending:
        node, place = pending.pop()
        place = node if hasattr(node, "lineno") else place
        if refusal := _refusal(node):
            what, advice = refusal
            raise error(place, f"{what} is not supported" + (advice and f"; {advice}"))
        pending += [(child, place) for child in reversed(list(_children(node)))]


def _refusal(node: ast.AST) -> tuple[str, str] | None:
    match node:
        case ast.Constant(value) if not isinstance(value, int):
            kind = "None" if value is None else f"the {type(value).__name__} {value!r}"
            return kind, "values are integers and arrays of integers"
        case ast.While(orelse=[_, *_]) | ast.For(orelse=[_, *_]):
            return "else after a loop", ""
        case ast.For(target=ast.Name(), iter=ast.Call(ast.Name())):
            return None
        case ast.For():
            return "this for loop", "write for i in range(...)"
        case ast.Call(func) if not isinstance(func, ast.Name):
            return f"the call of {ast.unparse(func)}", "call helper functions by their names"
    if type(node) in _SUPPORTED:
        return None
    return _REFUSED.get(type(node), (type(node).__name__.lower(), ""))


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a node that run: no docstrings, annotations or `None` after return."""
    match node:
        case ast.Expr(ast.Constant()):
            return
        case ast.Return() if not returned(node):
            return
        case ast.AnnAssign(target, _, value):
            yield from [target, value] if value else [target]
        case _:
            yield from scratch_array(node) or ast.iter_child_nodes(node)
