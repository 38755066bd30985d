"""Finds laws that are one or two of C's operators, where Python's own differ or are missing.

A quotient that is rounded toward 0 lies within 1 of a linear function, so least squares gives its
weights and its divisor. The other operators have no constants, and are simply tried.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import permutations, product

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import ZERO, op
from algolearn.synthesis.terms.guarded_execution import function_of
from algolearn.synthesis.words.columns import Column, Columns
from algolearn.synthesis.words.spelling import (
    WORD,
    c_quotient,
    c_remainder,
    chained,
    masked,
    ones,
    rotated,
    shifted,
    weighted_sum,
)

_MOST_OPERANDS = 8
_ROWS = 6
_DIVISORS = np.unique([*range(2, 1025), *2 ** np.arange(11, 33), *10 ** np.arange(4, 10)])
_DIVISORS_TRIED = 4
_INVERSES: dict[str, Callable[[int, int], int]] = {
    "add": operator.sub,
    "bit_xor": operator.xor,
    "subtract": lambda result, first: first - result,
}


def quotient_laws(columns: Columns) -> Iterator[Term]:
    """`(a * x + b * y) / d`, also added to one of its operands, as a filter does."""
    wanted = np.array(columns.target.values, float)
    # Beyond 2**53, the floats' own rounding comes on top.
    error = 1 + np.abs(wanted).max() * 2**-48
    for group in columns.groups(2):
        operands = np.array([x.values for x in group], float).T
        slopes = np.linalg.lstsq(operands, wanted)[0]
        if np.abs(operands @ slopes - wanted).max() > 2 * error:
            continue
        weights = np.round(np.outer(_DIVISORS, slopes))
        drift = np.abs(weights / _DIVISORS[:, None] - slopes) @ np.abs(operands).max(axis=0)
        for k in np.flatnonzero((drift < 2 * error) & weights.all(axis=1))[:_DIVISORS_TRIED]:
            yield from _quotients(columns, group, list(map(int, weights[k])), int(_DIVISORS[k]))


def _quotients(
    columns: Columns, group: Sequence[Column], weights: list[int], divisor: int
) -> Iterator[Term]:
    terms, places = [x.term for x in group], divisor.bit_length() - 1
    for base in (ZERO, *terms):
        own = [x - divisor * (term == base) for x, term in zip(weights, terms, strict=True)]
        if not all(own):
            continue
        dividend = weighted_sum(own, terms)
        if divisor == 1 << places and max(map(abs, own)) == 1:
            yield chained("add", [base, shifted(dividend, -places)])
        if min(columns.examples.values(dividend)) < 0:
            lower, law, higher = (
                chained("add", [base, c_quotient(dividend, Constant(divisor + step))])
                for step in (-1, 0, 1)
            )
            if not any(columns.examples.fits(x, columns.target.values) for x in (lower, higher)):
                yield law


def operator_laws(columns: Columns) -> Iterator[Term]:
    """An operator on operands, whose result may be added to a further one, or xored with it."""
    operands, width = columns.operands[:_MOST_OPERANDS], columns.width
    mask, wanted = ones(width), columns.target.values[:_ROWS]
    # What the operator must give on a few rows, with what is then done to that.
    needed: dict[tuple[int, ...], Callable[[Term], Term]] = {}
    for base, (function, inverse) in product(operands[::-1], _INVERSES.items()):
        values = tuple(x & mask for x in map(inverse, wanted, base.values))
        needed[values] = partial(op, function, base.term)
    needed[tuple(x & mask for x in wanted)] = lambda x: x

    def matching(build: Callable[..., Term], *group: Column) -> Iterator[Term]:
        function = function_of(build(*(WORD, _OTHER)[: len(group)]))
        results = list(map(function, *(x.values[:_ROWS] for x in group)))
        if finish := needed.get(tuple(x & mask for x in results if type(x) is int)):
            yield columns.wrapped(finish(build(*(x.term for x in group))))

    always = reduce(operator.and_, columns.target.unsigned.values)
    for x in operands:
        if always:
            yield from matching(lambda term: op("bit_or", term, Constant(always)), x)
        for method in (".bit_count", ".bit_length"):
            yield from matching(partial(op, method), x.unsigned)
    for x, y in permutations(operands, 2):
        for build in _ON_ANY:
            yield from matching(build, x, y)
        if x.low < 0 or y.low < 0:
            yield from matching(c_quotient, x, y)
            yield from matching(c_remainder, x, y)
            for function in ("divide", "modulo"):
                yield from matching(partial(op, function), x.unsigned, y.unsigned)
        for count in _counts(y, max(width, x.width)):
            yield from matching(partial(op, "shift_left"), x, count)
            yield from matching(partial(op, "shift_right"), x.unsigned, count)
            yield from matching(lambda a, b: masked(op("shift_right", a, b), 1), x, count)
            for left in (True, False):
                yield from matching(partial(rotated, width=width, left=left), x.unsigned, count)


def _counts(column: Column, width: int) -> Iterator[Column]:
    """A processor reads only the low bits of the count of a shift."""
    if column.low >= 0 and column.high <= width:
        yield column
    elif width.bit_count() == 1:
        yield Column(masked(column.term, width - 1), [x & width - 1 for x in column.values])


_OTHER = Variable("other")
_ON_ANY: tuple[Callable[[Term, Term], Term], ...] = (
    *(partial(op, function) for function in ("multiply", "bit_and", "bit_or", "bit_xor")),
    lambda x, y: op("bit_and", x, op("invert", y)),
)
