"""Lowers `isinstance(x, int)` and `type(x) is int`. A class never becomes a value."""

import ast

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import Term
from algolearn.ir.library import PYTHON_TYPES


def is_instance(context: LoweringContext, value: ast.expr, wanted: ast.expr) -> Term:
    def classes(given: ast.expr) -> list[type]:
        match given:
            case ast.Tuple(parts):
                return [own for part in parts for own in classes(part)]
            case ast.BinOp(left, ast.BitOr(), right):
                return classes(left) + classes(right)
        return [_class(context, given)]

    bases = tuple(classes(wanted))
    return _has_type(context, value, [own for own in PYTHON_TYPES if issubclass(own, bases)])


def compares_a_type(context: LoweringContext, node: ast.AST) -> bool:
    match node:
        case ast.Compare(ast.Call(called, [_], []), [_], [_]):
            return context.meaning(called) is type
    return False


def type_comparison(context: LoweringContext, node: ast.Compare) -> Term:
    """For a node that passes `compares_a_type`."""
    match node.ops[0], node.comparators[0]:
        case ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq(), one:
            listed = [_class(context, one)]
        case ast.In() | ast.NotIn(), ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
            listed = [_class(context, part) for part in parts]
        case _:
            raise Refusal(node, "type() can only be compared with the names of classes")
    if dict in listed:
        raise Refusal(node, "type() cannot be compared with dict; use isinstance()")
    negated = isinstance(node.ops[0], ast.IsNot | ast.NotEq | ast.NotIn)
    assert isinstance(node.left, ast.Call)
    passing = [own for own in PYTHON_TYPES if (own in listed) != negated]
    return _has_type(context, node.left.args[0], passing)


def _class(context: LoweringContext, node: ast.expr) -> type:
    found = context.meaning(node)
    # The machine does not tell a plain dict from the two kinds of its own.
    if not isinstance(found, type) or (issubclass(found, dict) and found is not dict):
        raise Refusal(node, f"a test for the class {text_of(node)} is not supported")
    return found


def _has_type(context: LoweringContext, value: ast.expr, passing: list[type]) -> Term:
    context.unit.tests_types = True
    return context.has_type(context.term(value), *passing)
