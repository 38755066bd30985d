"""Columns that give the order of rows: counts, seconds or timestamps."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.rows import Indices

_ZONE = r"[T ]\d.*(?:Z|[-+]\d\d(?::?\d\d)?)$"


def is_count(values: NDArray[Any]) -> bool:
    """Whether all are whole numbers, of any type."""
    if values.dtype.kind == "f":
        return bool((np.isfinite(values) & (values == np.floor(values))).all())
    if values.dtype.kind == "O":
        return all(isinstance(value, int | np.integer) for value in values)
    return values.dtype.kind in "biu"


def as_clock(values: NDArray[Any]) -> Indices:
    """Integers in the order of the values, which are numbers, times or ISO 8601 text.

    They rise by twos, so that they do not pass for a count of each run's steps.
    """
    if values.dtype.kind in "OU" and not all(isinstance(value, Real) for value in values):
        values = _instants(values)
    if (missing := values != values).any():
        value = values.item(missing.argmax())
        raise InputError(f"the order of a row is {value}, which is neither a number nor a time")
    return 2 * np.unique(values, return_inverse=True)[1]


def _instants(values: NDArray[Any]) -> NDArray[Any]:
    import pandas

    texts = pandas.Series(values).map(str)
    with suppress(ValueError, TypeError):
        return np.asarray(pandas.to_numeric(texts))
    # As pandas prints a span of time.
    if texts.str.fullmatch(r"-?\d+ days \+?\d+:\d\d:[\d.]+").all():
        return np.asarray(pandas.to_timedelta(texts))
    # ISO 8601 allows a comma before the fraction, and Python's logging writes one.
    texts = texts.str.replace(",", ".")
    times = pandas.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if (unread := times.isna().to_numpy()).any():
        value = values[unread.argmax()]
        raise InputError(
            f"the order {str(value)!r} is no time such as 2021-03-04 10:00:00.25, and not all are "
            "numbers; write the year first, as ISO 8601 does"
        )
    if (zoned := texts.str.contains(_ZONE).to_numpy()).any() and not zoned.all():
        raise InputError(
            f"the time {values[zoned][0]} has a zone and {values[~zoned][0]} has none, so their "
            "order is unknown; give all times a zone"
        )
    return np.asarray(times.dt.tz_localize(None))
