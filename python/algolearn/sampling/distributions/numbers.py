"""Uniform numbers."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from numbers import Integral, Real

from algolearn.errors import InputError
from algolearn.ir.types import INT, Type
from algolearn.sampling.distributions.base import (
    Distribution,
    Native,
    Size,
    distribution,
    integer_bounds,
    is_dependent,
    native,
)

# A float holds every integer up to here, and so every power of ten up to this many decimals.
_EXACT, _MOST_DECIMALS = 2**53, 15


@dataclass(frozen=True, repr=False)
class Integers(Distribution):
    """From `low` to `high`, both included."""

    low: Size
    high: Size

    def check(self) -> None:
        lows = integer_bounds(self.low, "a bound of Integers")
        highs = integer_bounds(self.high, "a bound of Integers")
        if lows[0] > highs[1] or (lows[1] > highs[0] and not is_dependent(self)):
            raise InputError(f"the low bound of {self} may lie above its high bound")

    @property
    def type(self) -> Type:
        return INT

    @property
    def bounds(self) -> tuple[int, int]:
        return distribution(self.low).bounds[0], distribution(self.high).bounds[1]

    def native(self) -> Native:
        return Native.integers(native(self.low), native(self.high))


@dataclass(frozen=True, repr=False)
class Floats(Distribution):
    """Between `low` and `high`. With `decimals`, only numbers of so few, which makes ties."""

    low: float = 0
    high: float = 1
    _: KW_ONLY
    decimals: int | None = None

    def check(self) -> None:
        for bound in self.bounds:
            if not isinstance(bound, Real) or not abs(bound) < 2**1023:
                raise InputError(f"a bound of Floats must be a finite number, not {bound!r}")
        if self.low > self.high:
            raise InputError(f"the low bound of {self} lies above its high bound")
        if self.decimals is None:
            return
        if not isinstance(self.decimals, Integral) or not 0 <= self.decimals <= _MOST_DECIMALS:
            raise InputError(f"decimals must be from 0 to {_MOST_DECIMALS}, not {self.decimals!r}")
        first, last = self._numerators(int(self.decimals))
        if first > last:
            raise InputError(f"no number within the bounds of {self} has so few decimals")
        if max(-first, last) > _EXACT:
            raise InputError(f"the numbers of {self} have more digits than a float holds")

    def _numerators(self, decimals: int) -> tuple[int, int]:
        # A bound counts as it is written: 0.1 is a tenth, and not the float just above.
        low, high = (Fraction(repr(float(bound))) * 10**decimals for bound in self.bounds)
        return math.ceil(low), math.floor(high)

    @property
    def type(self) -> Type:
        return Type.of("float")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def native(self) -> Native:
        if self.decimals is None:
            return Native.floats(self.low, self.high)
        numerators = Integers(*self._numerators(int(self.decimals)))
        return Native.quotients(numerators.native(), 10.0**self.decimals)
