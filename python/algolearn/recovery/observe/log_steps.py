"""Finds and selects the steps of a log, where `Log` itself selects only whole runs."""

from dataclasses import replace

import numpy as np

from algolearn.logs.log import Log
from algolearn.rows import Indices


def run_bounds(log: Log) -> Indices:
    """Each run's first step, and then the number of steps."""
    return np.searchsorted(log.run, np.arange(len(log.run_names) + 1))


def first_steps(log: Log) -> Indices:
    return run_bounds(log)[:-1]


def steps_at(log: Log, steps: Indices) -> Log:
    """The log with just these steps, which may repeat. Its columns for whole runs are kept."""
    return replace(
        log,
        run=log.run[steps],
        state=None if log.state is None else log.state[steps],
        successor=None if log.successor is None else log.successor[steps],
        function=log.function[steps],
        depth=log.depth[steps],
        variables={name: column[steps] for name, column in log.variables.items()},
        returned=log.returned[steps],
        raised=log.raised[steps],
        source_row=log.source_row[steps],
    )


def with_one_state(log: Log) -> Log:
    return replace(log, state=np.zeros(len(log), np.int64), state_names=("the only state",))
