"""Assembles the rows of a log's file into steps: finds the runs, their order and their frames.

A file may interleave its runs, hold several logs one after another, or stop in the middle of a run.
`steps_from` first settles which run each row belongs to, and sorts the rows run after run. It then
reads from depths, returns and exceptions where each frame ends, and which runs were cut off.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import END, END_NUMBER, factorize
from algolearn.files.cells import check_spellings, stray_run
from algolearn.files.layout import LOG_ROLES
from algolearn.files.object_columns import Objects
from algolearn.files.snapshots import UNSET
from algolearn.files.values import EncodedColumn, as_label, by_first_row, is_whole
from algolearn.logs.rows import (
    ALL_ROWS,
    LogRows,
    RowSelection,
)
from algolearn.logs.steps import MAIN, Steps, distinct_names, filled, previous_steps, shared_numbers
from algolearn.rows import Indices, Mask, number_rows
from algolearn.traces.appended import separate_runs
from algolearn.traces.times import as_clock
from algolearn.traces.visits import Visits


def steps_from(rows: LogRows) -> Steps:
    state_names, state = rows.labels("state", "")
    function_names, function = rows.labels("function", MAIN)
    domain_names, domain = rows.labels("domain", "all")
    check_spellings(state_names, "state")
    check_spellings(domain_names, "domain")
    if len(function_names) > 1 and rows.role("depth") is None:
        raise InputError(
            f"the log has several functions but no {LOG_ROLES['depth']!r}, so it does not show "
            "which calls which; add the depth of each step's frame"
        )
    rows.require("depth", is_whole, "a whole number")
    depth = rows.mapped("depth", lambda value: int(value) if is_whole(value) else 0, np.int64)
    has_state = rows.role("state") is not None
    successor = None
    if has_state and rows.role("successor") is not None:
        state_names, successor = _successors(rows, state_names)

    names, name = rows.labels("run", "0")
    _check_run_names(rows, names, name)
    run = name if len(domain_names) == 1 else factorize(domain * len(names) + name)[1]
    if (time := _times(rows)) is None:
        rows.table.check_order(run)
    if (
        rows.table.repeats
        or (run[1:] < run[:-1]).any()
        or (time is not None and _falls(run, time).any())
    ):
        kind = number_rows([state, function])[0] if successor is None else state
        run = factorize(_separated(rows, run, names, name, kind, successor, time))[1]
    order = np.argsort(run, kind="stable")
    if time is not None:
        order = _in_time(rows, order, run[order], time[order])

    in_order = ALL_ROWS if (order[1:] > order[:-1]).all() else order
    run, state, function = run[in_order], state[in_order], function[in_order]
    first = np.append(True, run[1:] != run[:-1])
    depth = _from_zero(depth[in_order], first)
    raised = rows.mapped(
        "raised", lambda x: as_label(x) if _is_given(x) else None, object, in_order
    )
    returned, returns = _returned(rows, in_order, first, depth)
    ended = returns | rows.mapped("raised", _is_given, bool, in_order)
    first |= _restarts(first, ended & (depth == 0), state, function)
    run, last = np.cumsum(first) - 1, np.roll(first, -1)
    _check_function_names(
        function_names, function, ~(ended | last)[:-1] & (depth[1:] == depth[:-1])
    )
    cut = rows.mapped("cut", _is_given, bool, order[last])
    if rows.table.cut:
        cut |= ((order == len(rows) - 1) & ~(ended & (depth == 0)))[last]
    if successor is not None:
        successor = successor[in_order]
        cut |= _stopped(state, successor, last)
        successor[last & ~cut[run] & np.isin(successor, state)] = -1
    domains = tuple(domain_names[j] for j in domain[order[first]].tolist())
    return Steps(
        run=run,
        run_names=distinct_names(names[j] for j in name[order[first]].tolist()),
        domains=None if domain_names == ("all",) else domains,
        state=state if has_state else None,
        state_names=state_names if has_state else (),
        successor=successor,
        function=function,
        function_names=function_names,
        depth=depth,
        variables=_variables(rows, in_order, lambda: previous_steps(run, function, depth, ended)),
        order=_variable_order(rows, order, function, len(function_names)),
        returned=returned,
        raised=raised,
        cut=cut,
        source_row=rows.table.places.number[in_order],
    )


def _is_given(value: Any) -> bool:
    return value is not UNSET and bool(value)


def _check_run_names(rows: LogRows, names: Sequence[str], name: Indices) -> None:
    sizes = np.bincount(name)
    # A log may name some runs and number others, so only single rows are in doubt.
    if (sizes == 1).any() and (j := stray_run(names, sizes)) is not None and sizes[j] == 1:
        raise InputError(
            f"{rows.where((name == j).argmax())} alone has the run {names[j]!r}, which is not a "
            "whole number, as others are"
        )


def _check_function_names(names: Sequence[str], function: Indices, goes_on: Mask) -> None:
    """A program may have functions f and F, but one frame does not go on under the other name."""
    changes = np.flatnonzero(goes_on & (function[1:] != function[:-1]))
    for pair in set(zip(function[changes].tolist(), function[changes + 1].tolist(), strict=True)):
        check_spellings([names[j] for j in pair], "function")


def _successors(rows: LogRows, states: tuple[str, ...]) -> tuple[tuple[str, ...], Indices]:
    """The states with any that are only named as successors, and each row's successor."""
    position = {name: j for j, name in enumerate(states)}

    def place(value: Any) -> int:
        if value is UNSET or value is None or as_label(value) in (END, str(END_NUMBER)):
            return -1
        return position.setdefault(as_label(value), len(position))

    successor = rows.mapped("successor", place, np.int64)
    return tuple(position), successor


def _stopped(state: Indices, successor: Indices, last: Mask) -> Mask:
    """For each run, whether its last row names a state from which the log should have gone on."""
    return np.isin(successor[last], state) & np.isin(state[last], state[~last])


def _times(rows: LogRows) -> Indices | None:
    if (column := rows.role("order")) is None:
        return None
    if column.values.dtype == object:
        rows.require("order", lambda value: type(value) in (int, float, str), "a number or a time")
    used = by_first_row(column.codes)
    values, table = column.values[used], np.zeros(len(column.values), np.int64)
    kinds = set(map(type, values)) if values.dtype == object else {values.dtype.type}
    if kinds <= {int, np.int64} and -(2**62) < values.min() <= values.max() < 2**62:
        table[used] = values
    else:
        table[used] = as_clock(values.astype(float) if kinds == {float} else values)
    return table[column.codes]


def _falls(run: Indices, time: Indices) -> Mask:
    return np.asarray((np.diff(time) < 0) & (np.diff(run) == 0))


def _separated(
    rows: LogRows,
    run: Indices,
    names: Sequence[str],
    name: Indices,
    state: Indices,
    successor: Indices | None,
    time: Indices | None,
) -> NDArray[Any]:
    """A label for each row's run, which differs where appended logs use a number again."""
    summaries = [_summary(rows.columns[j]) for j in rows.variables.values()]
    if (returned := rows.role("returned")) is not None:
        summaries.append(returned.is_set().astype(float))
    # Runs of one name in several domains are told apart as domains of their own.
    owner = np.zeros(run.max() + 1, np.int64)
    owner[run] = name
    by_name = np.argsort(owner, kind="stable")
    owner[by_name] = np.arange(len(owner)) - np.searchsorted(owner[by_name], owner[by_name])
    visits = Visits(
        features=np.array(summaries, float).reshape(len(summaries), len(rows)).T,
        real=(True,) * len(summaries),
        feature_names=(),
        state=state.copy(),
        successor=(state if successor is None else successor).copy(),
        domain_names=tuple(range(owner.max() + 1)),
        domain_index=owner[run],
        run=np.array(names)[name],
        run_known=np.ones(len(rows), bool),
        order=np.arange(len(rows)) if time is None else time.copy(),
    )
    labels = separate_runs(
        visits,
        ordered=time is not None,
        has_successor=successor is not None,
        headers=rows.table.repeats,
    )
    return run if labels is visits.run else number_rows([run, labels])[0]


def _summary(column: EncodedColumn) -> NDArray[np.float64]:
    """A number for each cell that is near for near numbers, and equal for equal values."""
    if column.values.dtype != object:
        return column.cells().astype(float)
    numbers = [
        value if type(value) in (int, float, bool) and abs(value) < 1e300 else code + 0.5
        for code, value in enumerate(column.values)
    ]
    return np.array(numbers, float)[column.codes]


def _in_time(rows: LogRows, order: Indices, run: Indices, time: Indices) -> Indices:
    """Sort each run by time. Equal times keep the file's order, if that run's rows are in order."""
    disordered = run[1:][_falls(run, time)]
    if not len(disordered):
        return order
    by_time = np.lexsort((time, run))
    order, time = order[by_time], time[by_time]
    tied = (np.diff(time) == 0) & (np.diff(run) == 0) & np.isin(run[1:], disordered)
    if tied.any():
        j = tied.argmax()
        raise InputError(
            f"{rows.where(order[j])} and {rows.where(order[j + 1])} have the same run and time, "
            "and that run's rows are not in order, so either could come first; log a finer time "
            "or a count of the steps"
        )
    return order


def _from_zero(depth: Indices, first: Mask) -> Indices:
    """Depths that start at 0 in each run and rise by one with each call."""
    if not depth.any():
        return depth
    run = np.cumsum(first) - 1
    depth = depth - np.minimum.reduceat(depth, np.flatnonzero(first))[run]
    change = np.diff(depth, prepend=0)
    if not (change[~first] > 1).any():
        return np.asarray(depth)
    # Frames that were not logged, such as a library's, count in some depths.
    moves, levels = np.flatnonzero(first | (change != 0)), []
    stack: list[int] = []
    for starts, own in zip(first[moves].tolist(), depth[moves].tolist(), strict=True):
        if starts:
            stack = [0]
        while stack and stack[-1] >= own:
            stack.pop()
        stack.append(own)
        levels.append(len(stack) - 1)
    return np.repeat(levels, np.diff(moves, append=len(depth)))


def _returned(
    rows: LogRows, order: RowSelection, first: Mask, depth: Indices
) -> tuple[Objects, Mask]:
    """What each step returns, and which steps do."""
    if (column := rows.role("returned")) is None:
        return filled(len(rows), UNSET), np.zeros(len(rows), bool)
    returned, returns = column.cells(order), column.is_set(order)
    # A logger that writes every key on every step has null where nothing is returned.
    if returns.all():
        goes_on = ~np.roll(first, -1) & (np.roll(depth, -1) >= depth)
        returns = ~(goes_on & rows.mapped("returned", lambda x: x is None, bool, order))
        returned[~returns] = UNSET
    return returned, returns


def _restarts(first: Mask, ended: Mask, state: Indices, function: Indices) -> Mask:
    """The steps that start the program anew after its outermost frame has ended."""
    restarts, starts = np.roll(ended, 1), np.flatnonzero(first)
    after = np.flatnonzero(restarts)
    own = starts[np.searchsorted(starts, after, "right") - 1]
    restarts[after] = (state[after] == state[own]) & (function[after] == function[own])
    return restarts


def _variables(
    rows: LogRows, order: RowSelection, previous: Callable[[], Indices]
) -> dict[str, Objects]:
    columns = {name: rows.columns[j] for name, j in rows.variables.items()}
    cells = {name: column.cells(order) for name, column in columns.items()}
    if numeric := [name for name, own in cells.items() if own.dtype != object]:
        before = previous()
        cells |= {name: shared_numbers(cells[name], before) for name in numeric}
    return cells


def _variable_order(
    rows: LogRows, order: Indices, function: Indices, functions: int
) -> tuple[tuple[str, ...], ...]:
    """For each function, its variables by the first step that has them, then as that step does."""
    found: list[list[tuple[int, int, str]]] = [[] for _ in range(functions)]
    steps = np.argsort(function, kind="stable")
    own_steps = np.split(steps, np.searchsorted(function[steps], np.arange(1, functions)))
    own_rows = [order[own] for own in own_steps]
    for name, j in rows.variables.items():
        present = rows.columns[j].is_set()
        for own, candidates in zip(found, own_rows, strict=True):
            if (has := present[candidates]).any():
                row = candidates[step := int(has.argmax())]
                own.append(
                    (
                        step,
                        j if rows.table.keys is None else rows.table.keys.cells([row])[0].index(j),
                        name,
                    )
                )
    return tuple(tuple(name for _, _, name in sorted(own)) for own in found)
