"""Lowers a call that is one function of the library, and checks the shape of any call."""

import ast
import builtins
from collections.abc import Sequence
from functools import cache, partial

from algolearn.compiler.frame import Frame, Operand, Refusal
from algolearn.compiler.iterators import COMPUTING, lazy_name
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import Term
from algolearn.ir.library import LIBRARY

# Built-in functions that are one function of the library, under its name there.
_BUILT_IN = {
    **{name: name for name in ("divmod", "pow", "round", "bool", "int", "float", "str")},
    **{name: name for name in ("repr", "format")},
    **{name: name for name in ("bin", "oct", "hex", "ord", "chr", "list", "tuple", "set", "dict")},
    "len": "length",
    "abs": "absolute",
}
# The operand of each function that may be a generator, a range or the like.
_TAKES_ITEMS = {
    **dict.fromkeys(["list", "tuple", "set", "dict", "any", "all", "math.prod"], 0),
    **dict.fromkeys(["collections.deque", "collections.Counter"], 0),
    **dict.fromkeys([".join", ".union", ".intersection", ".difference"], 1),
    **dict.fromkeys([".symmetric_difference", ".issubset", ".issuperset", ".isdisjoint"], 1),
}
# The keyword by which a function's operand may be given, and that operand's position.
_KEYWORDS = {"round": ("ndigits", 1), "int": ("base", 1), "pow": ("mod", 2)}
_OPERATORS = ["add", "subtract", "multiply", "true_divide", "divide", "modulo", "power", "negate"]
_OPERATORS += ["bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"]
_EMPTY = {"int": 0, "float": 0.0, "bool": False, "str": ""}


@cache
def library_names() -> dict[int, str]:
    """The library's name for each Python function that it has, by that function's identity."""
    names = {id(getattr(builtins, name)): own for name, own in _BUILT_IN.items()}
    in_modules = [name for name in LIBRARY if "." in name[1:] and name != "operator.index"]
    return names | {id(LIBRARY[name].definition): name for name in in_modules + _OPERATORS}


def positional_of(node: ast.Call) -> list[ast.expr]:
    if any(isinstance(argument, ast.Starred) for argument in node.args):
        raise Refusal(node, "unpacking arguments with * is not supported")
    return node.args


def keywords_of(node: ast.Call, *allowed: str) -> dict[str, ast.expr]:
    for keyword in node.keywords:
        if keyword.arg not in allowed:
            given = f"the keyword {keyword.arg}" if keyword.arg else "**"
            raise Refusal(node, f"{given} is not supported in {text_of(node.func)}()")
    return {str(keyword.arg): keyword.value for keyword in node.keywords}


def wrong_count(node: ast.Call) -> Refusal:
    return Refusal(node, f"{text_of(node.func)}() cannot take {len(node.args)} arguments here")


def note_choice(frame: Frame, node: ast.Call) -> None:
    frame.unit.choices[frame.source.quote(node)] = None


def library_call(frame: Frame, node: ast.Call, name: str, given: Sequence[ast.expr]) -> Term:
    positional_of(node)
    keyword, place = _KEYWORDS.get(name, ("", -1))
    given = [*given, *keywords_of(node, *([keyword] if len(given) == place else [])).values()]
    if not given and name in _EMPTY:
        return frame.constant(_EMPTY[name])
    if not LIBRARY[name].least <= len(given) <= LIBRARY[name].most:
        raise wrong_count(node)
    operands: list[Operand] = list(given)
    if (position := _TAKES_ITEMS.get(name, len(given))) < len(given):
        operands[position] = partial(frame.collected, given[position])
    elif name == "length" and lazy_name(frame, given[0]) in ("range", "keys", "values", "items"):
        operands[0] = partial(frame.collected, given[0])
    if name == ".isdisjoint" and lazy_name(frame, given[1]) in COMPUTING:
        raise Refusal(node, ".isdisjoint() is not supported on a generator; use any()")
    if name.startswith(("heapq.", "bisect.")):
        note_choice(frame, node)
    return frame.operation(name, *frame.operands(operands), node=node)
