"""Lowers calls: of the program's own functions, of methods, and of what Python has built in."""

import ast
import inspect
import sys
from collections.abc import Sequence
from functools import partial

from algolearn.compiler.built_ins import SPECIAL, from_keys, most_common, sort_in_place
from algolearn.compiler.caches import Cache, nested_cache, outer_cache, through_cache
from algolearn.compiler.cursors import Header
from algolearn.compiler.formats import format_method
from algolearn.compiler.frame import Frame, Operand, Refusal
from algolearn.compiler.iterators import lazy_name
from algolearn.compiler.library_calls import (
    keywords_of,
    library_call,
    library_names,
    positional_of,
)
from algolearn.compiler.loops import loop
from algolearn.compiler.source import UNDEFINED, text_of
from algolearn.compiler.statements import Assign, Effect, Invoke
from algolearn.compiler.unit import Compilable, Routine, uncached
from algolearn.errors import CompileError
from algolearn.ir.expressions import Term, Variable
from algolearn.ir.library import LIBRARY

_SPECIAL_METHODS = {
    ".sort": sort_in_place,
    ".most_common": most_common,
    ".fromkeys": from_keys,
    ".format": format_method,
}


def call(frame: Frame, node: ast.Call) -> Term:
    called = frame.meaning(node.func)
    if isinstance(called, ast.Attribute):
        return _method(frame, node, called)
    if called is UNDEFINED:
        raise frame.undefined(node.func)
    if name := lazy_name(frame, node):
        raise Refusal(node, f"{name}() can only be looped over or passed on; wrap it in list()")
    if isinstance(called, Routine):
        # It fails if the definition has not run yet.
        assert called.parent
        frame.emit(Effect(Variable(called.parent.register(called.tree.name), line=frame.line)))
        return _invoke(frame, node, called, nested_cache(frame, called))
    if special := SPECIAL.get(id(called)):
        return special(frame, node)
    if name := library_names().get(id(called)):
        return library_call(frame, node, name, node.args)
    wrapper = called.callable if isinstance(called, Compilable) else called
    plain = uncached(wrapper)
    if not inspect.isfunction(plain) or _is_standard(plain.__module__):
        raise Refusal(node, f"{text_of(node.func)}() is not supported")
    try:
        callee = frame.unit.routine(plain)
    except CompileError as error:
        raise Refusal(node, f"{text_of(node.func)}() cannot be compiled: {error}") from None
    cache = None if plain is wrapper else outer_cache(frame, node, callee, wrapper)
    return _invoke(frame, node, callee, cache)


def _is_standard(module: str | None) -> bool:
    """Whether the module is Python's own or NumPy's, whose insides mean nothing to the user."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "numpy" or (
        package in sys.stdlib_module_names and file.startswith(sys.base_prefix)
    )


def _method(frame: Frame, node: ast.Call, method: ast.Attribute) -> Term:
    name = f".{method.attr}"
    if lazy_name(frame, node):
        raise Refusal(node, f"{name}() can only be looped over or passed on; wrap it in list()")
    if special := _SPECIAL_METHODS.get(name):
        return special(frame, node, method.value)
    if name not in LIBRARY:
        raise Refusal(node, f"the method {name}() is not supported")
    match node:
        case ast.Call(_, [items], []) if name in (".extend", ".update") and lazy_name(frame, items):
            # Each item goes in before the next is made, and a generator may look at what is there.
            receiver = frame.store("receiver", frame.term(method.value))

            def add(item: Term) -> None:
                frame.operation(name, receiver, frame.operation("make_tuple", item), node=node)

            loop(frame, items, Header(forced=True), add)
            return frame.constant(None)
    return library_call(frame, node, name, [method.value, *node.args])


def _invoke(frame: Frame, node: ast.Call, callee: Routine, cache: Cache | None) -> Term:
    keywords = keywords_of(node, *callee.parameters[len(callee.tree.args.posonlyargs) :])
    most = len(callee.parameters) - len(callee.tree.args.kwonlyargs)
    given = _positional(frame, node, callee, most)
    names = [*callee.parameters[: len(given)], *keywords]
    defaults = {name: None for name in callee.parameters if name not in names}
    if (
        len(given) > most
        or len(set(names)) < len(names)
        or defaults.keys() - _defaults(callee).keys()
    ):
        problem = f"takes {len(callee.parameters)} argument(s) ({', '.join(callee.parameters)})"
        raise Refusal(node, f"{text_of(node.func)}() {problem}, which this call does not give")
    operands = frame.operands([*given, *keywords.values()])
    if cache:
        operands = list(map(frame.keep, operands))
    terms = dict(zip(names, operands, strict=True))
    terms |= {name: _default(frame, node, callee, name) for name in defaults}

    def invoke() -> Term:
        result = frame.temporary("result") if callee.returns_value else None
        arguments = [terms[name] for name in callee.parameters]
        frame.emit(Invoke(callee.name, arguments, result, frame.source.quote(node)))
        return result or frame.constant(None)

    return through_cache(frame, node, cache, operands, invoke) if cache else invoke()


def _positional(frame: Frame, node: ast.Call, callee: Routine, most: int) -> Sequence[Operand]:
    """One starred argument can give the rest, if no default leaves their number open."""
    starred = [i for i, argument in enumerate(node.args) if isinstance(argument, ast.Starred)]
    if len(starred) != 1 or node.keywords or callee.tree.args.defaults or len(node.args) > most:
        return positional_of(node)
    star, count = node.args[starred[0]], most - len(node.args) + 1
    assert isinstance(star, ast.Starred)
    items = frame.temporary("items")

    def item(position: int) -> Term:
        if position == 0:
            counts = frame.constant(count), frame.constant(count)
            unpacked = frame.operation("unpack", frame.collected(star.value), *counts)
            frame.emit(Assign([items], [frame.operation("tuple", unpacked)]))
        return frame.operation("load_cell", items, frame.constant(position))

    cells = [partial(item, position) for position in range(count)]
    return [*node.args[: starred[0]], *cells, *node.args[starred[0] + 1 :]]


def _defaults(routine: Routine) -> dict[str, ast.expr]:
    given = routine.tree.args
    positional = [*given.posonlyargs, *given.args]
    pairs = [
        *zip(reversed(positional), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def _default(frame: Frame, node: ast.Call, callee: Routine, name: str) -> Term:
    if callee.parent is None:
        plain = callee.plain

        def fetch() -> object:
            return inspect.signature(plain, follow_wrapped=False).parameters[name].default

        value = frame.unit.bind((plain, "default", name), fetch)
        return frame.outside_constant(node, f"the default of {name}", value)
    default = _defaults(callee)[name]
    try:
        return frame.outside_constant(node, f"the default of {name}", ast.literal_eval(default))
    except (ValueError, TypeError):
        problem = f"the default of {name} must be a literal, since {callee.name} is nested"
        raise Refusal(node, problem) from None
