"""The operations of the grammar on numbers, each worked out on arrays of floats as Python would.

A result is NaN where Python raises an exception. They stand in the order in which they are tried.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import ONE, TWO, op
from algolearn.synthesis.terms.encoding import FloatArray


class Binary(NamedTuple):
    function: str
    apply: Callable[[FloatArray, FloatArray], FloatArray]
    commutative: bool = False
    # A program would sooner say `x < 1 or y < 1` than `x * y < 1`, though that is shorter.
    surcharge: int = 0


class Unary(NamedTuple):
    build: Callable[[Term], Term]
    apply: Callable[[FloatArray], FloatArray]
    surcharge: int = 0


def _true_divide(x: FloatArray, y: FloatArray) -> FloatArray:
    return x / np.where(y == 0, math.nan, y)


def _divide(x: FloatArray, y: FloatArray) -> FloatArray:
    return np.floor(_true_divide(x, y))


def _modulo(x: FloatArray, y: FloatArray) -> FloatArray:
    return x - y * _divide(x, y)


def _on_integers(
    function: Callable[[Any, Any], Any],
) -> Callable[[FloatArray, FloatArray], FloatArray]:
    def apply(x: FloatArray, y: FloatArray) -> FloatArray:
        left, right = x.astype(np.int64), y.astype(np.int64)
        return np.where((left == x) & (right == y), function(left, right), math.nan)

    return apply


def _two_to(x: FloatArray) -> FloatArray:
    return np.where((x >= 0) & (x < 800) & (x == np.floor(x)), np.exp2(x), math.nan)


def _power(x: FloatArray, y: FloatArray) -> FloatArray:
    base = np.where((y >= 0) & (y <= 64) & (y == np.floor(y)), x, math.nan)
    # NaN to the power 0 is 1, so `0 * x` keeps a missing value missing.
    return np.asarray(base ** np.maximum(y, 0) + 0 * x)


ARITHMETIC = (
    Binary("add", np.add, commutative=True),
    Binary("subtract", np.subtract),
    Binary("multiply", np.multiply, commutative=True, surcharge=2),
)
BINARY = (
    *ARITHMETIC,
    Binary("maximum", np.maximum, commutative=True, surcharge=4),
    Binary("minimum", np.minimum, commutative=True, surcharge=4),
    Binary("modulo", _modulo),
    Binary("divide", _divide, surcharge=3),
    Binary("true_divide", _true_divide, surcharge=4),
    Binary("bit_xor", _on_integers(np.bitwise_xor), commutative=True, surcharge=5),
    Binary("bit_and", _on_integers(np.bitwise_and), commutative=True, surcharge=2),
    Binary("bit_or", _on_integers(np.bitwise_or), commutative=True, surcharge=5),
)
# These are tried only as the last operation of a term, or on two variables.
RARE = (
    Binary("shift_right", lambda x, y: np.floor(x / _two_to(y))),
    Binary("shift_left", lambda x, y: x * _two_to(y)),
    Binary("power", _power),
    Binary("math.gcd", _on_integers(np.gcd), commutative=True),
)
STEPS = (
    Unary(lambda x: op("add", x, ONE), lambda x: x + 1),
    Unary(lambda x: op("subtract", x, ONE), lambda x: x - 1),
)
UNARY = (
    *STEPS,
    Unary(lambda x: op("multiply", TWO, x), lambda x: 2 * x),
    Unary(lambda x: op("divide", x, TWO), lambda x: np.floor(x / 2)),
    Unary(lambda x: op("modulo", x, TWO), lambda x: x - 2 * np.floor(x / 2)),
    Unary(lambda x: op("negate", x), np.negative, surcharge=2),
    Unary(lambda x: op("absolute", x), np.abs, surcharge=3),
    Unary(lambda x: op("shift_left", ONE, x), _two_to),
    Unary(
        lambda x: op("multiply", x, x) if isinstance(x, Variable) else op("power", x, TWO),
        np.square,
    ),
    Unary(lambda x: op("math.sqrt", x), np.sqrt, surcharge=6),
    Unary(lambda x: op("int", x), np.trunc, surcharge=3),
    Unary(lambda x: op("int", op("math.sqrt", x)), lambda x: np.trunc(np.sqrt(x))),
    Unary(lambda x: op("math.ceil", x), np.ceil, surcharge=3),
    Unary(lambda x: op("round", x), np.round, surcharge=3),
)
# The numbers that are made of a container or a text.
MEASURES: dict[str, Callable[[Any], Any]] = {
    "length": len,
    "ord": ord,
    "largest": max,
    "smallest": min,
    "sum": sum,
    "int": int,
}
CONSTANTS = tuple(map(Constant, (0, 1, 2, -1, 3, 10, 4, 5, -2)))
