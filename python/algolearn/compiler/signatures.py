"""The types that a function's annotations and default values declare for its parameters."""

import ast
from contextlib import suppress

from algolearn.compiler.unit import Routine, parameters_of
from algolearn.errors import AlgolearnError
from algolearn.ir.types import UNKNOWN, Signature, Type, join, type_of
from algolearn.parameters import signature_of

_SCALARS = ("bool", "int", "float", "str")
_CONTAINERS = {
    **dict.fromkeys(["list", "sequence", "mutablesequence", "iterable", "collection"], "list"),
    **dict.fromkeys(["array", "ndarray", "arraylike"], "list"),
    **dict.fromkeys(["dict", "mapping", "mutablemapping"], "dict"),
    **{name: name for name in ("tuple", "set", "deque")},
}


def declared_signature(routine: Routine) -> Signature:
    """Whatever they do not show is unknown."""
    defaults = signature_of(routine.plain, follow_wrapped=False).parameters
    signature = []
    for parameter in parameters_of(routine.tree):
        declared, default = _annotated(parameter.annotation), defaults[parameter.arg].default
        if not declared.names and default is not None:
            with suppress(AlgolearnError):
                declared = type_of(default)
        signature.append(declared)
    return tuple(signature)


def _annotated(node: ast.expr | None) -> Type:
    match node:
        case ast.Constant(None):
            return Type.of("none")
        case ast.Constant(str(text)):
            with suppress(SyntaxError):
                return _annotated(ast.parse(text, mode="eval").body)
        case ast.BinOp(left, ast.BitOr(), right):
            return _union([_annotated(left), _annotated(right)])
        case ast.Name(name) | ast.Attribute(_, name):
            return _generic(name.lower(), [])
        case ast.Subscript(ast.Name(name) | ast.Attribute(_, name), given):
            return _generic(name.lower(), given.elts if isinstance(given, ast.Tuple) else [given])
    return UNKNOWN


def _union(parts: list[Type]) -> Type:
    return join(parts) if all(part.names for part in parts) else UNKNOWN


def _generic(name: str, nodes: list[ast.expr]) -> Type:
    parts = list(map(_annotated, nodes))
    if name in _SCALARS:
        return Type.of(name)
    if name in ("optional", "union"):
        return _union([*parts, Type.of("none")] if name == "optional" else parts)
    match _CONTAINERS.get(name), parts:
        case None, _:
            return UNKNOWN
        case "dict", [keys, items]:
            return Type.of("dict", keys=keys, items=items)
        case "tuple", [_, *_] if not isinstance(nodes[-1], ast.Constant):
            return Type(frozenset({"tuple"}), fields=tuple(parts))
        case str(container), _:
            return Type.of(container, items=parts[0] if parts else None)
    return UNKNOWN
