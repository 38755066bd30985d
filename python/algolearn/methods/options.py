"""Range checks for the options of training and of the methods."""

import math
from collections.abc import Collection
from numbers import Real

from algolearn.errors import InputError


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")


def check_range(name: str, value: object, most: float = math.inf) -> None:
    """Accept a finite number from 0 to `most`."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most or math.isinf(value):
        wanted = "of at least 0" if math.isinf(most) else f"from 0 to {most:g}"
        raise InputError(f"{name} must be a number {wanted}, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
