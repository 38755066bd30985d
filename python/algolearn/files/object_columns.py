"""Columns of plain values, which are NumPy arrays of objects."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat
from operator import is_not
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import LimitError
from algolearn.files.snapshots import UNSET
from algolearn.limits import MAX_COLUMNS, MAX_LOG_STEPS, check_memory
from algolearn.rows import Indices, Mask

Objects = NDArray[np.object_]
Name = TypeVar("Name", bound=Hashable)


def check_log(steps: int, variables: int) -> None:
    """Refuse a log of this shape if it is too large to hold."""
    if steps > MAX_LOG_STEPS:
        raise LimitError(f"the log has more steps than the limit of {MAX_LOG_STEPS:,}")
    if variables > MAX_COLUMNS:
        raise LimitError(f"the log has {variables:,} variables; the limit is {MAX_COLUMNS:,}")
    check_memory(8 * steps * (variables + 8), f"{steps:,} steps of {variables:,} variables")


def objects(values: Iterable[Any], count: int = -1) -> Objects:
    """An array with one cell for each value, even if the values are lists."""
    return np.fromiter(values, object, count)


def is_set(column: Objects) -> Mask:
    """Which cells are not UNSET."""
    return np.fromiter(map(is_not, column.tolist(), repeat(UNSET)), bool, len(column))


def numbered(labels: Sequence[Name]) -> tuple[tuple[Name, ...], Indices]:
    """The distinct labels in order of first appearance, and each one's position among them."""
    position = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return tuple(position), np.fromiter(map(position.__getitem__, labels), np.int64, len(labels))
