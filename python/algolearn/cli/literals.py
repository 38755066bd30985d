"""Reads a program's arguments from the command line.

They are Python literals, with some leeway: spaces or semicolons may stand for commas, a program's
only list needs no brackets, and a parameter that is known to take a string needs no quotes.
"""

import ast
import re
from contextlib import suppress
from typing import Any

from algolearn.errors import AlgolearnError, InputError
from algolearn.ir.types import Signature
from algolearn.machine.program import Program
from algolearn.sampling.inputs import specialize_for

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(
    rf"(?P<atom>{_STRING}|[-+]?float\((?:{_STRING})\)|set\(\)|[^\s,;:()\[\]{{}}]+)"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<mark>[,;:])"
)
_SPECIAL_REAL = re.compile(
    r"([-+]?)(?:math\.|float\(['\"])?([-+]?(?:inf|infinity|nan))(?:['\"]\))?", re.IGNORECASE
)


def parse_arguments(program: Program, words: list[str]) -> list[Any]:
    signature = _signature(program)
    if len(words) <= len(signature):
        words = [
            repr(word) if given.names == {"str"} and not re.fullmatch(_STRING, word) else word
            for word, given in zip(words, signature, strict=False)
        ]
    text = " ".join(words).replace("\N{BYTE ORDER MARK}", "")
    _refuse_ambiguous_numbers(re.sub(_STRING, "''", text), len(signature) == 1)
    values = _values(text)
    if any(isinstance(value, list | tuple | dict | set) for value in values):
        return values
    if len(signature) == 1 and len(values) != 1 and program.takes_anything(0):
        return [_bare_list(values)]
    needed = signature[: max(program.required, 1)]
    lists = [position for position, given in enumerate(needed) if given.depth]
    if len(lists) != 1 or needed[lists[0]].depth > 1 or len(values) < len(needed) - 1:
        return values
    start, end = lists[0], len(values) - (len(needed) - lists[0] - 1)
    if end - start == 1 and isinstance(values[start], str | None):
        return values
    return [*values[:start], _bare_list(values[start:end]), *values[end:]]


def _signature(program: Program) -> Signature:
    """The types that the program's own domains show, or else those that its code does."""
    with suppress(AlgolearnError):
        if program.domains is not None:
            return specialize_for(program, None).signature
    return program.signature


def _refuse_ambiguous_numbers(text: str, one_parameter: bool) -> None:
    bare = not re.search(r"[(\[{]", text)
    spaced = one_parameter and bare and re.search(r"\d\s+[-+]?\d", text)
    if spaced and (mixed := re.search(r"\d+,\d+", text)):
        raise InputError(f"{mixed[0]} could be one number or two; use commas or spaces, not both")
    if grouped := re.search(r"\d,0\d\d\b", text):
        raise InputError(f"write numbers without a separator of thousands, unlike {grouped[0]!r}")
    if bare and (dotted := re.search(r"(?<![\d.])([1-9]\d{0,2})\.000\b", text)):
        raise InputError(f"{dotted[0]} could mean {dotted[1]} or {dotted[1]}000; write one")


def _bare_list(values: list[Any]) -> list[Any]:
    """Pasted integers may have a 2.0 among them."""
    integers = [value for value in values if type(value) is int]
    whole = [value for value in values if type(value) is float and value.is_integer()]
    exact = all(abs(value) <= 2**53 for value in whole)
    if integers and exact and len(integers) + len(whole) == len(values):
        return list(map(int, values))
    return values


def _values(text: str) -> list[Any]:
    """Python parses the brackets, with each atom's position in its place and the commas mended."""
    atoms: list[Any] = []
    source, after_value = "", False
    for token in _TOKEN.finditer(text):
        if after_value and token.lastgroup in ("atom", "open"):
            source += ","
        if token.lastgroup == "atom":
            source += str(len(atoms))
            atoms.append(_atom(token[0]))
        elif after_value or token[0] not in ",;":
            source += token[0].replace(";", ",")
        after_value = token.lastgroup in ("atom", "close")

    def filled(shape: Any) -> Any:
        if isinstance(shape, dict):
            return {filled(key): filled(value) for key, value in shape.items()}
        if isinstance(shape, set):
            return set(map(filled, shape))
        return atoms[shape] if isinstance(shape, int) else type(shape)(map(filled, shape))

    try:
        return list(filled(ast.literal_eval(f"({source.removesuffix(',')},)" if source else "()")))
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{text!r} is not a row of Python literals; look at its brackets and its keys"
        ) from None


def _atom(token: str) -> Any:
    if token.startswith("--"):
        raise InputError(f"there is no option {token}")
    if not re.fullmatch(_STRING, token):
        token = token.replace("\N{MINUS SIGN}", "-")
    if special := _SPECIAL_REAL.fullmatch(token):
        return -float(special[2]) if special[1] == "-" else float(special[2])
    with suppress(ValueError):
        return int(token)
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(token)
    raise InputError(
        f"{token!r} is not a Python literal. A string needs quotes that the shell passes on, "
        f"""as in "'text'\""""
    )
