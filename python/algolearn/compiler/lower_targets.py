"""Lowers subscripts, and assignments to whatever can stand left of `=`."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from algolearn.compiler.context import LoweringContext, Operand, Refusal
from algolearn.compiler.flat_code import Assign
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import Operation, Term, Variable
from algolearn.limits import MAX_ARRAY_LENGTH


def subscript(context: LoweringContext, node: ast.Subscript) -> Operation:
    """The cell or the slice. A cell has a name, under which it may become a feature."""
    line = context.source.line(node)
    if not isinstance(node.slice, ast.Slice):
        operands = context.operands([node.value, node.slice])
        return Operation("load_cell", tuple(operands), line=line, text=text_of(node))
    return sliced(context, node, node.value)


def sliced(context: LoweringContext, node: ast.Subscript, container: Operand) -> Operation:
    assert isinstance(node.slice, ast.Slice)
    line = context.source.line(node)
    bounds = (node.slice.lower, node.slice.upper, node.slice.step)
    parts: list[Operand] = [bound or partial(context.constant, None) for bound in bounds]
    return Operation("load_slice", tuple(context.operands([container, *parts])), line=line)


def load(context: LoweringContext, lvalue: Operation) -> Term:
    if lvalue.function == "load_cell" and context.unit.lookups_may_add:
        return context.store("cell", replace(lvalue, function="load_or_add"))
    return lvalue


def assign(context: LoweringContext, target: ast.expr, value: Term) -> None:
    """Assign a value that has not been computed yet."""
    if not isinstance(target, ast.Tuple | ast.List):
        _assign_all(context, [target], [value])
    elif (parts := _displayed(value, target.elts)) is not None:
        _assign_all(context, target.elts, parts)
    else:
        _unpack(context, target, value)


def _displayed(value: Term, targets: Sequence[ast.expr]) -> Sequence[Term] | None:
    """The items of a tuple that is written out with one for each target, as in a swap."""
    match value:
        case Operation("make_tuple", parts) if len(parts) == len(targets):
            return None if any(isinstance(target, ast.Starred) for target in targets) else parts
    return None


def _unpack(context: LoweringContext, target: ast.Tuple | ast.List, value: Term) -> None:
    stars = [i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
    count = len(target.elts) - len(stars)
    bounds = map(context.constant, (count, MAX_ARRAY_LENGTH if stars else count))
    items = context.store("items", context.operation("unpack", value, *bounds))
    targets, values = [], []
    for i, part in enumerate(target.elts):
        from_end = i - len(target.elts)
        if isinstance(part, ast.Starred):
            middle = map(context.constant, (i, from_end + 1 or None, None))
            listed = context.operation("list", items)
            targets.append(part.value)
            values.append(context.operation("load_slice", listed, *middle))
        else:
            index = context.constant(from_end if stars and i > stars[0] else i)
            targets.append(part)
            values.append(context.operation("load_cell", items, index))
    _assign_all(context, targets, values)


def _assign_all(
    context: LoweringContext, targets: Sequence[ast.expr], values: Sequence[Term]
) -> None:
    """All values are computed before any target is, and the targets are stored in turn."""
    if any(isinstance(target, ast.Tuple | ast.List) for target in targets):
        copies = [context.store("copy", value) for value in values]
        for target, copy in zip(targets, copies, strict=True):
            assign(context, target, copy)
        return
    lvalues = [context.apart(partial(_lvalue, context, target)) for target in targets]
    if any(statements for statements, _ in lvalues):
        copies = [context.store("copy", value) for value in values]
        for (statements, lvalue), copy in zip(lvalues, copies, strict=True):
            context.statements += statements
            context.emit(Assign([lvalue], [copy]))
    else:
        context.emit(Assign([lvalue for _, lvalue in lvalues], list(values)))


def _lvalue(context: LoweringContext, target: ast.expr) -> Variable | Operation:
    if isinstance(target, ast.Subscript):
        return subscript(context, target)
    if not isinstance(target, ast.Name):
        raise Refusal(target, "assigning to an attribute is not supported")
    return variable(context, target)


def variable(context: LoweringContext, name: ast.Name) -> Variable:
    """The variable that an assignment to this name sets."""
    found = context.meaning(name)
    if not isinstance(found, Variable):
        raise Refusal(name, f"{name.id} is not a variable of the program, so it cannot be assigned")
    return found
