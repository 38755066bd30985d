"""Whole runs: traces in which no state of a run is left out, so that each row leads to the next.

Sampled traces keep one row from each run. Whole runs show more: where the program starts and ends,
and every edge that it took. From these, `reconstruct` gives the part of the graph that was visited.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Label, end_label, positions
from algolearn.rows import Indices, Mask
from algolearn.traces.traces import Traces, check_traces
from algolearn.traces.visits import Visits

# In whole runs, at most this share of rows names a successor that the next row belies.
_MOST_BROKEN_LINKS = 0.1
_NAMES_SHOWN = 5


class RowName(NamedTuple):
    """Where a row is. The domain is None if there is just one, and the run if runs are unknown.

    `row` counts from 0: within the run, or else within the table.
    """

    domain: Label | None
    run: Label | None
    row: int

    @property
    def run_name(self) -> str:
        return str(self) if self.run is None else f"run {self.run}{self._domain}"

    @property
    def _domain(self) -> str:
        return "" if self.domain is None else f" in {self.domain}"

    def __str__(self) -> str:
        return f"row {self.row}{self._domain if self.run is None else f' of {self.run_name}'}"


def row_names(traces: Traces, rows: Indices) -> list[RowName]:
    """The names of these rows, each once."""
    part = traces[rows]
    domains = part.domain.tolist() if traces.domains != ["all"] else [None] * len(rows)
    places = zip(domains, part.run.tolist(), part.order.tolist(), part.run_known, strict=True)
    names = (
        RowName(domain, run, order) if known else RowName(domain, None, int(run))
        for domain, run, order, known in places
    )
    return list(dict.fromkeys(names))


def listed(names: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(str, names[:_NAMES_SHOWN])) + more


def last_rows_of(traces: Traces) -> Traces:
    """The rows that were set aside from these runs, and from runs that had no other row."""
    if traces.cut_rows is None or not _same_layout(traces, traces.cut_rows):
        return traces[:0]
    aside = Traces.of(traces.cut_rows)
    ends = set(row_names(traces, np.flatnonzero(traces.next_rows() < 0)))
    names = row_names(aside, np.arange(len(aside)))
    mine = [name.row == 0 or name._replace(row=name.row - 1) in ends for name in names]
    return aside[np.array(mine)]


def _same_layout(a: Visits, b: Visits) -> bool:
    """Test traces lose it when they take over a model's columns or its spelling of labels."""
    return a.feature_names == b.feature_names and a.state.dtype.kind == b.state.dtype.kind


def are_whole_runs(traces: Traces) -> bool:
    """Whether no run skips a row, and nearly every row is the successor of the one before."""
    following = traces.next_rows()
    rows = np.flatnonzero(following >= 0)
    if not len(rows) or not np.array_equal(traces.order[following[rows]], traces.order[rows] + 1):
        return False
    states, successors = traces.state[following[rows]], traces.successor[rows]
    return bool((states.astype(object) != successors.astype(object)).mean() <= _MOST_BROKEN_LINKS)


def check_whole_runs(traces: Traces) -> None:
    if not are_whole_runs(check_traces(traces)):
        raise InputError("these traces are not whole runs, with every state of a run in order")


@dataclass(frozen=True)
class Reconstruction:
    """The part of a graph that some runs visited. Each entry counts its visits.

    `cut` names the runs that were cut off, which count under no end.
    """

    starts: dict[Label, int]
    ends: dict[Label, int]
    edges: dict[tuple[Label, Label], int]
    cut: tuple[str, ...] = ()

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
    check_whole_runs(traces)
    states, successors = traces.state.tolist(), traces.successor.tolist()
    end, following = end_label(traces.state), traces.next_rows()
    last = np.flatnonzero(following < 0)
    stopped = stopped_rows(traces)
    aside = last_rows_of(traces)
    cut = row_names(traces, np.flatnonzero(stopped)) + row_names(aside, np.arange(len(aside)))
    return Reconstruction(
        starts=dict(Counter(np.delete(traces.state, following[following >= 0]).tolist())),
        ends=dict(
            Counter(
                states[i] if successors[i] == end else successors[i] for i in last if not stopped[i]
            )
        ),
        edges=dict(
            Counter(edge for edge in zip(states, successors, strict=True) if edge[1] != end)
        ),
        cut=tuple(dict.fromkeys(name.run_name for name in cut)),
    )


def stopped_rows(traces: Traces) -> Mask:
    """The last rows that name a successor from which the log should have gone on."""
    last = traces.next_rows() < 0
    logged = Counter([*traces.state.tolist(), *last_rows_of(traces).state.tolist()])
    going_on, stopping = (Counter(traces.state[rows].tolist()) for rows in (~last, last))
    # The end of a program has no rows, or else only last ones, whatever successor those name.
    named = Counter(traces.successor[last].tolist())
    inner = [to for to, count in named.items() if logged[to] > _MOST_BROKEN_LINKS * count]
    final = [at for at, count in stopping.items() if going_on[at] <= _MOST_BROKEN_LINKS * count]
    return last & (positions(traces.successor, inner) >= 0) & (positions(traces.state, final) < 0)
