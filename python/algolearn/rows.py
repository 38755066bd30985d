"""Numbers the equal rows of a table alike, and names the types of arrays that select rows.

Each column becomes a digit of one integer for each row. Comparing those integers is many times
faster than sorting whole rows.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def number_rows(columns: Iterable[Column]) -> tuple[Indices, Indices]:
    """A number from 0 for each row, which equal rows share, and the last row with each number."""
    codes: Any = 0
    size = 1
    for column in columns:
        digits, base = _digits(column)
        if size * base >= 2**62:
            codes, size = _dense(codes, size)
        # While all rows are equal, the next column alone numbers them.
        codes = digits if size == 1 else codes * base + digits
        size *= base
    codes, size = _dense(codes, size)
    examples = np.empty(size, np.int64)
    examples[codes] = np.arange(len(codes))
    return codes, examples


def _digits(column: Column) -> tuple[Indices, int]:
    if column.dtype == np.int64 and len(column):
        least, most = int(column.min()), int(column.max())
        if most - least < len(column):
            return column - least, most - least + 1
    values, digits = np.unique(column, return_inverse=True)
    return digits, len(values)


def _dense(codes: Indices, size: int) -> tuple[Indices, int]:
    if size > 4 * len(codes):
        values, dense = np.unique(codes, return_inverse=True)
        return dense, len(values)
    used = np.bincount(codes, minlength=size) > 0
    return (np.cumsum(used) - 1)[codes], int(used.sum())
