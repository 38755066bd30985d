"""Logs as DataFrames. A missing value is a variable that is not set."""

from typing import Any

import numpy as np

from algolearn.traces.log_layout import LogLayout
from algolearn.traces.log_rows import LogRows, check_rows
from algolearn.traces.log_values import ABSENT, ValueDecoder, encode_values


def frame_rows(frame: Any, layout: LogLayout) -> LogRows:
    import pandas

    header = [str(name).strip() for name in frame.columns]
    positions, columns, decoder = layout.locate(header, tabular=True), {}, ValueDecoder()
    check_rows(len(frame), len(positions.variables))
    for j in (*positions.roles.values(), *positions.variables.values()):
        series = frame.iloc[:, j]
        if series.dtype == object:
            missing = series.isna().to_numpy()
            cells = [ABSENT if gap else x for x, gap in zip(series, missing, strict=True)]
            columns[j] = encode_values(cells, np.arange(len(cells)), header[j], decoder)
            continue
        codes, distinct = pandas.factorize(series)
        cells = distinct.tolist()
        # pandas holds integers with gaps as reals.
        if series.dtype == float and (codes < 0).any() and all(map(_is_exact_integer, cells)):
            cells = list(map(int, cells))
        columns[j] = encode_values([*cells, ABSENT], codes, header[j], decoder)
    return LogRows(header, positions, columns, np.arange(len(frame)), "row")


def _is_exact_integer(value: float) -> bool:
    return value.is_integer() and abs(value) < 2**53
