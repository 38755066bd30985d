"""Finds where a parameter is an operand of `+` or `*`, which join lists but compute on arrays."""

import ast
from functools import lru_cache

from algolearn.compiler.unit import Routine, Unit
from algolearn.ir.origins import Line


@lru_cache(maxsize=16)
def array_arithmetic(unit: Unit) -> dict[int, Line]:
    """By position, each parameter that the program or a helper uses so, with a line that does."""
    lines = (_use(unit, unit.main, name, set()) for name in unit.main.parameters)
    return {position: line for position, line in enumerate(lines) if line}


def _use(unit: Unit, routine: Routine, name: str, seen: set[tuple[str, str]]) -> Line | None:
    if (routine.name, name) in seen:
        return None
    seen.add((routine.name, name))

    def is_it(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    # After `a = list(a)`, the name stands for something else.
    replacing = (x for x in routine.tree.body if isinstance(x, ast.Assign) and is_it(x.targets[0]))
    last = next((x.end_lineno for x in replacing), None) or routine.tree.end_lineno or 0
    for node in routine.nodes:
        if getattr(node, "lineno", 0) > last:
            continue
        match node:
            case ast.BinOp(left, ast.Add() | ast.Mult(), right) | ast.AugAssign(
                left, ast.Add() | ast.Mult(), right
            ):
                # In `a + [x]`, a list is plainly meant.
                if any(map(is_it, (left, right))) and ast.List not in map(type, (left, right)):
                    return routine.source.line(node)
            case ast.Call(ast.Name(called), arguments) if helper := unit.routines.get(called):
                for argument, parameter in zip(arguments, helper.parameters, strict=False):
                    if is_it(argument) and (line := _use(unit, helper, parameter, seen)):
                        return line
    return None
