"""Finds the columns that are surely no variables of the program, and so may be left out unasked.

Those are a date and time, a text that never changes, and the message of an exception. A number that
only rises may be a clock or a balance, and a text that keeps changing may be a message or the
program's output. Such a column is explained like any other, or else it is a gap.
"""

from datetime import datetime

import numpy as np

from algolearn.files.object_columns import Objects, is_set
from algolearn.logs.log import Log


def logger_columns(log: Log) -> list[str]:
    # With no `return`, a level of "INFO" would be among the results.
    returns = is_set(log.returned).any()
    texts = {x: column for x, column in log.variables.items() if set(map(type, column)) == {str}}
    logged = [
        name
        for name, column in texts.items()
        if all(map(_is_time, column)) or not (returns or _varies(column))
    ]
    return list(dict.fromkeys([*logged, *error_messages(log)]))


def _is_time(text: str) -> bool:
    """As ISO 8601 has it."""
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return ":" in text


def _varies(column: Objects) -> bool:
    return bool((column != column[0]).any())


def error_messages(log: Log) -> list[str]:
    """The texts that are made just before an exception is raised, and at no other time."""
    raising = log.raised.astype(bool)
    if not raising.any():
        return []
    near = raising | np.roll(raising, -1)
    held = ((name, is_set(column)) for name, column in log.variables.items())
    return [
        x
        for x, rows in held
        if near[rows].all() and set(map(type, log.variables[x][rows])) == {str}
    ]
