"""Lowers the built-in functions that need more than one call of the library, such as `sorted`."""

import ast
import builtins
import collections
import functools
import heapq
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from algolearn import _machine
from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Assign, Jump, JumpLabel, Raise, Require
from algolearn.compiler.lower_adapters import accumulated, new_flag
from algolearn.compiler.lower_callbacks import apply_to
from algolearn.compiler.lower_conditions import branch, branch_on, decide
from algolearn.compiler.lower_cursors import LoopInfo
from algolearn.compiler.lower_formats import print_call
from algolearn.compiler.lower_iterators import COMPUTING, collected_with, lazy_name, term_ahead_of
from algolearn.compiler.lower_library_calls import (
    check_arguments,
    keywords_of,
    library_call,
    note_choice,
    positional_of,
    wrong_count,
)
from algolearn.compiler.lower_loops import comprehension, loop
from algolearn.compiler.lower_type_tests import is_instance
from algolearn.compiler.source import text_of, unless_none
from algolearn.ir.expressions import Compare, Constant, Term, Variable

_ITERATORS = (*COMPUTING, "zip", "reversed")


def _key_of(keywords: dict[str, ast.expr]) -> ast.expr | None:
    return unless_none(keywords.get("key"))


def _keys(context: LoweringContext, items: Variable, key: ast.expr) -> Variable:
    """The key of each item of a list that nothing else can reach."""
    keys = context.store("keys", context.operation("make_list"))
    name = ast.copy_location(ast.Name("the items", ast.Load()), key)
    outer = context.scopes

    def add(item: Term) -> None:
        with context.within(outer):
            context.operation(".append", keys, apply_to(context, key, item))

    with context.within((*outer, {name.id: items})):
        loop(context, name, LoopInfo(forced=True), add)
    return keys


def _sorted(context: LoweringContext, node: ast.Call) -> Term:
    keywords = check_arguments(node, 1, 1, "key", "reverse")
    note_choice(context, node)
    reverse = keywords.get("reverse", ast.Constant(False))
    items, descending = collected_with(context, node.args[0], [reverse])
    if (key := _key_of(keywords)) is None:
        return context.operation("sort", items, descending, node=node)
    descending, items = (
        context.keep(descending),
        context.store("items", context.operation("list", items)),
    )
    return context.operation("sort", items, descending, _keys(context, items, key), node=node)


def sort_in_place(context: LoweringContext, node: ast.Call, receiver: ast.expr) -> Term:
    keywords = keywords_of(node, "key", "reverse")
    if node.args:
        raise wrong_count(node)
    note_choice(context, node)
    reverse = keywords.get("reverse") or partial(context.constant, False)
    target, descending = map(context.keep, context.operands([receiver, reverse]))
    context.emit(Require(context.has_type(target, list), "type"))
    items, keys = context.store("items", context.operation("list", target)), []
    # Python's list is empty while it is sorted, and a key may look at it.
    context.operation(".clear", target)
    if key := _key_of(keywords):
        keys.append(_keys(context, items, key))
        context.emit(Require(context.operation("==", target, context.constant([])), "value"))
    ordered = context.operation("sort", items, descending, *keys, node=node)
    return context.operation(".extend", target, ordered, node=node)


def _extreme(of_two: str, of_items: str, context: LoweringContext, node: ast.Call) -> Term:
    """`min` or `max`, given the library's functions for two values and for a container."""
    keywords, given = keywords_of(node, "key", "default"), positional_of(node)
    if not given or (len(given) > 1 and "default" in keywords):
        raise wrong_count(node)
    note_choice(context, node)
    key, keys = _key_of(keywords), None
    extra = [keywords["default"]] if "default" in keywords else []
    if len(given) > 1:
        terms = context.operands(given)
        if key is None:
            best, *others = terms
            for other in others:
                best = context.operation(of_two, best, other, node=node)
            return best
        default: list[Term] = []
        items = context.store("items", context.operation("make_list", *terms))
        keys = _keys(context, items, key)
    elif key:
        default = [context.store("default", term_ahead_of(context, x, given[0])) for x in extra]
        items, keys = _with_keys(context, given[0], key)
    else:
        source, *default = collected_with(context, given[0], extra)
        if not default:
            return context.operation(of_items, source, node=node)
        items = context.store("items", source)

    result, some, end = context.temporary("best"), JumpLabel(), JumpLabel()
    if default:
        context.emit(Assign([result], default))
        count = replace(context.operation("length", items), text=f"len({text_of(given[0])})")
        decide(context, Compare(count, ">", 0, context.line), some, end, forced=True)
        context.emit(some)
    if keys:
        best = context.operation(f"{of_items}_by", items, keys, node=node)
    else:
        best = context.operation(of_items, items, node=node)
    context.emit(Assign([result], [best]), end)
    return result


def _with_keys(
    context: LoweringContext, source: ast.expr, key: ast.expr
) -> tuple[Variable, Variable]:
    """The items and their keys. As in `max`, each key is computed before the next item is."""
    items, keys = (
        context.store(role, context.operation("make_list")) for role in ("items", "keys")
    )

    def add(item: Term) -> None:
        item = context.store("item", item)
        context.operation(".append", items, item)
        context.operation(".append", keys, apply_to(context, key, item))

    loop(context, source, LoopInfo(forced=True), add)
    return items, keys


def _first_of(context: LoweringContext, ordered: Term, count: Term) -> Term:
    stop = context.operation(
        "maximum", context.operation("operator.index", count), context.constant(0)
    )
    return context.operation("load_slice", ordered, context.constant(0), stop, context.constant(1))


def _several_extremes(descending: bool, context: LoweringContext, node: ast.Call) -> Term:
    key = _key_of(check_arguments(node, 2, 2, "key"))
    note_choice(context, node)
    count, source = context.store("count", context.term(node.args[0])), node.args[1]
    if key or lazy_name(context, source):
        # For no items at all, Python may or may not run the program's code.
        context.emit(Require(context.operation(">", count, context.constant(0)), "unsupported"))
    items, *keys = _with_keys(context, source, key) if key else [context.collected(source)]
    ordered = context.operation("sort", items, context.constant(descending), *keys, node=node)
    return _first_of(context, ordered, count)


def most_common(context: LoweringContext, node: ast.Call, receiver: ast.expr) -> Term:
    check_arguments(node, 0, 1)
    note_choice(context, node)
    counter, *count = map(context.keep, context.operands([receiver, *node.args]))
    pairs = context.store("items", context.operation("counted", counter, node=node))
    counts = context.operation("column", pairs, context.constant(1))
    ordered = context.operation("sort", pairs, context.constant(True), counts, node=node)
    return _first_of(context, ordered, *count) if count else ordered


def from_keys(context: LoweringContext, node: ast.Call, receiver: ast.expr) -> Term:
    keywords_of(node)
    if context.meaning(receiver) is not dict or not 1 <= len(positional_of(node)) <= 2:
        raise Refusal(node, "only dict.fromkeys(keys) and dict.fromkeys(keys, value) are supported")
    source, *given = node.args
    value = term_ahead_of(context, given[0], source) if given else context.constant(None)
    value, table = context.store("value", value), context.store("table", context.operation("dict"))

    def put(key: Term) -> None:
        context.emit(Assign([context.cell(table, key)], [value]))

    loop(context, source, LoopInfo(forced=True), put)
    return table


def _reduce(context: LoweringContext, node: ast.Call) -> Term:
    check_arguments(node, 2, 3)
    function, source, *initial = node.args
    total, started = context.temporary("total"), None if initial else new_flag(context)
    if initial:
        context.emit(Assign([total], [term_ahead_of(context, initial[0], source)]))
    loop(
        context, source, LoopInfo(), accumulated(context, function, total, started, lambda _: None)
    )
    if started:
        context.emit(Require(started, "empty_array"))
    return total


def _sum(context: LoweringContext, node: ast.Call) -> Term:
    given = [*positional_of(node), *keywords_of(node, "start").values()]
    if not 1 <= len(given) <= 2 or not node.args:
        raise wrong_count(node)
    operands = collected_with(context, given[0], given[1:] or [ast.Constant(0)])
    return context.operation(
        "total", *operands, context.constant(sys.version_info.minor), node=node
    )


def _quantifier(name: str, context: LoweringContext, node: ast.Call) -> Term:
    """`any` and `all` stop at the first item that settles them, and each test is a decision."""
    if node.keywords or len(node.args) != 1 or not lazy_name(context, source := node.args[0]):
        return library_call(context, node, name, node.args)
    settling = name == "any"
    result, settled, end = (
        context.store(name, context.constant(not settling)),
        JumpLabel(),
        JumpLabel(),
    )

    go_on = JumpLabel()
    arms = (settled, go_on) if settling else (go_on, settled)

    def test_item(item: Term) -> None:
        branch_on(context, replace(context.store("item", item), text="item"), *arms)
        context.emit(go_on)

    if isinstance(source, ast.GeneratorExp):

        def test() -> None:
            branch(context, source.elt, *arms)
            context.emit(go_on)

        comprehension(context, source, test)
    else:
        loop(context, source, LoopInfo(), test_item)
    context.emit(Jump(end), settled, Assign([result], [context.constant(settling)]), end)
    return result


def _next(context: LoweringContext, node: ast.Call) -> Term:
    keywords_of(node)
    if not 1 <= len(node.args) <= 2 or lazy_name(context, node.args[0]) not in _ITERATORS:
        raise Refusal(node, "next() is only supported on a generator expression in its call")
    source, *default = node.args
    result, end = context.temporary("first"), JumpLabel()
    if default:
        context.emit(Assign([result], [term_ahead_of(context, default[0], source)]))
    loop(
        context,
        source,
        LoopInfo(forced=True),
        lambda item: context.emit(Assign([result], [item]), Jump(end)),
    )
    if not default:
        context.emit(Raise("empty_array"))
    context.emit(end)
    return result


def _is_instance(context: LoweringContext, node: ast.Call) -> Term:
    check_arguments(node, 2, 2)
    return is_instance(context, *node.args)


def _default_dict(context: LoweringContext, node: ast.Call) -> Term:
    factories = {
        id(getattr(builtins, name)): i for i, name in enumerate(_machine.FACTORIES) if name
    }
    match node:
        case ast.Call(_, [factory], []) if id(context.meaning(factory)) in factories:
            context.unit.has_default_dict = True
            return context.operation(
                "default_dict", context.constant(factories[id(context.meaning(factory))])
            )
    names = ", ".join(filter(None, _machine.FACTORIES))
    raise Refusal(node, f"defaultdict() takes just one of {names}")


def _is_close(context: LoweringContext, node: ast.Call) -> Term:
    keywords = check_arguments(node, 2, 2, "rel_tol", "abs_tol")
    a, b, *given = context.operands([*node.args, *keywords.values()])
    tolerances: dict[str, Term] = {"rel_tol": Constant(1e-9), "abs_tol": Constant(0.0)}
    tolerances |= zip(keywords, given, strict=True)
    return context.operation("is_close", a, b, *tolerances.values(), node=node)


SPECIAL: dict[int, Callable[[LoweringContext, ast.Call], Term]] = {
    id(min): partial(_extreme, "minimum", "smallest"),
    id(max): partial(_extreme, "maximum", "largest"),
    id(sorted): _sorted,
    id(sum): _sum,
    id(any): partial(_quantifier, "any"),
    id(all): partial(_quantifier, "all"),
    id(next): _next,
    id(print): print_call,
    id(functools.reduce): _reduce,
    id(heapq.nsmallest): partial(_several_extremes, False),
    id(heapq.nlargest): partial(_several_extremes, True),
    id(isinstance): _is_instance,
    id(collections.defaultdict): _default_dict,
    id(math.isclose): _is_close,
}
