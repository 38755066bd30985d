"""Logs as Parquet files.

A column whose values are all of one simple type has that type in the file, so other tools can
compute with it. Any other column holds JSON, and is marked so in its metadata.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.traces.log_layout import LogLayout
from algolearn.traces.log_rows import LogRows, check_rows
from algolearn.traces.log_values import (
    ABSENT,
    EncodedColumn,
    ValueDecoder,
    as_json,
    encode_values,
    too_deep,
)
from algolearn.traces.snapshots import SCALARS, UNSET
from algolearn.traces.steps import objects

# The metadata of a Parquet column whose cells are JSON, because they differ in type.
_JSON = {b"algolearn": b"json"}


def parquet_rows(data: bytes, layout: LogLayout, limit: int) -> LogRows:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        schema, decoder, columns = file.schema_arrow, ValueDecoder(), {}
        header = ["" if x.startswith("__index_level_") else x for x in schema.names]
        positions = layout.locate(header, tabular=True)
        check_rows(file.metadata.num_rows, len(positions.variables))
        groups = [file.metadata.row_group(j) for j in range(file.num_row_groups)]
        cells = sum(x.column(j).num_values for x in groups for j in range(x.num_columns))
        if max(cells, sum(group.total_byte_size for group in groups)) > limit:
            raise LimitError(f"unpacked, it holds more than the limit of {limit:,} bytes or cells")
        # Text is stored as a dictionary and codes, and need not be spelled out for each row.
        texts = [x.name for x in schema if x.type in (pyarrow.string(), pyarrow.large_string())]
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=texts)
        table = file.read(use_threads=False).unify_dictionaries()
        for j in (*positions.roles.values(), *positions.variables.values()):
            columns[j] = _column(table.column(j).combine_chunks(), schema.field(j), decoder)
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from None
    return LogRows(header, positions, columns, np.arange(len(table)), "row")


def parquet_content(columns: Mapping[str, EncodedColumn]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    fields, arrays = [], []
    for name, column in columns.items():
        kinds = {type(value) for value in column.values if value is not UNSET}
        native = kinds in ({float}, {bool}, {str}) or (
            kinds == {int} and all(x is UNSET or abs(x) < 2**63 for x in column.values)
        )
        cells = [None if x is UNSET else x if native else as_json(x) for x in column.values]
        values = pyarrow.array(cells, None if native else pyarrow.large_string())
        fields.append(pyarrow.field(name, values.type, metadata=None if native else _JSON))
        arrays.append(values.take(column.codes % len(cells)))
    content = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table(arrays, schema=pyarrow.schema(fields)), content)
    return bytes(content.getvalue())


def _column(array: Any, field: Any, decoder: ValueDecoder) -> EncodedColumn:
    import pyarrow

    if pyarrow.types.is_nested(array.type):
        values = [ABSENT if x is None else x for x in array.to_pylist()]
        return encode_values(values, np.arange(len(values)), field.name, decoder)
    encoded = array.dictionary_encode()
    values = encoded.dictionary.to_pylist()
    codes = np.asarray(encoded.indices.fill_null(len(values)), np.int64)
    if field.metadata == _JSON:
        try:
            values = [decoder(json.loads(text)) for text in values]
        except RecursionError:
            raise too_deep() from None
    elif not SCALARS.issuperset(map(type, values)) or None in values:
        values = [ABSENT if x is None else x for x in [*values, None]]
        return encode_values(values, codes, field.name, decoder)
    return EncodedColumn(objects([*values, UNSET]), codes)
