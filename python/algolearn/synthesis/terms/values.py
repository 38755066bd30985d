"""The plain values that a log holds, and how they are compared and copied."""

import copy
import math
from collections import deque
from typing import Any

from algolearn.files.snapshots import SCALARS

NUMBERS = frozenset({int, float, bool})
CONTAINERS = (list, tuple, deque, set, frozenset, dict)
MUTABLE = (list, deque, set, dict)


def same(x: Any, y: Any) -> bool:
    """Equality, by which NaN equals itself, within lists too."""
    if x is y or x == y:
        return True
    if type(x) is list is type(y) or type(x) is tuple is type(y):
        return len(x) == len(y) and all(map(same, x, y))
    return type(x) is float is type(y) and math.isnan(x) and math.isnan(y)


def unshared(value: Any) -> Any:
    """A copy in which no two parts are the same list. A log's snapshots share equal parts."""
    if type(value) in SCALARS:
        return value
    if type(value) is list and SCALARS.issuperset(map(type, value)):
        return value.copy()
    if type(value) is dict:
        return {key: unshared(item) for key, item in value.items()}
    if isinstance(value, str | set | frozenset) or not hasattr(value, "__iter__"):
        return copy.copy(value)
    return type(value)(map(unshared, value))
