"""Logs as DataFrames and Parquet files."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.traces.log_layout import LogLayout
from algolearn.traces.log_rows import Rows
from algolearn.traces.log_values import ABSENT, Coded, Coder, Decoder, as_json, parsed, too_deep
from algolearn.traces.snapshots import UNSET
from algolearn.traces.steps import check_log

# The metadata of a Parquet column whose cells are JSON, because they differ in type.
_JSON = {b"algolearn": b"json"}


def frame_rows(frame: Any, layout: LogLayout) -> Rows:
    import pandas

    header = [str(name).strip() for name in frame.columns]
    places, columns, decoder = layout.locate(header, tabular=True), {}, Decoder()
    _check(len(frame), len(places.variables))
    for j in (*places.roles.values(), *places.variables.values()):
        series = frame.iloc[:, j]
        if series.dtype == object:
            missing = series.isna().to_numpy()
            cells = [ABSENT if gap else x for x, gap in zip(series, missing, strict=True)]
            columns[j] = _coded(cells, np.arange(len(cells)), header[j], decoder)
            continue
        codes, distinct = pandas.factorize(series)
        cells = distinct.tolist()
        # pandas holds integers with gaps as reals.
        if series.dtype == float and (codes < 0).any() and all(map(_is_exact_integer, cells)):
            cells = list(map(int, cells))
        columns[j] = _coded([*cells, ABSENT], codes, header[j], decoder)
    return Rows(header, places, columns, np.arange(len(frame)), "row")


def parquet_rows(data: bytes, layout: LogLayout, limit: int) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        schema, decoder, columns = file.schema_arrow, Decoder(), {}
        header = ["" if x.startswith("__index_level_") else x for x in schema.names]
        places = layout.locate(header, tabular=True)
        _check(file.metadata.num_rows, len(places.variables))
        groups = [file.metadata.row_group(j) for j in range(file.num_row_groups)]
        cells = sum(x.column(j).num_values for x in groups for j in range(x.num_columns))
        if max(cells, sum(group.total_byte_size for group in groups)) > limit:
            raise LimitError(f"unpacked, it holds more than the limit of {limit:,} bytes or cells")
        table = file.read(use_threads=False)
        for j in (*places.roles.values(), *places.variables.values()):
            columns[j] = _arrow_column(table.column(j).combine_chunks(), schema.field(j), decoder)
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from None
    return Rows(header, places, columns, np.arange(len(table)), "row")


def parquet_content(columns: Mapping[str, Coded]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    fields, arrays = [], []
    for name, column in columns.items():
        kinds = {type(value) for value in column.values if value is not UNSET}
        native = kinds in ({float}, {bool}, {str}) or (
            kinds == {int} and all(x is UNSET or abs(x) < 2**63 for x in column.values)
        )
        cells = [None if x is UNSET else x if native else as_json(x) for x in column.values]
        arrays.append(pyarrow.array(cells, None if native else pyarrow.large_string()))
        fields.append(pyarrow.field(name, arrays[-1].type, metadata=None if native else _JSON))
        arrays[-1] = arrays[-1].take(column.codes % len(cells))
    content = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table(arrays, schema=pyarrow.schema(fields)), content)
    return bytes(content.getvalue())


def _check(rows: int, variables: int) -> None:
    check_log(rows, variables)
    if not rows:
        raise InputError("the log has no step")


def _is_exact_integer(value: float) -> bool:
    return value.is_integer() and abs(value) < 2**53


def _arrow_column(array: Any, field: Any, decoder: Decoder) -> Coded:
    import pyarrow

    codes = np.arange(len(array))
    if not pyarrow.types.is_nested(array.type):
        encoded = array.dictionary_encode()
        array, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    cells = [ABSENT if x is None else x for x in [*array.to_pylist(), None]]
    if field.metadata != _JSON:
        return _coded(cells, codes, field.name, decoder)
    coder = Coder(decoder)
    try:
        return coder.coded(coder.codes([x if x is ABSENT else json.loads(x) for x in cells])[codes])
    except RecursionError:
        raise too_deep() from None


def _coded(cells: list[Any], codes: Any, name: str, decoder: Decoder) -> Coded:
    coder, place = Coder(decoder), f"column {name!r}"
    return coder.coded(coder.codes([x if x is ABSENT else parsed(x, place) for x in cells])[codes])
