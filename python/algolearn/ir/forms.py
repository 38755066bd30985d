"""How the operations that have a syntax of their own, other than operators, are written in Python.

The operands of `comprehension` and `generator` are the item and then a `for` for each clause, whose
own operands are the target, what it runs over, and any filters. `call`, `keyword`, `type_name` and
`lambda` take a name first, and `apply` a constant that prints as a function. A bound of a slice
that is left out is None. A `chain` is two comparisons with a side in common, as in `0 <= i < n`.
"""

import ast
from typing import Any

COMPARISON_OPERATORS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt,
    "<=": ast.LtE,
    "==": ast.Eq,
    "!=": ast.NotEq,
    ">": ast.Gt,
    ">=": ast.GtE,
    "is_member": ast.In,
    "is_no_member": ast.NotIn,
    "identical": ast.Is,
    "not_identical": ast.IsNot,
}
BUILT_IN_NAMES = {
    "length": "len",
    "absolute": "abs",
    "minimum": "min",
    "maximum": "max",
    "smallest": "min",
    "largest": "max",
}


def form(function: str, operands: list[Any]) -> Any:
    """The syntax tree of an operation, from those of its operands."""
    match function, operands:
        case _, [left, right] if function in COMPARISON_OPERATORS:
            return ast.Compare(left, [COMPARISON_OPERATORS[function]()], [right])
        case "chain", [first, second]:
            return ast.Compare(
                first.left, first.ops + second.ops, first.comparators + second.comparators
            )
        case "and" | "or", _:
            return ast.BoolOp(ast.And() if function == "and" else ast.Or(), operands)
        case "not", [operand]:
            return ast.UnaryOp(ast.Not(), operand)
        case "choose", [test, then, otherwise]:
            return ast.IfExp(test, then, otherwise)
        case "load_cell", [container, index]:
            return ast.Subscript(container, index, ast.Load())
        case "load_slice", [container, *bounds]:
            given = (None if getattr(x, "value", x) is None else x for x in bounds)
            return ast.Subscript(container, ast.Slice(*given), ast.Load())
        case "make_list", _:
            return ast.List(operands, ast.Load())
        case "make_tuple", _:
            return ast.Tuple(operands, ast.Load())
        case "make_set", [_, *_]:
            return ast.Set(operands)
        case "make_dict", _:
            return ast.Dict(operands[::2], operands[1::2])
        case "for", [target, items, *filters]:
            return ast.comprehension(target, items, filters, 0)
        case "comprehension", [item, *clauses]:
            return ast.ListComp(item, clauses)
        case "generator", [item, *clauses]:
            return ast.GeneratorExp(item, clauses)
        case "dict_comprehension", [key, item, *clauses]:
            return ast.DictComp(key, item, clauses)
        case "lambda", [parameter, body]:
            return ast.Lambda(
                ast.arguments([], [ast.arg(parameter.id)], None, [], [], None, []), body
            )
        case "type_name", [name]:
            return ast.Name(name.value)
        case "keyword", [name, value]:
            return ast.keyword(name.value, value)
        case "apply", [helper, *arguments]:
            return _call(helper, arguments)
        case "call", [name, *arguments]:
            return _call(ast.Name(name.value), arguments)
        case _, [receiver, *arguments] if function.startswith("."):
            return _call(ast.Attribute(receiver, function[1:], ast.Load()), arguments)
    return _call(ast.Name(BUILT_IN_NAMES.get(function, function)), operands)


def _call(function: ast.expr, arguments: list[Any]) -> ast.Call:
    keywords = [x for x in arguments if isinstance(x, ast.keyword)]
    return ast.Call(function, [x for x in arguments if x not in keywords], keywords)
