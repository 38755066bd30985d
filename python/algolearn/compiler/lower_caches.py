"""Lowers calls through `functools.cache` and `lru_cache`.

A cache is a dict in a register, which each run starts empty. A call looks its arguments up there
first. That test is a forced branch, since the source shows no decision.
"""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Assign, Jump, JumpLabel, Require
from algolearn.compiler.lower_conditions import decide
from algolearn.compiler.source import text_of
from algolearn.compiler.unit import Routine
from algolearn.ir.expressions import Compare, Term, Variable


@dataclass(frozen=True)
class Cache:
    """A dict in a register, and how many entries Python would keep in it."""

    table: Variable
    size: int | None


def outer_cache(context: LoweringContext, node: ast.Call, callee: Routine, wrapper: Any) -> Cache:
    """The cache of a function of the module. It lasts for the whole run."""
    options = wrapper.cache_parameters()
    if options["typed"]:
        raise Refusal(node, "lru_cache(typed=True) is not supported")
    unit = context.unit
    fresh = Variable(unit.main.register(f"{callee.name}@cache{len(unit.setup)}"), line=context.line)
    if wrapper not in unit.setup:
        statements, _ = context.apart(
            lambda: context.emit(Assign([fresh], [context.operation("dict")]))
        )
        unit.setup[wrapper] = fresh, statements[0]
    return Cache(unit.setup[wrapper][0], options["maxsize"])


def nested_cache(context: LoweringContext, callee: Routine) -> Cache | None:
    """The cache of a nested function, if it has one. Each run of its `def` makes a new one."""
    if not (decorators := callee.tree.decorator_list):
        return None
    assert callee.parent
    table = Variable(callee.parent.register(f"{callee.tree.name}@cache"), line=context.line)
    match decorators:
        case [name] if context.meaning(name) is functools.cache:
            return Cache(table, None)
        case [name] | [ast.Call(name, [], [])] if context.meaning(name) is functools.lru_cache:
            return Cache(table, 128)
        case [ast.Call(name, [size], []) | ast.Call(name, [], [ast.keyword("maxsize", size)])]:
            known = isinstance(size, ast.Constant) and isinstance(size.value, int | None)
            if known and context.meaning(name) is functools.lru_cache:
                return Cache(table, ast.literal_eval(size))
    raise Refusal(decorators[0], "a nested function can have no decorator but cache or lru_cache")


def through_cache(
    context: LoweringContext,
    node: ast.Call,
    cache: Cache,
    given: Sequence[Term],
    invoke: Callable[[], Term],
) -> Term:
    """`given` are the arguments that the call names, already computed."""
    if node.keywords:
        raise Refusal(node, "a call of a cached function cannot have keywords")
    # Python tells f(1) from f(1.0) only where that is the one argument.
    exact = context.has_type(given[0], int, str) if len(given) == 1 else context.constant(False)
    key = context.store("key", context.operation("make_tuple", exact, *given))
    result, hit, miss, end = context.temporary("result"), JumpLabel(), JumpLabel(), JumpLabel()
    cell = context.cell(cache.table, key)
    known = replace(
        context.operation("is_member", key, cache.table), text=f"cached({text_of(node)})"
    )
    decide(context, Compare(known, "!=", 0, context.line), hit, miss, forced=True)
    context.emit(hit, Assign([result], [cell]), Jump(end), miss)
    context.emit(Assign([result], [invoke()]), Assign([cell], [result]))
    if cache.size is not None:
        count = context.operation("length", cache.table)
        context.emit(
            Require(context.operation("<=", count, context.constant(cache.size)), "cache_full")
        )
    context.emit(end)
    return result
