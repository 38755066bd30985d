"""Samples from two tables of numbers, as users pass them."""

from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import as_features
from algolearn.rows import Column, Indices
from algolearn.shift.histograms import refuse_histograms
from algolearn.shift.samples import MIN_RUNS, NO_DOUBTS, Rows, Sample, check_size, too_few
from algolearn.shift.unknown_runs import infer_runs
from algolearn.traces import Traces

_NAMES = "the first sample", "the second sample"


def array_samples(a: Any, b: Any, seed: int, groups: Any = None) -> tuple[Sample, Sample]:
    """`groups` is as for `js_distance`."""
    if isinstance(groups, str):
        for table, name in zip((a, b), _NAMES, strict=True):
            if groups not in getattr(table, "columns", ()):
                raise InputError(f"groups names the column {groups!r}, which {name} does not have")
        a, b, groups = a.drop(columns=groups), b.drop(columns=groups), (a[groups], b[groups])
    tables = list(map(_as_columns, (a, b), _NAMES))
    if groups is None and np.ndim(a) == np.ndim(b) == 1 and len(a) == len(b):
        refuse_histograms(*(columns[0].astype(np.float64) for columns in tables))
    for columns, name in zip(tables, _NAMES, strict=True):
        _check_rows(len(columns[0]), len(columns), name)
    if len(tables[0]) != len(tables[1]):
        raise InputError(
            f"the first sample has {len(tables[0])} column(s), but the second has {len(tables[1])}"
        )
    if hasattr(a, "columns") and hasattr(b, "columns") and list(a.columns) != list(b.columns):
        raise InputError(
            f"the first sample has the columns {list(a.columns)}, "
            f"but the second has {list(b.columns)}"
        )
    folded = [Rows.of(columns) for columns in tables]
    if groups is None:
        runs = infer_runs(folded)
    elif isinstance(groups, tuple | list) and len(groups) == 2:
        runs = [(run, NO_DOUBTS) for run in map(_group_numbers, groups, folded, _NAMES)]
    else:
        raise InputError(
            "groups must be a pair, with a label for each row of each sample, or a column's name"
        )
    first, second = (
        check_size(Sample.shuffled(rows, seed, *own), name, "group")
        for rows, own, name in zip(folded, runs, _NAMES, strict=True)
    )
    return first, second


def _group_numbers(labels: Any, rows: Rows, name: str) -> Indices:
    import pandas as pd

    if not pd.api.types.is_list_like(labels) or getattr(labels, "ndim", 1) != 1:
        raise InputError(f"the groups of {name} must be a list, with a label for each row")
    if len(labels) != len(rows.row):
        raise InputError(f"{name} has {len(rows.row):,} rows, but {len(labels):,} labels in groups")
    try:
        numbers: Indices = pd.Series(labels).factorize()[0]
    except TypeError as error:
        raise InputError(f"the groups of {name} are not labels: {error}") from None
    if numbers.min() < 0:
        raise InputError(f"row {numbers.argmin()} of {name} has no group")
    return numbers


def _check_rows(rows: int, width: int, name: str) -> None:
    advice = ""
    if width >= MIN_RUNS:
        advice = f". An observation is a row: if ({rows}, {width}) is (d, n), pass its transpose"
    if rows < MIN_RUNS:
        raise InputError(too_few(name, rows, "row") + advice)


def _as_columns(values: Any, name: str) -> list[Column]:
    if isinstance(values, Traces):
        raise InputError(f"{name} is traces; al.shift.distance_matrix compares their domains")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values")
    try:
        if np.ndim(values) == 1:
            # In one array with a real, a list's large integers would be rounded.
            listed = isinstance(values, list | tuple)
            values = np.asarray(values, dtype=object if listed else None)[:, None]
        matrix, real = as_features(values)
    except ValueError as error:
        raise InputError(f"{name} is not a table of numbers: {error}") from None
    if not real:
        raise InputError(f"{name} has no columns")
    return [matrix[:, j].astype(np.float64 if r else np.int64) for j, r in enumerate(real)]
