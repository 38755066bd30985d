"""Traces to and from named columns, which is how CSV files and DataFrames hold them.

A user's table may leave things out. Without successors, each row leads to the next one of its run.
Without an order, the rows stand in the order in which they happened.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.traces.appended import separate_runs
from algolearn.traces.columns import as_column, end_label, join_columns, reserved_state
from algolearn.traces.cuts import without_cut_rows
from algolearn.traces.layout import ROLES, UNNAMED, Layout
from algolearn.traces.times import as_clock, is_count
from algolearn.traces.visits import Visits, checked_visits

# The entry of a DataFrame's `attrs` that lists the features in which NaN is no missing value.
_HOLDS_NAN = "nan_features"


def from_columns(
    roles: Mapping[str, Any],
    features: Sequence[NDArray[Any]],
    names: Sequence[str],
    headers: Sequence[int] = (),
) -> Visits:
    """With no successors, the rows are whole runs in order, and each ends in a made-up state.

    `features` are int64 or float64. `headers` lists the rows that stand below a repeated header.
    """
    matrix, real = join_columns(features, len(roles["state"]))
    timed = "order" in roles and not is_count(roles["order"])
    if timed:
        roles = {**roles, "order": as_clock(roles["order"])}
    traces = checked_visits(matrix, real, names, **{"successor": roles["state"], **roles})
    if "run" in roles:
        ordered, has_successor = "order" in roles, "successor" in roles
        runs = separate_runs(traces, ordered=ordered, has_successor=has_successor, headers=headers)
        if runs is not traces.run:
            traces = traces.replace(run=runs)
            traces = traces if ordered else traces.replace(order=traces.ranks())
    if "successor" not in roles:
        return _with_successors(traces, ranked="order" not in roles)
    return traces.replace(order=traces.ranks()) if timed else traces


def _with_successors(traces: Visits, ranked: bool) -> Visits:
    """Each row leads to the next of its run. `ranked` says that the order counts a run's rows."""
    following = traces.next_rows()
    inner = following >= 0
    if (traces.order[following[inner]] == traces.order[inner]).any():
        raise InputError(
            "two rows of one run have the same order; if logs were appended, give each log's "
            "runs their own numbers"
        )
    if (end := end_label(traces.state)) in traces.state:
        raise reserved_state(end)
    successor = np.where(inner, traces.state[following], end)
    order = traces.order if ranked else traces.ranks()
    return without_cut_rows(traces.replace(successor=successor, order=order), last=~inner)


def to_columns(traces: Visits) -> dict[str, Any]:
    columns = {ROLES[role]: getattr(traces, role) for role in ("domain", "run", "order", "state")}
    if not traces.run_known.any():
        del columns[ROLES["run"]]
    elif not traces.run_known.all():
        blocks = np.char.add("block ", traces.group_index.astype(str))
        runs = np.char.add("run ", traces.run.astype(str))
        columns[ROLES["run"]] = np.where(traces.run_known, runs, blocks)
    for position, name in enumerate(traces.feature_names):
        if name in ROLES.values():
            raise InputError(f"a feature is called {name!r}, as another column must be; rename it")
        columns[name] = traces.column(position)
    return columns | {"successor": traces.successor}


def to_pandas(traces: Visits) -> Any:
    import pandas

    columns = to_columns(traces)
    frame = pandas.DataFrame(columns)
    if names := [name for name in traces.feature_names if np.isnan(columns[name]).any()]:
        frame.attrs[_HOLDS_NAN] = names
    return frame


def from_pandas(frame: Any, layout: Layout) -> Visits:
    header = [str(name).strip() for name in frame.columns]
    roles, features = layout.locate(header)
    if layout.features is None and features[:1] == [0] and UNNAMED.fullmatch(header[0]):
        del features[0]
    holds_nan = frame.attrs.get(_HOLDS_NAN, ())
    return from_columns(
        {role: frame.iloc[:, j].to_numpy() for role, j in roles.items()},
        [
            as_column(frame.iloc[:, j].to_numpy(), repr(header[j]), header[j] in holds_nan)
            for j in features
        ],
        [header[j] for j in features],
    )
