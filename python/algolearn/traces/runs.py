"""Whole runs: their successors, and the graph that they trace out."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from algolearn.errors import InputError
from algolearn.traces.columns import Indices, Label, end_label
from algolearn.traces.traces import Traces, check_traces


def next_rows(traces: Traces) -> Indices:
    """For each row, the one that comes next in its run, or -1."""
    runs = traces.run_index
    order = np.lexsort((traces.order, runs))
    following = np.full(len(traces), -1)
    within = runs[order[1:]] == runs[order[:-1]]
    following[order[:-1][within]] = order[1:][within]
    return following


def are_whole_runs(traces: Traces) -> bool:
    """Whether each run has all its rows from the first on, each the successor of the one before."""
    following = next_rows(traces)
    rows = np.flatnonzero(following >= 0)
    return bool(
        len(rows)
        and np.count_nonzero(traces.order == 0) == len(traces) - len(rows)
        and np.array_equal(traces.order[following[rows]], traces.order[rows] + 1)
        and traces.state[following[rows]].tolist() == traces.successor[rows].tolist()
    )


@dataclass(frozen=True)
class Reconstruction:
    """The part of a graph that some runs visited. Each entry counts its visits."""

    starts: dict[Label, int]
    ends: dict[Label, int]
    edges: dict[tuple[Label, Label], int]

    @property
    def states(self) -> list[Label]:
        return list(
            dict.fromkeys([*self.starts, *(state for edge in self.edges for state in edge)])
        )

    @property
    def branching(self) -> list[Label]:
        """The states from which runs went on in several ways. To stop is one of them."""
        ways = Counter([*(source for source, _ in self.edges), *self.ends])
        return [state for state in self.states if ways[state] > 1]


def reconstruct(traces: Traces) -> Reconstruction:
    """The graph of whole runs: where they start and end, and the edges that they take."""
    if not are_whole_runs(check_traces(traces)):
        raise InputError("these traces are not whole runs, with every state of a run in order")
    states, successors, end = (
        traces.state.tolist(),
        traces.successor.tolist(),
        end_label(traces.state),
    )
    last = np.flatnonzero(next_rows(traces) < 0)
    return Reconstruction(
        starts=dict(Counter(traces.state[traces.order == 0].tolist())),
        ends=dict(Counter(states[i] if successors[i] == end else successors[i] for i in last)),
        edges=dict(
            Counter(edge for edge in zip(states, successors, strict=True) if edge[1] != end)
        ),
    )
