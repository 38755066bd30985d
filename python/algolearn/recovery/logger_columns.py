"""Finds the columns that the logger added and the program never had: clocks and messages.

Nothing would explain their updates, so they would leave gaps in a program that is right. A clock
never falls, even from one run to the next. A message is a text that changes at most steps, and that
follows from the state or from nothing at all.
"""

import math
from typing import Any

import numpy as np

from algolearn.rows import Indices
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.effort import QUICK, WorkBudget
from algolearn.synthesis.terms.examples import Examples, subsample
from algolearn.synthesis.terms.solver import Solver
from algolearn.traces.log import UNSET, Log
from algolearn.traces.steps import is_set

# A statement changes one variable or two. What changes at this share of steps may be no variable.
_BUSY_SHARE = 0.6
_ROWS = 300


def logger_columns(log: Log) -> list[str]:
    later = np.flatnonzero(log.previous >= 0)
    logged = [name for name in log.variables if len(later) and _is_logger_column(log, name, later)]
    return list(dict.fromkeys([*logged, *error_messages(log)]))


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


def _is_logger_column(log: Log, name: str, later: Indices) -> bool:
    column = log.variables[name]
    first = next((x for x in column[:50] if x is not UNSET), None)
    if column[0] is UNSET and not isinstance(first, str):
        return False
    kinds = set(map(type, column)) - {type(UNSET), type(None)}
    if kinds not in ({str}, {int}, {float}, {int, float}):
        return False
    changed = np.asarray(column[later] != column[log.previous[later]], bool)
    if not changed.any():
        # Such as a level of "INFO", which would be among the results of a log with no `return`.
        return kinds == {str} and (column == column[0]).all() and not is_set(log.returned).any()
    whole = is_set(column).all() and None not in column.tolist()
    if (
        whole
        and len(log.run_names) >= LEAST_SUPPORT
        and _never_falls(column[np.argsort(log.source_row, kind="stable")])
    ):
        return True
    if (
        kinds == {str}
        and log.state is not None
        and len(set(zip(log.state.tolist(), column, strict=True))) == len(set(log.state.tolist()))
    ):
        return bool(changed.mean() > _BUSY_SHARE)
    rising = whole and bool((column[later] >= column[log.previous[later]]).all())
    # In a log with a single step to a pass of its loop, a sum of integers rises all the time too.
    rising &= float in kinds or (
        log.state is not None and len(np.unique(log.state[later])) > 2 and changed.mean() > 0.95
    )
    return bool(
        (kinds == {str} or rising)
        and changed.mean() > _BUSY_SHARE
        and not _is_explained(log, name, later)
    )


def _never_falls(values: Any) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _is_explained(log: Log, name: str, later: Indices) -> bool:
    """Whether a term gives the column's next value on the busiest edge at which that varies."""
    column = log.variables[name]
    state = log.state if log.state is not None else np.zeros(len(log), np.int64)
    edges = state[log.previous[later]] * len(log.state_names) + state[later]
    distinct, counts = np.unique(edges, return_counts=True)
    for edge in distinct[np.argsort(-counts)]:
        rows = subsample(later[edges == edge], _ROWS)
        if len(set(column[rows].tolist())) > 1:
            names = log.order[log.function[rows[0]]]
            costs = {x: 1 for x in names if is_set(log.variables[x][log.previous[rows]]).all()}
            examples = Examples(costs, log.run, log.variables).take(log.previous[rows])
            return (
                Solver(QUICK, WorkBudget(math.inf)).term(examples, column[rows].tolist())
                is not None
            )
    return False
