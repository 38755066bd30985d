"""Lowers f-strings, `str.format`, `%` on a literal string, and `print`.

The template is parsed while compiling. All three forms become a call of `format` for each field,
and one `join` of the pieces.
"""

import ast
import re
import string
from functools import partial
from itertools import count

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Effect, Require
from algolearn.compiler.lower_library_calls import keywords_of, positional_of
from algolearn.ir.expressions import Constant, Term
from algolearn.ir.library import PYTHON_TYPES

_CONVERSIONS = {"s": "str", "r": "repr"}
_PERCENT_FIELD = re.compile(r"(%%|%[-0]?(?:[1-9]\d*)?(?:[dsr]|(?:\.\d+)?[efg]))")


def f_string(context: LoweringContext, node: ast.JoinedStr) -> Term:
    def piece(part: ast.expr) -> Term:
        if not isinstance(part, ast.FormattedValue):
            return context.term(part)
        conversion = None if part.conversion < 0 else chr(part.conversion)
        value = partial(_converted, context, part, part.value, conversion)
        operands = context.operands([value, part.format_spec] if part.format_spec else [value])
        return context.operation("format", *operands)

    return _joined(context, context.operands([partial(piece, part) for part in node.values]))


def format_method(context: LoweringContext, node: ast.Call, template: ast.expr) -> Term:
    if not isinstance(template, ast.Constant) or not isinstance(template.value, str):
        raise Refusal(node, ".format() is only supported on a literal string")
    given = {str(i): argument for i, argument in enumerate(positional_of(node))}
    given |= keywords_of(node, *filter(None, (keyword.arg for keyword in node.keywords)))
    terms = dict(zip(given, map(context.keep, context.operands(list(given.values()))), strict=True))
    try:
        fields = list(string.Formatter().parse(template.value))
    except ValueError as error:
        raise Refusal(node, f"this format is wrong: {error}") from None
    names = [name for _, name, _, _ in fields if name is not None]
    mixed = "" in names and any(name.isdigit() for name in names)
    pieces: list[Term] = []
    positions = map(str, count())
    for text, name, layout, conversion in fields:
        pieces.append(context.constant(text))
        if name is None:
            continue
        value = terms.get(name or next(positions))
        if value is None or mixed or "{" in (layout or ""):
            raise Refusal(node, f"the field {{{name}}} is not supported here; use an f-string")
        converted = _converted(context, node, value, conversion)
        pieces.append(context.operation("format", converted, context.constant(layout)))
    return _joined(context, pieces)


def percent_format(context: LoweringContext, template: str, values: ast.expr) -> Term:
    parts = _PERCENT_FIELD.split(template)
    given = values.elts if isinstance(values, ast.Tuple) else [values]
    if any("%" in text for text in parts[::2]) or len(given) != len(parts) // 2 - parts.count("%%"):
        raise Refusal(values, "this format is not supported with %; use an f-string")
    terms = list(map(context.keep, context.operands(given)))
    if not isinstance(values, ast.Tuple):
        # A tuple would stand for its items.
        others = (own for own in PYTHON_TYPES if own is not tuple)
        context.emit(Require(context.has_type(terms[0], *others), "unsupported"))

    def field(text: str) -> Term:
        if text == "%%":
            return context.constant("%")
        term, layout, kind = terms.pop(0), text[1:-1], text[-1]
        if kind in _CONVERSIONS:
            term, layout, kind = _converted(context, values, term, kind), layout.lstrip("0"), "s"
        elif kind == "d":
            term = context.operation("math.trunc", term)
        align = "<" if layout.startswith("-") else "" if layout.startswith("0") else ">"
        return context.operation(
            "format", term, context.constant(align + layout.lstrip("-") + kind)
        )

    return _joined(
        context, [field(x) if i % 2 else context.constant(x) for i, x in enumerate(parts)]
    )


def print_call(context: LoweringContext, node: ast.Call) -> Term:
    """The arguments are computed, since that may fail or change something. Nothing is printed."""
    for name, option in keywords_of(node, "sep", "end", "flush").items():
        wanted = bool if name == "flush" else str
        if not isinstance(option, ast.Constant) or not isinstance(option.value, wanted):
            raise Refusal(option, f"{name} must be a literal {wanted.__name__} in print()")
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            term = context.operation("length", context.collected(argument.value))
        else:
            term = context.term(argument)
        if not isinstance(term, Constant):
            context.emit(Effect(term))
    return context.constant(None)


def _converted(
    context: LoweringContext, node: ast.AST, value: ast.expr | Term, conversion: str | None
) -> Term:
    term = context.term(value) if isinstance(value, ast.expr) else value
    if conversion is None:
        return term
    if conversion not in _CONVERSIONS:
        raise Refusal(node, f"the conversion !{conversion} is not supported")
    return context.operation(_CONVERSIONS[conversion], term)


def _joined(context: LoweringContext, pieces: list[Term]) -> Term:
    return context.operation(
        ".join", context.constant(""), context.operation("make_tuple", *pieces)
    )
