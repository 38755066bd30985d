"""Lowers calls through `functools.cache` and `lru_cache`. Each run starts with empty caches."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from algolearn.compiler.conditions import decide
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import Assign, Jump, Label, Require
from algolearn.compiler.unit import Routine
from algolearn.ir.expressions import Compare, Operation, Term, Variable


@dataclass(frozen=True)
class Cache:
    """A dict in a register, and how many entries Python would keep in it."""

    table: Variable
    size: int | None


def outer_cache(frame: Frame, node: ast.Call, callee: Routine, wrapper: Any) -> Cache:
    """The cache of a function of the module. It lasts for the whole run."""
    options = wrapper.cache_parameters()
    if options["typed"]:
        raise Refusal(node, "lru_cache(typed=True) is not supported")
    unit = frame.unit
    fresh = Variable(unit.main.register(f"{callee.name}@cache{len(unit.setup)}"), line=frame.line)
    if wrapper not in unit.setup:
        statements, _ = frame.apart(lambda: frame.emit(Assign([fresh], [frame.operation("dict")])))
        unit.setup[wrapper] = fresh, statements[0]
    return Cache(unit.setup[wrapper][0], options["maxsize"])


def nested_cache(frame: Frame, callee: Routine) -> Cache | None:
    """The cache of a nested function, if it has one. Each run of its `def` makes a new one."""
    if not (decorators := callee.tree.decorator_list):
        return None
    assert callee.parent
    table = Variable(callee.parent.register(f"{callee.tree.name}@cache"), line=frame.line)
    match decorators:
        case [name] if frame.meaning(name) is functools.cache:
            return Cache(table, None)
        case [name] | [ast.Call(name, [], [])] if frame.meaning(name) is functools.lru_cache:
            return Cache(table, 128)
        case [ast.Call(name, [size], []) | ast.Call(name, [], [ast.keyword("maxsize", size)])]:
            known = isinstance(size, ast.Constant) and isinstance(size.value, int | None)
            if known and frame.meaning(name) is functools.lru_cache:
                return Cache(table, ast.literal_eval(size))
    raise Refusal(decorators[0], "a nested function can have no decorator but cache or lru_cache")


def through_cache(
    frame: Frame, node: ast.Call, cache: Cache, given: Sequence[Term], invoke: Callable[[], Term]
) -> Term:
    """`given` are the arguments that the call names, already computed."""
    if node.keywords:
        raise Refusal(node, "a call of a cached function cannot have keywords")
    # Python tells f(1) from f(1.0) only where that is the one argument.
    exact = frame.has_type(given[0], int, str) if len(given) == 1 else frame.constant(False)
    key = frame.store("key", frame.operation("make_tuple", exact, *given))
    result, hit, miss, end = frame.temporary("result"), Label(), Label(), Label()
    cell = Operation("load_cell", (cache.table, key), line=frame.line)
    known = replace(frame.operation("is_member", key, cache.table), text=f"cached({text_of(node)})")
    decide(frame, Compare(known, "!=", 0, frame.line), hit, miss, forced=True)
    frame.emit(hit, Assign([result], [cell]), Jump(end), miss)
    frame.emit(Assign([result], [invoke()]), Assign([cell], [result]))
    if cache.size is not None:
        count = frame.operation("length", cache.table)
        frame.emit(Require(frame.operation("<=", count, frame.constant(cache.size)), "cache_full"))
    frame.emit(end)
    return result
