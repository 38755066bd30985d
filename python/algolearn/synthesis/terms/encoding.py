"""Puts values of any type into arrays of floats, so that NumPy can try many terms at once.

A number stands for itself, and NaN for no value. Any other value is an object, and gets a code
above all numbers. Floats hold large integers only roughly, so whatever is found in this form is
then checked as Python.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.snapshots import UNSET
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.guarded_execution import Failed
from algolearn.synthesis.terms.values import NUMBERS

FloatArray = NDArray[np.float64]

_CODE = 2.0**900
_SEQUENCES = (list, tuple, deque, str)


def is_object(values: FloatArray) -> Mask:
    return (values >= _CODE) & (values < math.inf)


def numbers_only(values: FloatArray) -> FloatArray:
    return np.where(is_object(values), math.nan, values)


class Encoding:
    """The objects that have a code. Position 0 stands for all that is not an object."""

    def __init__(self) -> None:
        self.objects: list[Any] = [None]
        self._by_value: dict[Any, float] = {}
        self._by_identity: dict[int, float] = {}
        self._cells: list[list[float]] = [[]]
        self._arrays: dict[object, Any] = {}

    def encode(self, values: Iterable[Any]) -> list[float]:
        return [x if type(x) in NUMBERS and -_CODE < x < _CODE else self._code(x) for x in values]

    def decode(self, codes: FloatArray) -> list[Any]:
        return [self.objects[k] for k in self.positions(codes).tolist()]

    def _code(self, value: Any) -> float:
        if type(value) in NUMBERS:
            return value if value in (math.inf, -math.inf) else math.nan
        if value is UNSET or type(value) is Failed:
            return math.nan
        table: dict[Any, float] = self._by_value
        key = value
        try:
            code = table.get(key)
        except TypeError:
            table = self._by_identity
            key = id(value)
            code = table.get(key)
        if code is None:
            position = len(self.objects)
            code = table[key] = position * _CODE
            self.objects.append(value)
            self._cells.append([])
            self._arrays.clear()
            if isinstance(value, _SEQUENCES):
                self._cells[position] = self.encode(value)
        return code

    def positions(self, codes: FloatArray) -> Indices:
        return np.where(is_object(codes), codes / _CODE, 0).astype(np.int64)

    def _flat(self) -> tuple[FloatArray, Indices, Indices]:
        """All cells in a row with a NaN after them, and where each object's begin, and how many."""
        if "flat" not in self._arrays:
            lengths = np.array([len(cells) for cells in self._cells])
            flat = np.array([*(x for cells in self._cells for x in cells), math.nan], np.float64)
            self._arrays["flat"] = flat, np.cumsum(lengths) - lengths, lengths
        arrays: tuple[FloatArray, Indices, Indices] = self._arrays["flat"]
        return arrays

    def lengths(self, containers: FloatArray) -> Indices:
        """0 for all that is not a sequence."""
        return self._flat()[2][self.positions(containers)]

    def cells(self, containers: FloatArray, indices: FloatArray) -> FloatArray:
        """`sequence[index]`, broadcast. An index is a whole number, or NaN."""
        flat, starts, lengths = self._flat()
        positions = self.positions(containers)
        length = lengths[positions]
        indices = np.where(indices < 0, indices + length, indices)
        places = np.where((indices >= 0) & (indices < length), starts[positions] + indices, -1)
        return np.asarray(flat[places.astype(np.int64)])

    def look_up(self, containers: FloatArray, keys: FloatArray, membership: bool) -> FloatArray:
        """`table[key]` or `key in container`, for one row of containers and many of keys."""
        found = np.full(keys.shape, math.nan)
        for row, container in enumerate(self.decode(containers)):
            if isinstance(container, dict) or (membership and container is not None):
                codes = np.array([*self.encode(container), math.nan])
                order = np.argsort(codes)
                places = order[np.searchsorted(codes[order], keys[:, row])]
                present = codes[places] == keys[:, row]
                if membership:
                    found[:, row] = np.where(np.isnan(keys[:, row]), math.nan, present)
                else:
                    items = np.array([*self.encode(container.values()), math.nan])
                    found[:, row] = np.where(present, items[places], math.nan)
        return found

    def measure(self, function: Callable[[Any], Any], containers: FloatArray) -> FloatArray:
        """The number that a function such as `len` makes of each object."""
        if function not in self._arrays:
            values = [math.nan, *(_number(function, x) for x in self.objects[1:])]
            self._arrays[function] = np.array(values, np.float64)
        return np.asarray(self._arrays[function][self.positions(containers)])

    def are_dicts(self, containers: FloatArray) -> Mask:
        """Which terms are dicts on some row."""
        return np.asarray((self.measure(_is_dict, containers) == 1).any(axis=1))


def _is_dict(value: Any) -> bool:
    return isinstance(value, dict)


def _number(function: Callable[[Any], Any], value: Any) -> float:
    try:
        result = function(value)
        return float(result) if type(result) in NUMBERS else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan
