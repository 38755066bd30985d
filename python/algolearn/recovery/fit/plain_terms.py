"""The numbers that programs most often read: variables, lengths, cells, and their neighbours.

They are listed whether or not they fit anything. So they serve where no search can be made, because
the wanted values are unknown or say too little: as the values of a variable that a log lacks, and
as rivals to a term that few rows bear out.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.logs.log import UNSET
from algolearn.synthesis.terms.building import MINUS_ONE, ONE, TWO, ZERO, cell, op, plus
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.values import CONTAINERS, NUMBERS

Floats = NDArray[np.float64]
CONSTANTS: tuple[Term, ...] = (ZERO, ONE, MINUS_ONE, Constant(math.inf), Constant(-math.inf))


class PlainTerms:
    """Over the variables that some examples offer."""

    def __init__(self, examples: Examples) -> None:
        held = {Variable(x): _typical(examples.column(x)) for x in examples.costs}
        self.integers: list[Term] = [x for x, value in held.items() if type(value) is int]
        self.scalars: list[Term] = [x for x, value in held.items() if type(value) in NUMBERS]
        self.lengths: list[Term] = [
            op("length", x) for x, value in held.items() if isinstance(value, (*CONTAINERS, str))
        ]
        lists = {x: value[0] for x, value in held.items() if type(value) in (list, tuple) and value}
        self.tables: list[Term] = [x for x, item in lists.items() if type(item) in (list, tuple)]
        self.lists: list[Term] = [x for x, item in lists.items() if type(item) in NUMBERS]
        self.lists += (cell(x, y) for x, y in product(self.tables, self.integers))

    def numbers(self) -> Iterator[Term]:
        yield from (*self.scalars, *self.lengths)
        yield from (cell(x, y) for x, y in product(self.lists, (*self.integers, ZERO)))

    def neighbours(self) -> Iterator[Term]:
        """Those that are a small step from one of the `numbers`."""
        for x in (*self.integers, *self.lengths):
            half = op("divide", x, TWO)
            yield from (plus(x, 1), plus(x, -1), half, plus(half, -1), op("multiply", TWO, x))
        for items, index in product(self.lists, self.integers):
            yield from (cell(items, plus(index, k)) for k in (1, -1))


def _typical(column: Any) -> Any:
    """Of a few of its values, the longest, since an empty list does not show what it holds."""
    values = [x for x in column[:: len(column) // 16 + 1] if x is not UNSET]
    return max(values, key=lambda x: len(x) if isinstance(x, CONTAINERS) else 0, default=None)


def as_floats(values: Any) -> Floats:
    """NaN for all that is no number, or too large a one."""
    return np.array(
        [
            x if type(x) is float or (type(x) in NUMBERS and abs(x) < 2**53) else math.nan
            for x in values
        ],
        float,
    )
