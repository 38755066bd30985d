"""Lowers f-strings, `str.format`, `%` on a literal string, and `print`."""

import ast
import re
import string
from functools import partial
from itertools import count

from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.library_calls import keywords_of, positional_of
from algolearn.compiler.statements import Effect, Require
from algolearn.ir.expressions import Constant, Term
from algolearn.ir.library import PYTHON_TYPES

_CONVERSIONS = {"s": "str", "r": "repr"}
_PERCENT_FIELD = re.compile(r"(%%|%[-0]?(?:[1-9]\d*)?(?:[dsr]|(?:\.\d+)?[efg]))")


def f_string(frame: Frame, node: ast.JoinedStr) -> Term:
    def piece(part: ast.expr) -> Term:
        if not isinstance(part, ast.FormattedValue):
            return frame.term(part)
        conversion = None if part.conversion < 0 else chr(part.conversion)
        value = partial(_converted, frame, part, part.value, conversion)
        operands = frame.operands([value, part.format_spec] if part.format_spec else [value])
        return frame.operation("format", *operands)

    return _joined(frame, frame.operands([partial(piece, part) for part in node.values]))


def format_method(frame: Frame, node: ast.Call, template: ast.expr) -> Term:
    if not isinstance(template, ast.Constant) or not isinstance(template.value, str):
        raise Refusal(node, ".format() is only supported on a literal string")
    given = {str(i): argument for i, argument in enumerate(positional_of(node))}
    given |= keywords_of(node, *filter(None, (keyword.arg for keyword in node.keywords)))
    terms = dict(zip(given, map(frame.keep, frame.operands(list(given.values()))), strict=True))
    try:
        fields = list(string.Formatter().parse(template.value))
    except ValueError as error:
        raise Refusal(node, f"this format is wrong: {error}") from None
    names = [name for _, name, _, _ in fields if name is not None]
    mixed = "" in names and any(name.isdigit() for name in names)
    pieces: list[Term] = []
    positions = map(str, count())
    for text, name, layout, conversion in fields:
        pieces.append(frame.constant(text))
        if name is None:
            continue
        value = terms.get(name or next(positions))
        if value is None or mixed or "{" in (layout or ""):
            raise Refusal(node, f"the field {{{name}}} is not supported here; use an f-string")
        converted = _converted(frame, node, value, conversion)
        pieces.append(frame.operation("format", converted, frame.constant(layout)))
    return _joined(frame, pieces)


def percent_format(frame: Frame, template: str, values: ast.expr) -> Term:
    parts = _PERCENT_FIELD.split(template)
    given = values.elts if isinstance(values, ast.Tuple) else [values]
    if any("%" in text for text in parts[::2]) or len(given) != len(parts) // 2 - parts.count("%%"):
        raise Refusal(values, "this format is not supported with %; use an f-string")
    terms = list(map(frame.keep, frame.operands(given)))
    if not isinstance(values, ast.Tuple):
        # A tuple would stand for its items.
        others = (own for own in PYTHON_TYPES if own is not tuple)
        frame.emit(Require(frame.has_type(terms[0], *others), "unsupported"))

    def field(text: str) -> Term:
        if text == "%%":
            return frame.constant("%")
        term, layout, kind = terms.pop(0), text[1:-1], text[-1]
        if kind in _CONVERSIONS:
            term, layout, kind = _converted(frame, values, term, kind), layout.lstrip("0"), "s"
        elif kind == "d":
            term = frame.operation("math.trunc", term)
        align = "<" if layout.startswith("-") else "" if layout.startswith("0") else ">"
        return frame.operation("format", term, frame.constant(align + layout.lstrip("-") + kind))

    return _joined(frame, [field(x) if i % 2 else frame.constant(x) for i, x in enumerate(parts)])


def print_call(frame: Frame, node: ast.Call) -> Term:
    """The arguments are computed, since that may fail or change something. Nothing is printed."""
    for name, option in keywords_of(node, "sep", "end", "flush").items():
        wanted = bool if name == "flush" else str
        if not isinstance(option, ast.Constant) or not isinstance(option.value, wanted):
            raise Refusal(option, f"{name} must be a literal {wanted.__name__} in print()")
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            term = frame.operation("length", frame.collected(argument.value))
        else:
            term = frame.term(argument)
        if not isinstance(term, Constant):
            frame.emit(Effect(term))
    return frame.constant(None)


def _converted(frame: Frame, node: ast.AST, value: ast.expr | Term, conversion: str | None) -> Term:
    term = frame.term(value) if isinstance(value, ast.expr) else value
    if conversion is None:
        return term
    if conversion not in _CONVERSIONS:
        raise Refusal(node, f"the conversion !{conversion} is not supported")
    return frame.operation(_CONVERSIONS[conversion], term)


def _joined(frame: Frame, pieces: list[Term]) -> Term:
    return frame.operation(".join", frame.constant(""), frame.operation("make_tuple", *pieces))
