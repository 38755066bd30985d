"""Lowers calls: of the program's own functions, of methods, and of what Python has built in.

What a call refers to is looked up while compiling. A function of the program gets an `Invoke`, with
its arguments matched to its parameters. Any other call becomes operations of the library.
"""

import ast
import inspect
import sys
from collections.abc import Sequence
from functools import partial

from algolearn.compiler.context import LoweringContext, Operand, Refusal
from algolearn.compiler.flat_code import Assign, Effect, Invoke
from algolearn.compiler.lower_built_ins import SPECIAL, from_keys, most_common, sort_in_place
from algolearn.compiler.lower_caches import Cache, nested_cache, outer_cache, through_cache
from algolearn.compiler.lower_cursors import LoopInfo
from algolearn.compiler.lower_formats import format_method
from algolearn.compiler.lower_iterators import lazy_name
from algolearn.compiler.lower_library_calls import (
    keywords_of,
    library_call,
    library_names,
    positional_of,
)
from algolearn.compiler.lower_loops import loop
from algolearn.compiler.source import UNDEFINED, text_of
from algolearn.compiler.unit import Compilable, Routine, uncached
from algolearn.errors import CompileError
from algolearn.ir.expressions import Term, Variable
from algolearn.ir.library import LIBRARY
from algolearn.parameters import signature_of

_SPECIAL_METHODS = {
    ".sort": sort_in_place,
    ".most_common": most_common,
    ".fromkeys": from_keys,
    ".format": format_method,
}


def call(context: LoweringContext, node: ast.Call) -> Term:
    called = context.meaning(node.func)
    if isinstance(called, ast.Attribute):
        return _method(context, node, called)
    if called is UNDEFINED:
        raise context.undefined(node.func)
    if name := lazy_name(context, node):
        raise _no_value(node, name)
    if isinstance(called, Routine):
        # It fails if the definition has not run yet.
        assert called.parent
        context.emit(Effect(Variable(called.parent.register(called.tree.name), line=context.line)))
        return _invoke(context, node, called, nested_cache(context, called))
    if special := SPECIAL.get(id(called)):
        return special(context, node)
    if name := library_names().get(id(called)):
        return library_call(context, node, name, node.args)
    wrapper = called.callable if isinstance(called, Compilable) else called
    plain = uncached(wrapper)
    if not inspect.isfunction(plain) or _is_standard(plain.__module__):
        raise Refusal(node, f"{text_of(node.func)}() is not supported")
    try:
        callee = context.unit.routine(plain)
    except CompileError as error:
        raise Refusal(node, f"{text_of(node.func)}() cannot be compiled: {error}") from None
    cache = None if plain is wrapper else outer_cache(context, node, callee, wrapper)
    return _invoke(context, node, callee, cache)


def _no_value(node: ast.Call, name: str) -> Refusal:
    return Refusal(node, f"{name}() can only be looped over or passed on; wrap it in list()")


def _is_standard(module: str | None) -> bool:
    """Whether the module is Python's own or NumPy's, whose insides mean nothing to the user."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "numpy" or (
        package in sys.stdlib_module_names and file.startswith(sys.base_prefix)
    )


def _method(context: LoweringContext, node: ast.Call, method: ast.Attribute) -> Term:
    name = f".{method.attr}"
    if lazy_name(context, node):
        raise _no_value(node, name)
    if special := _SPECIAL_METHODS.get(name):
        return special(context, node, method.value)
    if name not in LIBRARY:
        raise Refusal(node, f"the method {name}() is not supported")
    match node:
        case ast.Call(_, [items], []) if name in (".extend", ".update") and lazy_name(
            context, items
        ):
            # Each item goes in before the next is made, and a generator may look at what is there.
            receiver = context.store("receiver", context.term(method.value))

            def add(item: Term) -> None:
                context.operation(name, receiver, context.operation("make_tuple", item), node=node)

            loop(context, items, LoopInfo(forced=True), add)
            return context.constant(None)
    return library_call(context, node, name, [method.value, *node.args])


def _invoke(context: LoweringContext, node: ast.Call, callee: Routine, cache: Cache | None) -> Term:
    keywords = keywords_of(node, *callee.parameters[len(callee.tree.args.posonlyargs) :])
    most = len(callee.parameters) - len(callee.tree.args.kwonlyargs)
    given = _positional(context, node, callee, most)
    names = [*callee.parameters[: len(given)], *keywords]
    defaults = {name: None for name in callee.parameters if name not in names}
    if (
        len(given) > most
        or len(set(names)) < len(names)
        or defaults.keys() - _defaults(callee).keys()
    ):
        problem = f"takes {len(callee.parameters)} argument(s) ({', '.join(callee.parameters)})"
        raise Refusal(node, f"{text_of(node.func)}() {problem}, which this call does not give")
    operands = context.operands([*given, *keywords.values()])
    if cache:
        operands = list(map(context.keep, operands))
    terms = dict(zip(names, operands, strict=True))
    terms |= {name: _default(context, node, callee, name) for name in defaults}

    def invoke() -> Term:
        result = context.temporary("result") if callee.returns_value else None
        arguments = [terms[name] for name in callee.parameters]
        context.emit(Invoke(callee.name, arguments, result, context.source.quote(node)))
        return result or context.constant(None)

    return through_cache(context, node, cache, operands, invoke) if cache else invoke()


def _positional(
    context: LoweringContext, node: ast.Call, callee: Routine, most: int
) -> Sequence[Operand]:
    """One starred argument can give the rest, if no default leaves their number open."""
    starred = [i for i, argument in enumerate(node.args) if isinstance(argument, ast.Starred)]
    if len(starred) != 1 or node.keywords or callee.tree.args.defaults or len(node.args) > most:
        return positional_of(node)
    star, count = node.args[starred[0]], most - len(node.args) + 1
    assert isinstance(star, ast.Starred)
    items = context.temporary("items")

    def item(position: int) -> Term:
        if position == 0:
            counts = context.constant(count), context.constant(count)
            unpacked = context.operation("unpack", context.collected(star.value), *counts)
            context.emit(Assign([items], [context.operation("tuple", unpacked)]))
        return context.operation("load_cell", items, context.constant(position))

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


def _default(context: LoweringContext, node: ast.Call, callee: Routine, name: str) -> Term:
    if callee.parent is None:
        plain = callee.plain

        def fetch() -> object:
            return signature_of(plain, follow_wrapped=False).parameters[name].default

        value = context.unit.bind((plain, "default", name), fetch)
        return context.outside_constant(node, f"the default of {name}", value)
    default = _defaults(callee)[name]
    try:
        return context.outside_constant(node, f"the default of {name}", ast.literal_eval(default))
    except (ValueError, TypeError):
        problem = f"the default of {name} must be a literal, since {callee.name} is nested"
        raise Refusal(node, problem) from None
