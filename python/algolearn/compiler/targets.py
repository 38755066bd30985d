"""Lowers subscripts, and assignments to whatever can stand left of `=`."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from algolearn.compiler.frame import Frame, Operand, Refusal
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import Assign
from algolearn.ir.expressions import Operation, Term, Variable
from algolearn.limits import MAX_ARRAY_LENGTH


def subscript(frame: Frame, node: ast.Subscript) -> Operation:
    """The cell or the slice. A cell has a name, under which it may become a feature."""
    line = frame.source.line(node)
    if not isinstance(node.slice, ast.Slice):
        operands = frame.operands([node.value, node.slice])
        return Operation("load_cell", tuple(operands), line=line, text=text_of(node))
    return sliced(frame, node, node.value)


def sliced(frame: Frame, node: ast.Subscript, container: Operand) -> Operation:
    assert isinstance(node.slice, ast.Slice)
    line = frame.source.line(node)
    bounds = (node.slice.lower, node.slice.upper, node.slice.step)
    parts: list[Operand] = [bound or partial(frame.constant, None) for bound in bounds]
    return Operation("load_slice", tuple(frame.operands([container, *parts])), line=line)


def load(frame: Frame, place: Operation) -> Term:
    if place.function == "load_cell" and frame.unit.lookups_may_add:
        return frame.store("cell", replace(place, function="load_or_add"))
    return place


def assign(frame: Frame, target: ast.expr, value: Term) -> None:
    """Assign a value that has not been computed yet."""
    if not isinstance(target, ast.Tuple | ast.List):
        return _assign_all(frame, [target], [value])
    stars = [i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
    count = len(target.elts) - len(stars)
    is_display = isinstance(value, Operation) and value.function == "make_tuple"
    if isinstance(value, Operation) and is_display and not stars and len(value.operands) == count:
        return _assign_all(frame, target.elts, value.operands)

    bounds = map(frame.constant, (count, MAX_ARRAY_LENGTH if stars else count))
    items = frame.store("items", frame.operation("unpack", value, *bounds))
    targets, values = [], []
    for i, part in enumerate(target.elts):
        from_end = i - len(target.elts)
        if isinstance(part, ast.Starred):
            middle = map(frame.constant, (i, from_end + 1 or None, None))
            listed = frame.operation("list", items)
            targets.append(part.value)
            values.append(frame.operation("load_slice", listed, *middle))
        else:
            index = frame.constant(from_end if stars and i > stars[0] else i)
            targets.append(part)
            values.append(frame.operation("load_cell", items, index))
    return _assign_all(frame, targets, values)


def _assign_all(frame: Frame, targets: Sequence[ast.expr], values: Sequence[Term]) -> None:
    """All values are computed before any target is, and the targets are stored in turn."""
    if not any(isinstance(target, ast.Tuple | ast.List) for target in targets):
        places = [frame.apart(partial(_place, frame, target)) for target in targets]
        if not any(statements for statements, _ in places):
            return frame.emit(Assign([place for _, place in places], list(values)))
        copies = [frame.store("copy", value) for value in values]
        for (statements, place), copy in zip(places, copies, strict=True):
            frame.statements += statements
            frame.emit(Assign([place], [copy]))
        return None
    for target, copy in zip(targets, [frame.store("copy", x) for x in values], strict=True):
        assign(frame, target, copy)
    return None


def _place(frame: Frame, target: ast.expr) -> Variable | Operation:
    if isinstance(target, ast.Subscript):
        return subscript(frame, target)
    if not isinstance(target, ast.Name):
        raise Refusal(target, "assigning to an attribute is not supported")
    return variable(frame, target)


def variable(frame: Frame, name: ast.Name) -> Variable:
    """The variable that an assignment to this name sets."""
    found = frame.meaning(name)
    if not isinstance(found, Variable):
        raise Refusal(name, f"{name.id} is not a variable of the program, so it cannot be assigned")
    return found
