"""Lowers the built-in functions that need more than one call of the library, such as `sorted`."""

import ast
import builtins
import collections
import math
import sys
from collections.abc import Callable
from functools import partial

from algolearn import _machine
from algolearn.compiler.conditions import branch, decide
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.library_calls import (
    keywords_of,
    library_call,
    note_choice,
    positional_of,
    wrong_count,
)
from algolearn.compiler.loops import (
    Header,
    apply_to,
    comprehension,
    lazy_name,
    loop,
    term_ahead_of,
)
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import Assign, Jump, Label, Raise, Require
from algolearn.ir.expressions import Compare, Constant, Term, Variable
from algolearn.ir.library import PYTHON_TYPES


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
    reverse = keywords.get("reverse") or partial(frame.constant, False)
    items, descending = frame.operands([partial(frame.collected, node.args[0]), reverse])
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
    only_lists = frame.constant(1 << PYTHON_TYPES.index(list))
    frame.emit(Require(frame.operation("has_type", target, only_lists), "type"))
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
    key = _key_of(keywords)
    if len(given) > 1:
        best, *others = terms = frame.operands(given)
        if key is None:
            for other in others:
                best = frame.operation(of_two, best, other, node=node)
            return best
        items, default = frame.operation("make_list", *terms), []
    else:
        extra = [keywords["default"]] if "default" in keywords else []
        items, *default = frame.operands([partial(frame.collected, given[0]), *extra])
    if key is None and not default:
        return frame.operation(of_items, items, node=node)

    result, some, end = frame.temporary("best"), Label(), Label()
    items = frame.store("items", items if key is None else frame.operation("list", items))
    if default:
        frame.emit(Assign([result], default))
        count = frame.operation("length", items)
        decide(frame, Compare(count, ">", 0, frame.line), some, end, forced=True)
        frame.emit(some)
    if key is None:
        best = frame.operation(of_items, items, node=node)
    else:
        best = frame.operation(f"{of_items}_by", items, _keys(frame, items, key), node=node)
    frame.emit(Assign([result], [best]), end)
    return result


def _sum(frame: Frame, node: ast.Call) -> Term:
    given = [*positional_of(node), *keywords_of(node, "start").values()]
    if not 1 <= len(given) <= 2 or not node.args:
        raise wrong_count(node)
    start = given[1] if len(given) == 2 else partial(frame.constant, 0)
    operands = frame.operands([partial(frame.collected, given[0]), start])
    return frame.operation("total", *operands, frame.constant(sys.version_info.minor), node=node)


def _quantifier(name: str, frame: Frame, node: ast.Call) -> Term:
    """`any` and `all` stop at the first item that settles them, and each test is a decision."""
    match node:
        case ast.Call(_, [ast.GeneratorExp() as generator], []):
            pass
        case _:
            return library_call(frame, node, name, node.args)
    settling = name == "any"
    result, settled, end = frame.store(name, frame.constant(not settling)), Label(), Label()

    def test() -> None:
        go_on = Label()
        branch(frame, generator.elt, *((settled, go_on) if settling else (go_on, settled)))
        frame.emit(go_on)

    comprehension(frame, generator, test)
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


_ITERATORS = ("generator", "enumerate", "zip", "reversed", "map", "filter")


def _is_instance(frame: Frame, node: ast.Call) -> Term:
    keywords_of(node)
    if len(positional_of(node)) != 2:
        raise wrong_count(node)

    def classes(given: ast.expr) -> list[type]:
        match given:
            case ast.Tuple(parts):
                return [own for part in parts for own in classes(part)]
            case ast.BinOp(left, ast.BitOr(), right):
                return classes(left) + classes(right)
        found = frame.meaning(given)
        # The machine does not tell a plain dict from the two kinds of its own.
        if not isinstance(found, type) or (issubclass(found, dict) and found is not dict):
            raise Refusal(given, f"isinstance() cannot test for {text_of(given)}")
        return [found]

    frame.unit.tests_types = True
    wanted = tuple(classes(node.args[1]))
    mask = sum(1 << bit for bit, own in enumerate(PYTHON_TYPES) if issubclass(own, wanted))
    return frame.operation("has_type", frame.term(node.args[0]), frame.constant(mask), node=node)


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
    id(isinstance): _is_instance,
    id(collections.defaultdict): _default_dict,
    id(math.isclose): _is_close,
}
