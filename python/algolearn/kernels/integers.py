"""Keeps large integers apart, which float64 alone cannot: near 1e18 it steps by 128.

A number is held as the nearest float64 and a remainder. Its difference from a nearby origin is
then exact, and a density depends on differences only.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from algolearn.errors import InputError
from algolearn.kernels import arrays
from algolearn.kernels.arrays import Array, Doubles

# float64 holds every integer below this.
EXACT_RANGE = 2**53
# Without these bits, a 64-bit integer fits in the 53 of a float64.
_LOW_BITS = 2**11 - 1


@dataclass
class ExactArray:
    """Finite numbers of shape (b, n, d), as arrays or as tensors on one device."""

    rounded: Array
    remainder: Array | None  # None if nothing was rounded
    integral: Array  # (d,): whether a column was given as integers, and so has no rounding error

    @classmethod
    def of(cls, given: Array, name: str, shape: tuple[int, int, int]) -> "ExactArray":
        rounded = arrays.finite_doubles(given, name).reshape(shape)
        device = given.device if arrays.is_tensor(given) else None
        floating = arrays.is_floating(given)
        integral = np.zeros(shape[-1], bool) if floating else np.ones(shape[-1], bool)
        remainder = None
        if not floating and max(rounded.max(), -rounded.min()) >= EXACT_RANGE:
            exact = arrays.to_numpy(given).reshape(shape)
            remainder = arrays.to_device(_remainder(exact, arrays.to_numpy(rounded), name), device)
        if given.dtype == object:
            columns = given.reshape(-1, shape[-1]).T
            kinds = [set(map(type, column)) for column in columns]
            integral = np.array([all(issubclass(k, Integral) for k in own) for own in kinds])
        return cls(rounded, remainder, arrays.to_device(integral, device))

    def keys(self) -> Doubles:
        """Rows that are equal just where those of the array are."""
        if self.remainder is None:
            keys: Doubles = self.rounded
            return keys
        return np.concatenate([self.rounded, self.remainder], axis=-1)

    def take(self, rows: Array) -> "ExactArray":
        """`rows` has shape (b, k)."""
        index = np.arange(len(rows))[:, None], rows
        remainder = None if self.remainder is None else self.remainder[index]
        return ExactArray(self.rounded[index], remainder, self.integral)

    def minus(self, origin: Array, offset: Array = 0) -> Array:
        """The differences from origin + offset, a sum that float64 may not hold."""
        differences = self.rounded - origin
        differences -= offset
        return differences if self.remainder is None else differences + self.remainder


def _remainder(exact: Array, rounded: Doubles, name: str) -> Doubles:
    if exact.dtype != object:
        low = exact & _LOW_BITS
        remainder: Doubles = ((exact - low).astype(np.float64) - rounded) + low
        return remainder
    large = abs(rounded) >= EXACT_RANGE
    lost = [int(x) - int(near) for x, near in zip(exact[large], rounded[large], strict=True)]
    if max(map(abs, lost)) > EXACT_RANGE:
        raise InputError(f"the {name} have integers of more than 106 bits: pass them as floats")
    remainder = np.zeros_like(rounded)
    remainder[large] = lost
    return remainder
