"""Expressions over the columns of a table, and their values on all rows at once.

A term means what Python makes of it, with integers of any size. A table does not always keep 3 and
3.0 apart, so a whole number that fits in 64 bits counts as an integer. A side of a comparison that
divides by zero is 0, like a feature that fails.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn import _search
from algolearn.files.arrays import Features
from algolearn.ir.expressions import (
    And,
    Constant,
    Not,
    Or,
    Predicate,
    Term,
    Variable,
    rename,
    value_of,
    variables,
)
from algolearn.ir.library import RELATIONS
from algolearn.ir.types import fits
from algolearn.rows import Mask

Values = NDArray[Any]

DIVISIONS = ("divide", "modulo")


@cache
def feature(column: int) -> Variable:
    """The variable for a column. It gets the column's own name only to be printed or run."""
    return Variable(f"x{column}")


def column_of(name: str) -> int:
    return int(name[1:])


def columns_of(*terms: Term) -> set[int]:
    return set(map(column_of, variables(*terms)))


def named(formula: Predicate, names: Sequence[str]) -> Predicate:
    return rename(formula, lambda name: names[column_of(name)])


def evaluate(term: Term, features: Features) -> tuple[Values, Mask]:
    """The term on each row, and where each operation is on 64-bit integers. Elsewhere it is 0."""
    valid = np.ones(len(features), bool)
    match term:
        case Variable(name):
            return features[:, column_of(name)], valid
        case Constant(value):
            return np.full(len(features), value), valid
    operands = []
    for part in term.operands:
        values, defined = evaluate(part, features)
        valid &= defined
        if values.dtype != np.int64:
            with np.errstate(invalid="ignore"):
                whole = np.where((values >= -(2**63)) & (values < 2**63), values, 0)
            whole = whole.astype(np.int64)
            valid &= whole == values
            values = whole
        operands.append(values)
    result, exact = _search.on_integers(term.function, *operands)
    valid &= exact
    return np.where(valid, result, 0), valid


def side_values(term: Term, features: Features) -> Values:
    """A side of a comparison. The rows that `evaluate` leaves open are worked out one by one."""
    values, valid = evaluate(term, features)
    if not valid.all():
        values = values.astype(object)
        for row in np.flatnonzero(~valid):
            with suppress(ArithmeticError):
                values[row] = _on_row(term, features[row].tolist())
    return values


def _on_row(term: Term, row: Sequence[Any]) -> Any:
    def read(name: str) -> Any:
        value = row[column_of(name)]
        return int(value) if value % 1 == 0 and fits(value) else value

    return value_of(term, read)


def comparable(columns: Sequence[Values]) -> Sequence[Values]:
    """The same values, in a form in which NumPy compares an integer with a real exactly."""
    if any(values.dtype.kind == "f" for values in columns):
        wholes = (values for values in columns if values.dtype.kind == "i")
        if any(x.min(initial=0) < -(2**53) or x.max(initial=0) > 2**53 for x in wholes):
            return [values.astype(object) for values in columns]
    return columns


def compare(left: Values, relation: str, right: Values) -> Mask:
    # NumPy would warn of a NaN among objects.
    with np.errstate(invalid="ignore"):
        return np.asarray(RELATIONS[relation](*comparable([left, right])), bool)


def truth(formula: Predicate, features: Features) -> Mask:
    """The rows on which the formula holds."""
    match formula:
        case And(parts):
            return np.asarray(np.all([truth(part, features) for part in parts], axis=0))
        case Or(parts):
            return np.asarray(np.any([truth(part, features) for part in parts], axis=0))
        case Not(part):
            return ~truth(part, features)
    left, right = side_values(formula.left, features), side_values(formula.right, features)
    return compare(left, formula.relation, right)
