"""Lets fixed-width arithmetic pass 64 bits, as `(h * prime) & 0xFFFFFFFFFFFFFFFF` does.

The machine's integers are signed words, and a result that is none is an error. Only the library's
`wide_` functions go up to 128 bits. They are slower, so they stand only where an operand may be
wide already, and under a mask or a modulus whose operands could make a product pass a word.
"""

from dataclasses import replace

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.ir.library import LIBRARY, WIDE_PREFIX

# Programs with a narrower modulus keep within a word by themselves.
_NARROWEST = 32
_WORD = 63


def wide_function(function: str) -> str | None:
    """The function that does the same to wide integers, if there is one."""
    name = WIDE_PREFIX + function.removeprefix(WIDE_PREFIX).removesuffix("_in_place")
    return name if name in LIBRARY else None


def reduced(function: str, operands: list[Term]) -> list[Term]:
    """The operands of an operator. If it is a mask or a remainder, what it reduces may be wide."""
    match function, operands:
        case "bit_and" | "modulo", [value, Constant(int(limit))]:
            width = (limit - (function == "modulo")).bit_length()
            if width >= _NARROWEST:
                return [_widened(value, width)[0], operands[1]]
    return operands


def _widened(term: Term, width: int) -> tuple[Term, int]:
    """The term, and the bits that it may need if each variable has this width."""
    if isinstance(term, Constant) and isinstance(term.value, int):
        return term, term.value.bit_length()
    if not isinstance(term, Operation) or not (wide := wide_function(term.function)):
        return term, width
    (left, first), (right, second) = (_widened(x, width) for x in term.operands)
    match wide.removeprefix(WIDE_PREFIX), right:
        case "add" | "subtract", _:
            bits = max(first, second) + 1
        case "multiply", _:
            bits = first + second
        case "shift_left", Constant(int(places)):
            bits = first + places
        case "shift_left", _:
            bits = first + width
        case _:
            return replace(term, operands=(left, right)), width
    function = wide if bits > _WORD else term.function
    return replace(term, function=function, operands=(left, right)), bits
