"""Compares reals with those of a log that shows a few decimals, each of which is an interval."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from algolearn.files.object_columns import objects
from algolearn.ir.expressions import Term
from algolearn.synthesis.pieces.table import FEW_VALUES, decimals_of, unit_of
from algolearn.synthesis.terms.building import free_variables
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.intervals import Rounded, ends
from algolearn.synthesis.terms.values import same

# In units of the last decimal: half for the rounding, and a little for constants that are known
# only from rounded rows.
ALLOWANCE = 0.6


class Beyond(Exception):
    """A value is not the logged one, even within rounding."""


def _mapped(value: Any, change: Callable[[float], float]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_mapped(x, change) for x in value)
    return change(value) if isinstance(value, float) else value


def plain(value: Any) -> Any:
    """A copy with plain floats."""
    return _mapped(value, float)


def blurred(value: Any, reach: float) -> Any:
    """A copy in which each real may be this far from the true one."""
    return _mapped(value, lambda x: Rounded(x, x - reach, x + reach))


def narrowed(value: Any, logged: Any, reach: float) -> Any:
    """The value with only as much doubt as the logged one leaves. A list is changed in place."""
    if type(value) in (list, tuple) and type(logged) is type(value) and len(value) == len(logged):
        items = [narrowed(x, y, reach) for x, y in zip(value, logged, strict=True)]
        if type(value) is tuple:
            return tuple(items)
        value[:] = items
    elif isinstance(value, float) and isinstance(logged, int | float) and math.isfinite(logged):
        low, high = max(ends(value)[0], logged - reach), min(ends(value)[-1], logged + reach)
        # `min` and `max` keep one operand's interval, though the other's may reach further.
        if not low <= high + 1e-9 * abs(logged):
            if not abs(value - logged) <= reach:
                raise Beyond
            low, high = logged - reach, logged + reach
        return Rounded(value, low, high)
    elif not same(value, logged) and not (
        type(value) is int and type(logged) is float and abs(value - logged) <= reach
    ):
        raise Beyond
    return value


def _reals(values: Iterable[Any]) -> Iterator[float]:
    for value in values:
        if type(value) is float:
            yield value
        elif type(value) in (list, tuple):
            yield from _reals(value)


def logged_decimals(values: Iterable[Any]) -> int | None:
    """How many decimals the reals among these show, if they may have been rounded to those."""
    reals = np.array([x for x in set(_reals(values)) if math.isfinite(x)])
    # A few values, such as 0.5 and 1.5, are settings.
    if len(reals) <= FEW_VALUES or (decimals := decimals_of(reals)) is None:
        return None
    return decimals if decimals and (np.round(reals, decimals) == reals).all() else None


def reach_of(decimals: int | None) -> float:
    return ALLOWANCE * unit_of(decimals)


def fits_within_rounding(
    examples: Examples, term: Term, wanted: Sequence[Any], rounded: Mapping[str, int]
) -> bool:
    """`rounded` has the decimals of the variables that were."""
    columns = {name: examples.column(name).tolist() for name in free_variables(term)}
    reaches = {name: reach_of(rounded.get(name)) for name in columns}
    vague = {name: objects([blurred(x, reaches[name]) for x in columns[name]]) for name in columns}
    values = Examples(examples.costs, examples.runs, vague).values(term)
    reach = reach_of(logged_decimals(wanted))
    try:
        for value, logged in zip(values, wanted, strict=True):
            narrowed(value, logged, reach)
    except Beyond:
        return False
    return True
