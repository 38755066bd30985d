"""A float that also carries the interval in which the true value lies.

Arithmetic on it gives the usual float, with the interval of the result. So any term, run on logged
values, says how far the rounding of its operands may have moved it.
"""

import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def _lifted(function: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def method(own: "Rounded", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        left, right = (other, own) if reflected else (own, other)
        value = function(*(float(x) if isinstance(x, float) else x for x in (left, right)))
        try:
            corners = [function(x, y) for x in ends(left) for y in ends(right)]
            return Rounded(value, min(corners), max(corners))
        except (ArithmeticError, TypeError):
            return value

    return method


class Rounded(float):
    """It compares as its own value does, which need not lie between `low` and `high`."""

    low: float
    high: float

    def __new__(cls, value: float, low: float, high: float) -> "Rounded":
        made = super().__new__(cls, value)
        made.low, made.high = low, high
        return made

    __add__, __radd__ = _lifted(operator.add), _lifted(operator.add, True)
    __sub__, __rsub__ = _lifted(operator.sub), _lifted(operator.sub, True)
    __mul__, __rmul__ = _lifted(operator.mul), _lifted(operator.mul, True)
    __truediv__, __rtruediv__ = _lifted(operator.truediv), _lifted(operator.truediv, True)
    __pow__, __rpow__ = _lifted(operator.pow), _lifted(operator.pow, True)

    def at(self, value: float) -> "Rounded":
        return Rounded(value, self.low, self.high)

    def __neg__(self) -> "Rounded":
        return Rounded(-float(self), -self.high, -self.low)

    def __abs__(self) -> "Rounded":
        return Rounded(abs(float(self)), max(self.low, -self.high, 0), max(self.high, -self.low))


def ends(value: float) -> tuple[float, ...]:
    return (value.low, value.high) if isinstance(value, Rounded) else (value,)


def _rising(function: Callable[..., float]) -> Callable[..., float]:
    def lifted(x: Any, *more: Any) -> float:
        if type(x) is not Rounded:
            return function(x, *more)
        try:
            return Rounded(*(function(y, *more) for y in (float(x), x.low, x.high)))
        except (ValueError, OverflowError):
            return function(x, *more)

    return lifted


# The module `math`, whose own functions would drop the interval.
MATH = SimpleNamespace(
    **vars(math) | {x: _rising(getattr(math, x)) for x in ("sqrt", "exp", "log", "log10")}
)
