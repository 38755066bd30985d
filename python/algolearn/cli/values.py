"""Reads a program's arguments from the command line."""

import re
from decimal import Decimal, InvalidOperation

from algolearn.errors import InputError
from algolearn.ir.types import ARRAY
from algolearn.machine.program import Program

Value = int | list[int]

_SPELLINGS = str.maketrans("()\N{MINUS SIGN}", "[]-", "\N{BYTE ORDER MARK}")
_TOKEN = re.compile(r"\[[^\[\]]*\]|[^\s,;]+")


def parse_arguments(program: Program, words: list[str]) -> list[Value]:
    """Integers, and arrays in brackets. A program's only array needs no brackets."""
    text = " ".join(words).translate(_SPELLINGS)
    several = len(program.parameters) == 1 and len(_TOKEN.findall(text)) != 1
    kinds = "".join(
        ARRAY if given.depth or (several and program.takes_anything(0)) else "i"
        for given in program.signature
    )
    if several and re.search(r"\d\s+[-+]?\d", text) and (mixed := re.search(r"\d+,\d+", text)):
        raise InputError(f"{mixed[0]} could be one number or two; use commas or spaces, not both")
    if grouped := re.search(r"\d,0\d\d\b", text):
        raise InputError(f"write numbers without a separator of thousands, unlike {grouped[0]!r}")
    tokens = _TOKEN.findall(text)
    if kinds.count(ARRAY) == 1 and "[" not in text and len(tokens) >= len(kinds) - 1:
        first = kinds.index(ARRAY)
        end = len(tokens) - (len(kinds) - first - 1)
        tokens[first:end] = [f"[{' '.join(tokens[first:end])}]"]
    return [
        [_integer(part) for part in _TOKEN.findall(token[1:-1])]
        if token[0] + token[-1] == "[]"
        else _integer(token)
        for token in tokens
    ]


def _integer(token: str) -> int:
    if token.startswith("--"):
        raise InputError(f"there is no option {token}")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.000", token):
        raise InputError(f"{token} could mean {token[:-4]} or {token.replace('.', '')}; write one")
    try:
        number = Decimal(token)
        if number == number.to_integral_value() and number.copy_abs() <= 2**63:
            return int(number)
    except InvalidOperation:
        pass
    raise InputError(f"{token!r} is not a 64-bit integer")
