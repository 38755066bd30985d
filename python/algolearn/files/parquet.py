"""Parquet: one file, or a folder of them whose subfolders, such as `run=7`, give further columns.

In a file of our own, a column whose values are all of one simple type has that type, so that other
tools can compute with it. Any other holds JSON, in which a list that many steps share is stored
once. It is marked so, also in the `attrs` that pandas gives to the DataFrame.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.files.arrow import EXACT, JSON, TypedColumn, marks_of
from algolearn.files.content import natural_order
from algolearn.files.object_columns import numbered
from algolearn.files.snapshots import UNSET
from algolearn.files.table import Check, Column, Places, Table, groups_rows
from algolearn.files.text_columns import text_column
from algolearn.files.values import EncodedColumn, as_json

# The metadata of a column whose cells are JSON, and the key under which pandas keeps `attrs`.
_JSON_FIELD, _ATTRS = {b"algolearn": b"json"}, b"PANDAS_ATTRS"
_UNNAMED_LEVEL = re.compile(r"__index_level_\d+__")
# Arrow gives the files of each write a random name, and numbers them after it.
_RANDOM_NAME = re.compile(r"([0-9a-f]{32})?")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(folder: Path) -> list[Path]:
    """The files of a data set, from its folder and without those that writers keep beside them."""
    files = (x.relative_to(folder) for x in folder.rglob("*.parquet") if x.is_file())
    kept = (x for x in files if not any(re.match(r"[._][^=]*$", part) for part in x.parts))
    return sorted(kept, key=lambda file: natural_order(str(file)))


def parquet_table(files: Mapping[Path, bytes], check: Check, limit: int) -> Table:
    """The rows of these files, one below the other. Their paths start inside the data set."""
    import pyarrow

    try:
        parts = _read_parts(files, check, limit)
        joined = pyarrow.concat_tables(parts, promote_options="permissive").unify_dictionaries()
        metadata = parts[0].schema.metadata or {}
        pandas = json.loads(metadata.get(b"pandas", "{}"))
        attrs = json.loads(metadata.get(_ATTRS, "{}"))
    except (pyarrow.ArrowTypeError, pyarrow.ArrowNotImplementedError) as error:
        raise InputError(f"its columns have types that do not go together: {error}") from None
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from None
    if not len(joined):
        raise InputError("the table has no rows")
    places, sizes = Places.rows(len(joined)), list(map(len, parts))
    file = np.arange(len(parts)).repeat(sizes)
    attrs[JSON] = [*attrs.get(JSON, ()), *(x.name for x in joined.schema if _is_json(x))]
    described = pandas.get("columns", ())
    categories = [x["name"] for x in described if x["pandas_type"] == "categorical"]
    columns: list[Column] = [
        TypedColumn(
            x.strip(),
            places,
            cells.combine_chunks(),
            marks_of(x, attrs),
            bool(pandas),
            x in categories,
        )
        for x, cells in zip(joined.column_names, joined.columns, strict=True)
        if not _UNNAMED_LEVEL.fullmatch(x)
    ]
    keys = list(map(_keys, files))
    for name in dict.fromkeys(key for own in keys for key in own if key not in joined.column_names):
        columns.append(text_column(name, places, [own.get(name, "") for own in keys], file))
    # As pandas had them: the index, and then the other columns in their order.
    index = [x if isinstance(x, str) else x["name"] for x in pandas.get("index_columns", ())]
    order = numbered([*index, *(x["name"] for x in described)])[0]
    columns.sort(key=lambda x: order.index(x.name) if x.name in order else len(order))
    writes = numbered([(x.parent, _RANDOM_NAME.findall(x.name)[0]) for x in files])[1]
    grouped = any(_UNNAMED_LEVEL.fullmatch(str(level)) for level in index[:-1])
    if len(index) == 1 and _UNNAMED_LEVEL.fullmatch(str(index[0])):
        grouped = index[0] in joined.column_names and groups_rows(joined[index[0]])
    return Table(columns, places, part=writes[file] if writes.any() else None, grouped=grouped)


def _is_json(field: Any) -> bool:
    extension = getattr(field.type, "extension_name", "")
    return bool(field.metadata == _JSON_FIELD or extension == "arrow.json")


def _keys(path: Path) -> dict[str, str]:
    pairs = (map(unquote, part.split("=", 1)) for part in path.parent.parts if "=" in part)
    return {key: "" if value == _NO_KEY else value for key, value in pairs}


def _read_parts(files: Mapping[Path, bytes], check: Check, limit: int) -> list[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    opened = [ParquetFile(pyarrow.BufferReader(data)) for data in files.values()]
    groups = [x.metadata.row_group(j) for x in opened for j in range(x.num_row_groups)]
    names = [*opened[0].schema_arrow.names, *_ranges(opened[0].schema_arrow), *_keys(min(files))]
    check([name.strip() for name in dict.fromkeys(names)], sum(x.num_rows for x in groups))
    cells = sum(x.column(j).num_values for x in groups for j in range(x.num_columns))
    if max(cells, sum(group.total_byte_size for group in groups)) > limit:
        raise LimitError(f"unpacked, it holds more than the limit of {limit:,} bytes or cells")
    parts = []
    for file, data in zip(opened, files.values(), strict=True):
        schema = file.schema_arrow
        # Text is stored as a dictionary and codes, and need not be spelled out for each row.
        texts = [x.name for x in schema if x.type in (pyarrow.string(), pyarrow.large_string())]
        own = ParquetFile(pyarrow.BufferReader(data), read_dictionary=texts).read(use_threads=False)
        own = own.replace_schema_metadata(schema.metadata)
        for name, numbers in _ranges(schema).items():
            if len(numbers) != len(own):
                raise InputError(
                    f"the index {name!r} was lost when the table was split into files; "
                    "write it again after reset_index()"
                )
            own = own.append_column(name, pyarrow.array(numbers, pyarrow.int64()))
        parts.append(own)
    return parts


def _ranges(schema: Any) -> dict[str, range]:
    """pandas stores an index that counts in even steps by its ends alone."""
    levels = (schema.pandas_metadata or {}).get("index_columns", ())
    return {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in levels
        if isinstance(level, dict) and level["name"] not in (None, *schema.names)
    }


def parquet_content(columns: Mapping[str, EncodedColumn]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    fields, arrays = [], []
    attrs: dict[str, list[str]] = {EXACT: [], JSON: []}
    for name, column in columns.items():
        if is_json := (values := _typed(column.values.tolist())) is None:
            texts = [None if x is UNSET else as_json(x) for x in column.values]
            values = pyarrow.array(texts, pyarrow.large_string())
        # pandas turns integers with gaps into reals, and they must be turned back.
        if not pyarrow.types.is_integer(values.type):
            attrs[JSON if is_json else EXACT].append(name)
        fields.append(pyarrow.field(name, values.type, metadata=_JSON_FIELD if is_json else None))
        arrays.append(values.take(column.codes % len(values)))
    content, schema = (
        pyarrow.BufferOutputStream(),
        pyarrow.schema(fields, {_ATTRS: json.dumps(attrs)}),
    )
    pyarrow.parquet.write_table(pyarrow.table(arrays, schema=schema), content)
    return bytes(content.getvalue())


def _typed(values: Sequence[Any]) -> Any:
    """An Arrow array of the values, if they have one type that pandas keeps too."""
    import pyarrow

    given = [x for x in values if x is not UNSET]
    kinds = set(map(type, given))
    if kinds == {int}:
        kept = max(map(abs, given)) < (2**63 if len(given) == len(values) else 2**53)
    else:
        kept = kinds in ({float}, {bool}, {str}) and all(x == x for x in given)
    return pyarrow.array([None if x is UNSET else x for x in values]) if kept else None
