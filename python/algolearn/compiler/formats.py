"""Lowers f-strings, `str.format` and `print`."""

import ast
import string
from functools import partial
from itertools import count

from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.library_calls import keywords_of, positional_of
from algolearn.compiler.statements import Effect
from algolearn.ir.expressions import Constant, Term

_CONVERSIONS = {"s": "str", "r": "repr"}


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
