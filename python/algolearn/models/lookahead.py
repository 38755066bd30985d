"""How far a model would follow the program's own runs.

Until its first mistake, a model in closed loop meets exactly the rows of the program's own run. So
the machine records that run, and the model answers all of its decisions in one batch.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from algolearn import _machine
from algolearn.files.arrays import Features
from algolearn.machine.execution import Machine
from algolearn.rows import Indices

# Gives the model's successor for each state and row of features.
Chooser: TypeAlias = Callable[[Indices, Features], Indices]

# The most numbers that are recorded at once, and the most for a single run.
_CELLS, _MOST_CELLS = 2**21, 2**25


def agreed_decisions(
    machine: Machine, runs: Sequence[Sequence[Any]], branching: Indices, choose: Chooser
) -> Iterator[int | None]:
    """For each run, the decisions before the model's first mistake, or None if it makes none.

    The program must end on all these arguments. A run that is too long to record gets 0.
    """
    width = len(machine.graph.feature_names) + 4
    sizes = _batch(machine, runs).count_states()
    start = 0
    while start < len(runs):
        stop = start + max(int(np.searchsorted(np.cumsum(sizes[start:]), _CELLS // width)), 1)
        if sizes[start] * width > _MOST_CELLS:
            yield 0
        else:
            yield from _compare(machine, runs[start:stop], sizes[start:stop], branching, choose)
        start = stop


def _compare(
    machine: Machine,
    runs: Sequence[Sequence[Any]],
    sizes: Indices,
    branching: Indices,
    choose: Chooser,
) -> Iterator[int | None]:
    starts = [0, *np.cumsum(sizes).tolist()]
    words = np.empty((starts[-1], len(machine.graph.feature_names)), np.int64)
    states, successors, *unused = np.empty((4, starts[-1]), np.int64)
    _batch(machine, runs).record_states(starts, [words, states, successors, *unused])
    rows = np.flatnonzero(np.isin(states, branching))
    wrong = choose(states[rows], machine.feature_values(words[rows])) != successors[rows]
    for own in np.split(wrong, np.searchsorted(rows, starts[1:-1])):
        yield int(own.argmax()) if own.any() else None


def _batch(machine: Machine, runs: Sequence[Sequence[Any]]) -> _machine.Batch:
    inputs = machine.inputs(*runs).native()
    return _machine.Batch(machine.executable, inputs, 0, len(runs), 2**62, 1, lambda _: None)
