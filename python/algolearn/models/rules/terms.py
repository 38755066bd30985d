"""Terms: features and constants, and what + - * // % make of them."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.ir.library import LIBRARY
from algolearn.traces.columns import Features

# Each symbol's instruction in the algebra, and its node in Python's syntax.
OPERATIONS: dict[str, tuple[str, ast.operator]] = {
    "+": ("add", ast.Add()),
    "-": ("subtract", ast.Sub()),
    "*": ("multiply", ast.Mult()),
    "//": ("divide", ast.FloorDiv()),
    "%": ("modulo", ast.Mod()),
}

Values = NDArray[Any]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Feature:
    column: int


@dataclass(frozen=True)
class Constant:
    value: int | float


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Term"
    right: "Term"


Term = Feature | Constant | Operation


def operate(symbol: str, left: Values, right: Values) -> tuple[Values, Mask]:
    """The int64 results, and where they are exact: not after overflow or division by zero."""
    with np.errstate(all="ignore"):
        if symbol in ("//", "%"):
            valid = (right != 0) & ((right != -1) | (left != -(2**63)))
            return (left // right if symbol == "//" else left % right), valid
        function = {"+": np.add, "-": np.subtract, "*": np.multiply}[symbol]
        result = function(left, right)
        # A result that wrapped around lies at least 2**64 from the true one.
        return result, np.abs(function(left, right, dtype=np.float64) - result) < 2.0**62


def evaluate(term: Term, features: Features) -> tuple[Values, Mask]:
    """The term on each row, and where it has a value. Elsewhere it is 0."""
    everywhere = np.ones(len(features), bool)
    match term:
        case Feature(column):
            return features[:, column], everywhere
        case Constant(value):
            return np.full(len(features), value), everywhere
    operands, valid = [], everywhere
    for part in (term.left, term.right):
        values, defined = evaluate(part, features)
        with np.errstate(invalid="ignore"):
            whole = np.where(np.abs(values) < 2**63, values, 0).astype(np.int64)
        operands.append(whole)
        valid = valid & defined & (whole == values)
    result, exact = operate(term.symbol, *operands)
    return np.where(valid & exact, result, 0), valid & exact


def exactly(term: Term, features: Features) -> Values:
    """The term as Python computes it, on reals and past 64 bits too. Division by zero gives 0."""

    def value(part: Term, row: list[Any]) -> Any:
        if isinstance(part, Operation):
            function = LIBRARY[OPERATIONS[part.symbol][0]].definition
            return function(value(part.left, row), value(part.right, row))
        return row[part.column] if isinstance(part, Feature) else part.value

    values, valid = evaluate(term, features)
    if not valid.all():
        values = values.astype(object)
        for row in np.flatnonzero(~valid):
            with suppress(ZeroDivisionError):
                values[row] = value(term, features[row].tolist())
    return values


def columns_of(term: Term) -> set[int]:
    if isinstance(term, Operation):
        return columns_of(term.left) | columns_of(term.right)
    return {term.column} if isinstance(term, Feature) else set()


def syntax(term: Term, names: Sequence[str]) -> ast.expr:
    match term:
        case Feature(column):
            return ast.Name(names[column])
        case Constant(value):
            return (
                ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)
            )
    return ast.BinOp(
        syntax(term.left, names), OPERATIONS[term.symbol][1], syntax(term.right, names)
    )


def term_to_data(term: Term) -> list[Any]:
    match term:
        case Feature(column):
            return ["feature", column]
        case Constant(value):
            return ["constant", value]
    return [term.symbol, term_to_data(term.left), term_to_data(term.right)]


def term_from_data(data: Any) -> Term:
    match data:
        case ["feature", int(column)] if column >= 0:
            return Feature(column)
        case ["constant", int() | float() as value]:
            return Constant(value)
        case [str(symbol), left, right] if symbol in OPERATIONS:
            return Operation(symbol, term_from_data(left), term_from_data(right))
    raise ValueError(f"{data!r} is not a term")
