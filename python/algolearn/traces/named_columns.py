"""Traces to and from tables, as CSV files, Parquet files and DataFrames hold them.

A user's table may leave things out. Without successors, each row leads to the next one of its run.
Without an order, the rows stand in the order in which they happened.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import end_label, join_columns, reserved_state
from algolearn.files.arrow import EXACT, HOLDS_NAN
from algolearn.files.cells import number_cells
from algolearn.files.layout import ROLES, Layout, check_names, feature_name
from algolearn.files.object_columns import numbered
from algolearn.files.sources import open_table
from algolearn.files.table import Table, label_columns, on_all_cores
from algolearn.limits import MAX_LOG_BYTES, check_table
from algolearn.reporting.spreadsheets import write_csv
from algolearn.storage import PathLike
from algolearn.traces.appended import separate_runs
from algolearn.traces.cuts import without_cut_rows
from algolearn.traces.times import as_clock, is_count
from algolearn.traces.visits import Visits, checked_visits


def traces_table(source: Any, layout: Layout, limit: int = MAX_LOG_BYTES) -> Table:
    def check(header: Sequence[str], rows: int) -> None:
        roles, features = layout.locate(header, ROLES)
        if "state" not in roles:
            raise InputError(
                "no header names the column 'state'; name the column that holds the state with an "
                f"option. There are {', '.join(header)[:200]}"
            )
        check_table(rows, len(features))

    named = [layout.name("state"), *layout.roles.values(), *(layout.features or ())]
    return open_table(source, named, check, limit, ignore=layout.ignore)


def from_table(table: Table, layout: Layout) -> Visits:
    """With no successors, the rows are whole runs in order, and each ends in a made-up state."""
    if table.cut:
        raise InputError(table.cut)
    roles, features = layout.of_traces(table)
    labels: dict[str, Any] = {}
    # States and successors are labels of one kind.
    for kind in (("state", "successor"), ("domain",), ("run",), ("order",)):
        labels |= _labels(table, roles, kind)
    domains = labels.pop("domain_names", None)
    ordered, has_successor = "order" in roles, "successor" in roles
    if timed := ordered and not is_count(labels["order"]):
        labels["order"] = as_clock(labels["order"])
    numbers = on_all_cores(lambda j: table.columns[j].numbers(), features.values(), len(table))
    matrix, real = join_columns(numbers, len(table))
    traces = checked_visits(
        matrix, real, list(features), **{"successor": labels["state"], **labels}
    )
    if domains is not None:
        traces = traces.replace(domain_names=domains)
    if "run" in roles:
        if not ordered and table.part is not None:
            table.check_order(traces.run_index)
        runs = separate_runs(
            traces, ordered=ordered, has_successor=has_successor, headers=table.repeats
        )
        if runs is not traces.run:
            traces = traces.replace(run=runs)
            traces = traces if ordered else traces.replace(order=traces.ranks())
    if not has_successor:
        return _with_successors(traces, ranked=not ordered)
    return traces.replace(order=traces.ranks()) if timed else traces


def _labels(table: Table, roles: dict[str, int], kind: Sequence[str]) -> dict[str, Any]:
    """The cells of those of these roles that the table has."""
    columns = {role: table.columns[roles[role]] for role in kind if role in roles}
    integers = {role: column.integers() for role, column in columns.items()}
    if all(own is not None for own in integers.values()):
        return integers
    if "order" in columns:
        return {"order": columns["order"].order().cells()}
    encoded = dict(zip(columns, label_columns(list(columns.values()), kind[0]), strict=True))
    if (domain := encoded.get("domain")) is not None:
        # Domains have long names, which need not be spelled out for each row.
        names, places = numbered(domain.values.tolist())
        return {"domain": places[domain.codes], "domain_names": names}
    return {role: np.array(own.values.tolist()).take(own.codes) for role, own in encoded.items()}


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


def _to_columns(traces: Visits) -> dict[str, NDArray[Any]]:
    columns = {ROLES[role]: getattr(traces, role) for role in ("domain", "run", "order", "state")}
    if not (has_run := bool(traces.run_known.any())):
        del columns[ROLES["run"]]
    elif not traces.run_known.all():
        blocks = np.char.add("block ", traces.group_index.astype(str))
        runs = np.char.add("run ", traces.run.astype(str))
        columns[ROLES["run"]] = np.where(traces.run_known, runs, blocks)
    for position, name in enumerate(traces.feature_names):
        columns[feature_name(name, has_run)] = traces.column(position)
    return columns | {"successor": traces.successor}


def to_pandas(traces: Visits) -> Any:
    import pandas

    columns = _to_columns(traces)
    frame = pandas.DataFrame(columns)
    frame.attrs[EXACT] = [name for name, own in columns.items() if own.dtype.kind in "fU"]
    reals = (name for name, own in columns.items() if own.dtype.kind == "f")
    if names := [name for name in reals if np.isnan(columns[name]).any()]:
        frame.attrs[HOLDS_NAN] = names
    return frame


def write_rows(path: PathLike, traces: Visits) -> None:
    columns = _to_columns(traces)
    check_names(columns)
    write_csv(path, list(columns), zip(*map(number_cells, columns.values()), strict=True))
