"""Lowers a call that is one function of the library, and checks the shape of any call."""

import ast
import builtins
from collections.abc import Sequence
from functools import cache, partial

from algolearn.compiler.context import LoweringContext, Operand, Refusal
from algolearn.compiler.lower_iterators import COMPUTING, VIEWS, lazy_name
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import BINARY_OPERATORS, Term
from algolearn.ir.library import LIBRARY

# Built-in functions that are one function of the library, under its name there.
_BUILT_IN = {
    **{name: name for name in ("divmod", "pow", "round", "bool", "int", "float", "str")},
    **{name: name for name in ("repr", "format", "bin", "oct", "hex", "ord", "chr")},
    **{name: name for name in ("list", "tuple", "set", "dict")},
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
# The keywords that a function takes after so many positional arguments.
_KEYWORDS = {("round", 1): ["ndigits"], ("int", 1): ["base"], ("pow", 2): ["mod"]}
_OPERATORS = [*BINARY_OPERATORS.values(), "negate"]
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


def check_arguments(node: ast.Call, least: int, most: int, *allowed: str) -> dict[str, ast.expr]:
    """The keywords of a call that must have `least` to `most` positional arguments."""
    keywords = keywords_of(node, *allowed)
    if not least <= len(positional_of(node)) <= most:
        raise wrong_count(node)
    return keywords


def wrong_count(node: ast.Call) -> Refusal:
    return Refusal(node, f"{text_of(node.func)}() cannot take {len(node.args)} arguments here")


def note_choice(context: LoweringContext, node: ast.Call) -> None:
    """Note a call that chooses among values at no branching state, so no model learns how."""
    context.unit.choices[context.source.quote(node)] = None


def library_call(
    context: LoweringContext, node: ast.Call, name: str, given: Sequence[ast.expr]
) -> Term:
    positional_of(node)
    given = [*given, *keywords_of(node, *_KEYWORDS.get((name, len(given)), ())).values()]
    if not given and name in _EMPTY:
        return context.constant(_EMPTY[name])
    if not LIBRARY[name].least <= len(given) <= LIBRARY[name].most:
        raise wrong_count(node)
    operands: list[Operand] = list(given)
    if (position := _TAKES_ITEMS.get(name, len(given))) < len(given):
        operands[position] = partial(context.collected, given[position])
    elif name == "length" and lazy_name(context, given[0]) in ("range", *VIEWS):
        operands[0] = partial(context.collected, given[0])
    if name == ".isdisjoint" and lazy_name(context, given[1]) in COMPUTING:
        raise Refusal(node, ".isdisjoint() is not supported on a generator; use any()")
    if name.startswith(("heapq.", "bisect.")):
        note_choice(context, node)
    return context.operation(name, *context.operands(operands), node=node)
