"""Breaks the lines of a module that are too long to read.

An expression is broken at its loosest operators, or else within its widest pair of brackets, and
each piece is broken again if need be. Within brackets, Python ignores line breaks.
"""

import io
import re
import tokenize
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

WIDTH = 100
_INDENT = "    "
# From the loosest. A line breaks after a comma, and before any of the others.
_LEVELS = (
    ("for",),
    (",",),
    ("if", "else"),
    ("or",),
    ("and",),
    ("==", "!="),
    ("|", "^"),
    ("+", "-"),
)
# What a statement's value stands after.
_HEAD = re.compile(r"if|elif|while|return|in|([-+*/%^|&]+|<<|>>)?=")
_Tokens = Sequence[tokenize.TokenInfo]


def wrapped(text: str) -> str:
    return "".join(f"{x}\n" for line in text.split("\n")[:-1] for x in _statement(line))


def _statement(line: str) -> Iterator[str]:
    if len(line) <= WIDTH:
        yield line
        return
    indent, text = line[: len(line) - len(line.lstrip())], line.lstrip()
    outer = _outermost(text)
    head = next((x for x in outer if _HEAD.fullmatch(x.string)), None)
    start = head.end[1] + 1 if head else 0
    value, tail = text[start:].removesuffix(":"), ":" * text.endswith(":")
    if head and len(_pieces(value)) > 1:
        yield f"{indent}{text[:start]}("
        yield from _expression(value, indent + _INDENT)
        yield f"{indent}){tail}"
    else:
        yield from _in_brackets(text, indent)


def _expression(text: str, indent: str) -> Iterator[str]:
    pieces = _pieces(text)
    if len(indent + text) <= WIDTH or len(pieces) == 1:
        yield from _in_brackets(text, indent)
        return
    lines = pieces[:1]
    for piece in pieces[1:]:
        if lines[-1].endswith(",") and len(f"{indent}{lines[-1]} {piece}") <= WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    for line in lines:
        yield from _in_brackets(line, indent)


def _in_brackets(text: str, indent: str) -> Iterator[str]:
    outer = _outermost(text) if len(indent + text) > WIDTH else ()
    spans = [(x.end[1], y.start[1]) for x, y in pairwise(outer) if x.string in ("(", "[", "{")]
    start, end = max(spans, key=lambda x: x[1] - x[0], default=(0, 0))
    if start == end:
        yield indent + text
    else:
        yield indent + text[:start]
        yield from _expression(text[start:end], indent + _INDENT)
        yield indent + text[end:]


def _pieces(text: str) -> list[str]:
    outer = _outermost(text)[1:]
    for level in _LEVELS:
        # A sign has no space after it.
        found = [x for x in outer if x.string in level and text[x.end[1] :].startswith(" ")]
        if cuts := [x.end[1] if x.string == "," else x.start[1] for x in found]:
            return [text[x:y].strip() for x, y in pairwise([0, *cuts, len(text)])]
    return [text]


def _outermost(text: str) -> _Tokens:
    """The tokens that are within no brackets."""
    tokens = [x for x in tokenize.generate_tokens(io.StringIO(text).readline) if x.string]
    opens = [x.string in ("(", "[", "{") for x in tokens]
    steps = (k - (x.string in (")", "]", "}")) for k, x in zip(opens, tokens, strict=True))
    return [x for x, k, depth in zip(tokens, opens, accumulate(steps), strict=True) if depth == k]
