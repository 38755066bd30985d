"""Finds and selects the steps of a log, where `Log` itself selects only whole runs.

Evidence is counted in runs, but a program that never ends may have just one. It is then cut into
stretches of a few steps, which count as runs do: a branch must be taken in several of them, and
some are held out.
"""

from dataclasses import replace

import numpy as np

from algolearn.logs.log import Log
from algolearn.logs.steps import distinct_names
from algolearn.rows import Indices, Mask

STRETCH_STEPS = 10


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


def stretch_starts(log: Log) -> Mask:
    """The steps at which a stretch starts. A run's last step starts none, unless it is alone."""
    position = np.arange(len(log)) - first_steps(log)[log.run]
    return np.asarray((position == 0) | ((position % STRETCH_STEPS == 0) & ~log.last))


def stretches_as_runs(log: Log) -> Log:
    """Each row has all of a machine's memory, so its run can be taken up at any stretch.

    A stretch also gets the row that starts the next, so that no step from row to row is lost.
    """
    assert log.state is not None
    bounds = run_bounds(log)
    starts = np.flatnonzero(stretch_starts(log))
    runs = log.run[starts]
    stops = np.minimum(starts + STRETCH_STEPS + 1, bounds[runs + 1])
    steps = np.concatenate([np.arange(x, y) for x, y in zip(starts, stops, strict=True)])
    names = (
        f"{log.run_names[run]} from its row {start - bounds[run]}"
        for run, start in zip(runs, starts, strict=True)
    )
    return replace(
        steps_at(log, steps),
        run=np.repeat(np.arange(len(starts)), stops - starts),
        run_names=distinct_names(names),
        domains=None,
        cut=np.isin(log.state[stops - 1], log.state[~log.last]),
        successor=None,
    )
