"""Whole runs as recovery reads them: run after run, with a number for each state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.table import distinct_rows
from algolearn.traces import Traces
from algolearn.traces.columns import (
    Features,
    Indices,
    Label,
    end_label,
    join_labels,
    positions,
    shown,
)
from algolearn.traces.runs import RowName, last_rows_of, row_names, stopped_rows


@dataclass(frozen=True)
class Log:
    """`state` and `successor` are positions in `labels`, and `end` is that of the end of a run."""

    labels: list[Label]
    end: int
    features: Features
    state: Indices
    successor: Indices
    run: Indices
    names: list[RowName]
    # The last rows that were taken for cut off on reading.
    set_aside: Mask
    # The rows of the runs that may have been under way when the log began, and so lack their start.
    at_head: Mask
    # The rows that are there to check the program, and not to learn from.
    held_out: Mask

    @classmethod
    def of(cls, traces: Traces, test: Traces | None = None) -> "Log":
        parts = [traces] if test is None else [traces, test]
        every = [own for part in parts for own in (part, last_rows_of(part))]
        ending = end_label(traces.state)
        columns = [column for own in every for column in (own.state, own.successor)]
        labels = np.unique(join_labels([*columns, np.array([ending])])).tolist()
        logs = [_read(part, labels, labels.index(ending), part is not traces) for part in parts]
        return _joined(logs)

    def __len__(self) -> int:
        return len(self.run)

    @cached_property
    def first(self) -> Mask:
        return np.diff(self.run, prepend=-1).astype(bool)

    @cached_property
    def last(self) -> Mask:
        return np.roll(self.first, -1)

    @cached_property
    def position(self) -> Indices:
        """Each row's place in its run, from 0."""
        return np.arange(len(self)) - np.flatnonzero(self.first)[self.run]

    @cached_property
    def longest(self) -> Mask:
        """The last rows of the longest runs."""
        return np.asarray(self.position == self.position.max())

    @cached_property
    def inputs(self) -> Indices:
        """A number for each row's run, which runs that start alike share."""
        return distinct_rows(self.features[self.first])[1][self.run]

    def label(self, state: int) -> str:
        return shown(self.labels[state])

    def rows(self, chosen: Mask) -> list[RowName]:
        return list(dict.fromkeys(self.names[row] for row in np.flatnonzero(chosen)))

    def runs(self, chosen: Mask) -> list[str]:
        return list(dict.fromkeys(name.run_name for name in self.rows(chosen)))


def _read(traces: Traces, labels: list[Label], end: int, held_out: bool) -> Log:
    aside = last_rows_of(traces)
    names = [name for own in (traces, aside) for name in row_names(own, np.arange(len(own)))]
    numbers: dict[tuple[object, object], int] = {}
    run = np.array([numbers.setdefault((name.domain, name.run), len(numbers)) for name in names])
    rows = np.lexsort((np.array([name.row for name in names]), run))
    state, successor = (
        np.concatenate([positions(getattr(own, column), labels) for own in (traces, aside)])
        for column in ("state", "successor")
    )
    last = np.zeros(len(names), bool)
    last[rows] = np.diff(run[rows], append=-1) != 0
    # Some loggers have the final state lead to itself, or to the start of the next run.
    stopped = np.append(stopped_rows(traces), np.zeros(len(aside), bool))
    logged = np.bincount(state, minlength=len(labels)) > 0
    successor[last & ~stopped & logged[successor]] = end

    return Log(
        labels,
        end,
        np.concatenate([traces.features, aside.features])[rows],
        state[rows],
        successor[rows],
        run[rows],
        [names[row] for row in rows],
        set_aside=rows >= len(traces),
        at_head=run[rows] < 2 * _most_at_once(run[: len(traces)]) - 1,
        held_out=np.full(len(rows), held_out),
    )


def _most_at_once(run: Indices) -> int:
    """How many runs were ever under way at one time, by the run of each row as it was logged."""
    begins = np.sort(np.unique(run, return_index=True)[1])
    ends = np.sort(len(run) - np.unique(run[::-1], return_index=True)[1])
    return int((np.arange(1, len(begins) + 1) - np.searchsorted(ends, begins, "right")).max())


def _joined(logs: Sequence[Log]) -> Log:
    def column(name: str) -> Features:
        return np.concatenate([getattr(log, name) for log in logs])

    return Log(
        logs[0].labels,
        logs[0].end,
        column("features"),
        column("state"),
        column("successor"),
        np.cumsum(column("first")) - 1,
        [name for log in logs for name in log.names],
        column("set_aside"),
        column("at_head"),
        column("held_out"),
    )
