"""Lowers calls: of the program's own functions, of methods, and of what Python has built in."""

import ast
import inspect
import sys

from algolearn.compiler.built_ins import SPECIAL, sort_in_place
from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.library_calls import (
    keywords_of,
    library_call,
    library_names,
    positional_of,
)
from algolearn.compiler.loops import (
    Header,
    lazy_name,
    loop,
)
from algolearn.compiler.source import UNDEFINED, text_of
from algolearn.compiler.statements import Effect, Invoke
from algolearn.compiler.unit import Compilable, Routine
from algolearn.errors import CompileError
from algolearn.ir.expressions import Term, Variable
from algolearn.ir.library import LIBRARY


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
        return _invoke(frame, node, called)
    if special := SPECIAL.get(id(called)):
        return special(frame, node)
    if name := library_names().get(id(called)):
        return library_call(frame, node, name, node.args)
    plain = called.function if isinstance(called, Compilable) else called
    if not inspect.isfunction(plain) or _is_standard(plain.__module__):
        raise Refusal(node, f"{text_of(node.func)}() is not supported")
    try:
        return _invoke(frame, node, frame.unit.routine(plain))
    except CompileError as error:
        raise Refusal(node, f"{text_of(node.func)}() cannot be compiled: {error}") from None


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
    if name == ".sort":
        return sort_in_place(frame, node, method.value)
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


def _invoke(frame: Frame, node: ast.Call, callee: Routine) -> Term:
    given = positional_of(node)
    keywords = keywords_of(node, *callee.parameters[len(callee.tree.args.posonlyargs) :])
    most = len(callee.parameters) - len(callee.tree.args.kwonlyargs)
    names = [*callee.parameters[: len(given)], *keywords]
    defaults = {name: None for name in callee.parameters if name not in names}
    if (
        len(given) > most
        or len(set(names)) < len(names)
        or defaults.keys() - _defaults(callee).keys()
    ):
        problem = f"takes {len(callee.parameters)} argument(s) ({', '.join(callee.parameters)})"
        raise Refusal(node, f"{text_of(node.func)}() {problem}, which this call does not give")
    terms = dict(zip(names, frame.operands([*given, *keywords.values()]), strict=True))
    terms |= {name: _default(frame, node, callee, name) for name in defaults}
    result = frame.temporary("result") if callee.returns_value else None
    arguments = [terms[name] for name in callee.parameters]
    frame.emit(Invoke(callee.name, arguments, result, frame.source.quote(node)))
    return result or frame.constant(None)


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
