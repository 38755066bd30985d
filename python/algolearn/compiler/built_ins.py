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
from algolearn.compiler.adapters import folded, new_flag
from algolearn.compiler.conditions import branch, branch_on, decide
from algolearn.compiler.cursors import Header
from algolearn.compiler.formats import print_call
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.functions import apply_to
from algolearn.compiler.iterators import COMPUTING, collected_with, lazy_name, term_ahead_of
from algolearn.compiler.library_calls import (
    keywords_of,
    library_call,
    note_choice,
    positional_of,
    wrong_count,
)
from algolearn.compiler.loops import comprehension, loop
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import Assign, Jump, Label, Raise, Require
from algolearn.compiler.type_tests import is_instance
from algolearn.ir.expressions import Compare, Constant, Operation, Term, Variable

_ITERATORS = (*COMPUTING, "zip", "reversed")


def _key_of(keywords: dict[str, ast.expr]) -> ast.expr | None:
    match keywords.get("key"):
        case ast.Constant(None):
            return None
    return keywords.get("key")


def _keys(frame: Frame, items: Variable, key: ast.expr) -> Variable:
    """The key of each item of a list that nothing else can reach."""
    keys = frame.store("keys", frame.operation("make_list"))
    name = ast.copy_location(ast.Name("the items", ast.Load()), key)
    outer = frame.scopes

    def add(item: Term) -> None:
        with frame.within(outer):
            frame.operation(".append", keys, apply_to(frame, key, item))

    with frame.within((*outer, {name.id: items})):
        loop(frame, name, Header(forced=True), add)
    return keys


def _sorted(frame: Frame, node: ast.Call) -> Term:
    keywords = keywords_of(node, "key", "reverse")
    if len(positional_of(node)) != 1:
        raise wrong_count(node)
    note_choice(frame, node)
    reverse = keywords.get("reverse", ast.Constant(False))
    items, descending = collected_with(frame, node.args[0], [reverse])
    if (key := _key_of(keywords)) is None:
        return frame.operation("sort", items, descending, node=node)
    descending, items = frame.keep(descending), frame.store("items", frame.operation("list", items))
    return frame.operation("sort", items, descending, _keys(frame, items, key), node=node)


def sort_in_place(frame: Frame, node: ast.Call, receiver: ast.expr) -> Term:
    keywords = keywords_of(node, "key", "reverse")
    if node.args:
        raise wrong_count(node)
    note_choice(frame, node)
    reverse = keywords.get("reverse") or partial(frame.constant, False)
    target, descending = map(frame.keep, frame.operands([receiver, reverse]))
    frame.emit(Require(frame.has_type(target, list), "type"))
    items, keys = frame.store("items", frame.operation("list", target)), []
    # Python's list is empty while it is sorted, and a key may look at it.
    frame.operation(".clear", target)
    if key := _key_of(keywords):
        keys.append(_keys(frame, items, key))
        frame.emit(Require(frame.operation("==", target, frame.constant([])), "value"))
    ordered = frame.operation("sort", items, descending, *keys, node=node)
    return frame.operation(".extend", target, ordered, node=node)


def _extreme(of_two: str, of_items: str, frame: Frame, node: ast.Call) -> Term:
    keywords, given = keywords_of(node, "key", "default"), positional_of(node)
    if not given or (len(given) > 1 and "default" in keywords):
        raise wrong_count(node)
    note_choice(frame, node)
    key, keys = _key_of(keywords), None
    extra = [keywords["default"]] if "default" in keywords else []
    if len(given) > 1:
        best, *others = terms = frame.operands(given)
        if key is None:
            for other in others:
                best = frame.operation(of_two, best, other, node=node)
            return best
        default: list[Term] = []
        items = frame.store("items", frame.operation("make_list", *terms))
        keys = _keys(frame, items, key)
    elif key:
        default = [frame.store("default", term_ahead_of(frame, x, given[0])) for x in extra]
        items, keys = _with_keys(frame, given[0], key)
    else:
        source, *default = collected_with(frame, given[0], extra)
        if not default:
            return frame.operation(of_items, source, node=node)
        items = frame.store("items", source)

    result, some, end = frame.temporary("best"), Label(), Label()
    if default:
        frame.emit(Assign([result], default))
        count = replace(frame.operation("length", items), text=f"len({text_of(given[0])})")
        decide(frame, Compare(count, ">", 0, frame.line), some, end, forced=True)
        frame.emit(some)
    if keys:
        best = frame.operation(f"{of_items}_by", items, keys, node=node)
    else:
        best = frame.operation(of_items, items, node=node)
    frame.emit(Assign([result], [best]), end)
    return result


def _with_keys(frame: Frame, source: ast.expr, key: ast.expr) -> tuple[Variable, Variable]:
    """The items and their keys. As in `max`, each key is computed before the next item is."""
    items, keys = (frame.store(role, frame.operation("make_list")) for role in ("items", "keys"))

    def add(item: Term) -> None:
        item = frame.store("item", item)
        frame.operation(".append", items, item)
        frame.operation(".append", keys, apply_to(frame, key, item))

    loop(frame, source, Header(forced=True), add)
    return items, keys


def _first_of(frame: Frame, ordered: Term, count: Term) -> Term:
    stop = frame.operation("maximum", frame.operation("operator.index", count), frame.constant(0))
    return frame.operation("load_slice", ordered, frame.constant(0), stop, frame.constant(1))


def _several_extremes(descending: bool, frame: Frame, node: ast.Call) -> Term:
    key = _key_of(keywords_of(node, "key"))
    if len(positional_of(node)) != 2:
        raise wrong_count(node)
    note_choice(frame, node)
    count, source = frame.store("count", frame.term(node.args[0])), node.args[1]
    if key or lazy_name(frame, source):
        # For no items at all, Python may or may not run the program's code.
        frame.emit(Require(frame.operation(">", count, frame.constant(0)), "unsupported"))
    items, *keys = _with_keys(frame, source, key) if key else [frame.collected(source)]
    ordered = frame.operation("sort", items, frame.constant(descending), *keys, node=node)
    return _first_of(frame, ordered, count)


def most_common(frame: Frame, node: ast.Call, receiver: ast.expr) -> Term:
    keywords_of(node)
    if len(positional_of(node)) > 1:
        raise wrong_count(node)
    note_choice(frame, node)
    counter, *count = map(frame.keep, frame.operands([receiver, *node.args]))
    pairs = frame.store("items", frame.operation("counted", counter, node=node))
    counts = frame.operation("column", pairs, frame.constant(1))
    ordered = frame.operation("sort", pairs, frame.constant(True), counts, node=node)
    return _first_of(frame, ordered, *count) if count else ordered


def from_keys(frame: Frame, node: ast.Call, receiver: ast.expr) -> Term:
    keywords_of(node)
    if frame.meaning(receiver) is not dict or not 1 <= len(positional_of(node)) <= 2:
        raise Refusal(node, "only dict.fromkeys(keys) and dict.fromkeys(keys, value) are supported")
    source, *given = node.args
    value = term_ahead_of(frame, given[0], source) if given else frame.constant(None)
    value, table = frame.store("value", value), frame.store("table", frame.operation("dict"))

    def put(key: Term) -> None:
        frame.emit(Assign([Operation("load_cell", (table, key), line=frame.line)], [value]))

    loop(frame, source, Header(forced=True), put)
    return table


def _reduce(frame: Frame, node: ast.Call) -> Term:
    keywords_of(node)
    if not 2 <= len(positional_of(node)) <= 3:
        raise wrong_count(node)
    function, source, *initial = node.args
    total, started = frame.temporary("total"), None if initial else new_flag(frame)
    if initial:
        frame.emit(Assign([total], [term_ahead_of(frame, initial[0], source)]))
    loop(frame, source, Header(), folded(frame, function, total, started, lambda _: None))
    if started:
        frame.emit(Require(started, "empty_array"))
    return total


def _sum(frame: Frame, node: ast.Call) -> Term:
    given = [*positional_of(node), *keywords_of(node, "start").values()]
    if not 1 <= len(given) <= 2 or not node.args:
        raise wrong_count(node)
    operands = collected_with(frame, given[0], given[1:] or [ast.Constant(0)])
    return frame.operation("total", *operands, frame.constant(sys.version_info.minor), node=node)


def _quantifier(name: str, frame: Frame, node: ast.Call) -> Term:
    """`any` and `all` stop at the first item that settles them, and each test is a decision."""
    if node.keywords or len(node.args) != 1 or not lazy_name(frame, source := node.args[0]):
        return library_call(frame, node, name, node.args)
    settling = name == "any"
    result, settled, end = frame.store(name, frame.constant(not settling)), Label(), Label()

    go_on = Label()
    arms = (settled, go_on) if settling else (go_on, settled)

    def test_item(item: Term) -> None:
        branch_on(frame, replace(frame.store("item", item), text="item"), *arms)
        frame.emit(go_on)

    if isinstance(source, ast.GeneratorExp):

        def test() -> None:
            branch(frame, source.elt, *arms)
            frame.emit(go_on)

        comprehension(frame, source, test)
    else:
        loop(frame, source, Header(), test_item)
    frame.emit(Jump(end), settled, Assign([result], [frame.constant(settling)]), end)
    return result


def _next(frame: Frame, node: ast.Call) -> Term:
    keywords_of(node)
    match node.args:
        case [source, *default] if len(default) < 2 and lazy_name(frame, source) in _ITERATORS:
            pass
        case _:
            raise Refusal(node, "next() is only supported on a generator expression in its call")
    result, end = frame.temporary("first"), Label()
    if default:
        frame.emit(Assign([result], [term_ahead_of(frame, default[0], source)]))
    loop(
        frame,
        source,
        Header(forced=True),
        lambda item: frame.emit(Assign([result], [item]), Jump(end)),
    )
    if not default:
        frame.emit(Raise("empty_array"))
    frame.emit(end)
    return result


def _is_instance(frame: Frame, node: ast.Call) -> Term:
    keywords_of(node)
    if len(positional_of(node)) != 2:
        raise wrong_count(node)
    return is_instance(frame, *node.args)


def _default_dict(frame: Frame, node: ast.Call) -> Term:
    factories = {
        id(getattr(builtins, name)): i for i, name in enumerate(_machine.FACTORIES) if name
    }
    match node:
        case ast.Call(_, [factory], []) if id(frame.meaning(factory)) in factories:
            frame.unit.has_default_dict = True
            return frame.operation(
                "default_dict", frame.constant(factories[id(frame.meaning(factory))])
            )
    names = ", ".join(filter(None, _machine.FACTORIES))
    raise Refusal(node, f"defaultdict() takes just one of {names}")


def _is_close(frame: Frame, node: ast.Call) -> Term:
    keywords = keywords_of(node, "rel_tol", "abs_tol")
    if len(positional_of(node)) != 2:
        raise wrong_count(node)
    a, b, *given = frame.operands([*node.args, *keywords.values()])
    tolerances: dict[str, Term] = {"rel_tol": Constant(1e-9), "abs_tol": Constant(0.0)}
    tolerances |= zip(keywords, given, strict=True)
    return frame.operation("is_close", a, b, *tolerances.values(), node=node)


SPECIAL: dict[int, Callable[[Frame, ast.Call], Term]] = {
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
