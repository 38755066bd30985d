"""The numbers in a text table, as people and spreadsheets write them."""

import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_SPACED = re.compile(r"[-+]?\d{1,3}([\s']\d{3})+([.,]\d+)?")
# 1,234 and 1.234 are a fraction in some countries and a whole number in others.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_TRUTH = {"true": 1, "false": 0}
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# Tools write "nan" for a missing value, so a NaN that a program held has a spelling of its own.
_NAN = "math.nan"


def number_cells(column: NDArray[Any]) -> list[object]:
    """The column's values, as they are to be written."""
    cells: list[object] = column.tolist()
    if column.dtype.kind == "f":
        for row in np.flatnonzero(np.isnan(column)):
            cells[row] = _NAN
    return cells


def parse_number(text: str, separator: str) -> int | float:
    """An int if the number is whole, however it is written. ValueError says what is wrong."""
    if not text:
        raise ValueError("the cell is empty")
    if text.casefold() in _TRUTH:
        return _TRUTH[text.casefold()]
    plain = text.replace("\N{MINUS SIGN}", "-")
    if plain == _NAN:
        return math.nan
    if plain.casefold() == "nan":
        raise ValueError(f"{text!r} is not a number; if it is no missing value, write {_NAN}")
    if _INFINITE.fullmatch(plain):
        return float(plain)
    if _SPACED.fullmatch(plain):
        plain = re.sub(r"[\s']", "", plain)
    elif (grouped := _GROUPED.fullmatch(plain)) and (grouped[1] == "," or separator == ";"):
        whole = plain.replace(grouped[1], "")
        raise ValueError(
            f"{text} could be {whole} or a fraction; write {whole}, or {plain.replace(',', '.')}0"
        )
    plain = plain.replace(",", ".")
    if not _NUMBER.fullmatch(plain):
        raise ValueError(f"{text!r} is not a number")
    number = Decimal(plain)
    # A large number with an exponent has lost its last digits, so it is no integer.
    if number != number.to_integral_value() or ("e" in plain.lower() and abs(number) > 2**53):
        if math.isinf(number):
            raise ValueError(f"{text} is too large for a 64-bit real")
        return float(number)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{text} does not fit in a 64-bit integer")
    return int(number)
