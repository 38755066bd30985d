"""Whole-run traces as a log: each feature is a variable of one function."""

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Labels, end_label, join_labels, positions, shown
from algolearn.files.object_columns import numbered
from algolearn.files.snapshots import UNSET
from algolearn.logs.steps import MAIN, Steps, distinct_names, filled, shared_numbers
from algolearn.rows import Indices
from algolearn.traces.runs import (
    check_whole_runs,
    last_rows_of,
    row_names,
    stopped_rows,
)
from algolearn.traces.traces import Traces


def steps_of(traces: Traces) -> Steps:
    """A step for each row, the last rows that were set aside from cut runs among them."""
    check_whole_runs(traces)
    aside = last_rows_of(traces)
    parts = [traces, aside] if len(aside) else [traces]
    names = [name for part in parts for name in row_names(part, np.arange(len(part)))]
    if len(names) != len(traces) + len(aside):
        raise InputError("these traces hold the same row of a run more than once")
    runs, run = numbered([(name.domain, name.run) for name in names])
    rows = np.lexsort((np.array([name.row for name in names]), run))
    run = run[rows]

    both = join_labels([x for part in parts for x in (part.state, part.successor)])
    labels = np.unique(both[both != end_label(both)]).tolist()

    def numbers(columns: list[Labels]) -> Indices:
        return positions(np.concatenate(columns).astype(both.dtype), labels)[rows]

    state = numbers([part.state for part in parts])
    successor = numbers([part.successor for part in parts])
    stopped = np.append(stopped_rows(traces), np.ones(len(aside), bool))[rows]
    last = np.diff(run, append=-1) != 0
    # Some loggers have the final state lead to itself, or to the start of the next run.
    successor[last & ~stopped & np.isin(successor, state)] = -1
    previous = np.where(np.roll(last, 1), -1, np.arange(len(rows)) - 1)
    return Steps(
        run=run,
        run_names=distinct_names("0" if name is None else str(name) for _, name in runs),
        domains=None if traces.domains == ["all"] else tuple(str(domain) for domain, _ in runs),
        state=state,
        state_names=tuple(map(shown, labels)),
        successor=successor,
        function=np.zeros(len(rows), np.int64),
        function_names=(MAIN,),
        depth=np.zeros(len(rows), np.int64),
        variables={
            name: shared_numbers(np.concatenate([x.column(j) for x in parts])[rows], previous)
            for j, name in enumerate(traces.feature_names)
        },
        order=(traces.feature_names,),
        returned=filled(len(rows), UNSET),
        raised=filled(len(rows), None),
        cut=stopped[last],
        source_row=rows,
    )
