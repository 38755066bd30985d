"""Typed columns, as Parquet files and DataFrames have them, read as the same table's CSV would be.

pandas loses types. It holds integers with gaps as reals, and `read_csv` leaves lists as text. So in
a table that has been through pandas, reals that are all whole are integers, and text that is all
printed containers, or all in quotation marks, stands for what it prints. A table of our own says in
its `attrs` where that is not so.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import as_column
from algolearn.files.object_columns import objects
from algolearn.files.printed import is_container
from algolearn.files.snapshots import SCALARS, UNSET
from algolearn.files.table import Check, Column, Places, Table, groups_rows
from algolearn.files.text_columns import text_column
from algolearn.files.values import (
    ABSENT,
    EncodedColumn,
    ValueDecoder,
    encode_values,
    too_deep,
    widened,
)
from algolearn.rows import Indices

# The entries of `attrs`. Each lists columns: those whose types are as they were meant, those whose
# cells are JSON, and the features in which NaN is no missing value.
EXACT, JSON, HOLDS_NAN = "exact_columns", "json_columns", "nan_features"


@dataclass(frozen=True)
class TypedColumn(Column):
    # An Arrow array, or else a list of Python values in which ABSENT marks a gap.
    given: Any
    # The entries of `attrs` that list this column.
    marks: Collection[str]
    through_pandas: bool
    is_category: bool = False

    @property
    def is_own(self) -> bool:
        return EXACT in self.marks or JSON in self.marks

    @property
    def _lost_types(self) -> bool:
        return self.through_pandas and not self.is_own

    @cached_property
    def cells(self) -> Any:
        return self.given if isinstance(self.given, list) else _simplified(self.given)

    @cached_property
    def _plain(self) -> NDArray[Any] | None:
        """The cells as they are, if they are numbers and none is missing."""
        import pyarrow.types as types

        if isinstance(self.cells, list) or self.cells.null_count:
            return None
        kinds = (types.is_signed_integer, types.is_float64, types.is_boolean)
        if not any(is_kind(self.cells.type) for is_kind in kinds):
            return None
        return np.asarray(self.cells.to_numpy(zero_copy_only=False))

    def first(self) -> str:
        cell = self.cells[0] if isinstance(self.cells, list) else self.cells[0].as_py()
        # Only of NaN does it matter that it is a real.
        return "" if cell is None or cell is ABSENT else "0" if type(cell) is float else str(cell)

    def integers(self) -> NDArray[np.int64] | None:
        plain = self._plain
        return None if plain is None or plain.dtype.kind == "f" else plain.astype(np.int64)

    def numbers(self) -> NDArray[Any]:
        if (cells := self._plain) is None:
            if str in map(type, self.values.values):
                return text_column(self.name, self.places, *self.spelled()).numbers()
            own = objects(np.nan if x is UNSET else x for x in self.values.values)
            cells = own[self.values.codes]
        numbers = as_column(cells, repr(self.name), HOLDS_NAN in self.marks)
        if numbers.dtype.kind == "f" and self._lost_types and _are_whole(numbers):
            return numbers.astype(np.int64)
        return numbers

    def order(self) -> EncodedColumn:
        is_time = str(getattr(self.given, "type", "")).startswith(("timestamp", "duration"))
        cells = np.asarray(self.given) if is_time and not self.given.null_count else self._plain
        return self.values if cells is None else EncodedColumn(cells, np.arange(len(cells)))

    @cached_property
    def values(self) -> EncodedColumn:
        if isinstance(self.cells, list):
            column = encode_values(self.cells, np.arange(len(self.cells)), self.name)
        else:
            column = self._decoded(*_distinct(self.cells))
        # A decimal is to Arrow what a number in a CSV file is: 3.00 may well be an integer.
        is_decimal = "decimal" in str(getattr(self.given, "type", ""))
        return self._as_meant(column) if self._lost_types or is_decimal else column

    def _decoded(self, values: list[Any], codes: Indices) -> EncodedColumn:
        if JSON in self.marks:
            decoder = ValueDecoder()
            try:
                own = [UNSET if x is None else decoder(json.loads(x)) for x in values]
            except RecursionError:
                raise too_deep() from None
            except (json.JSONDecodeError, TypeError) as error:
                raise InputError(f"column {self.name!r} is marked as JSON: {error}") from None
            return EncodedColumn(objects(own), codes)
        if SCALARS.issuperset(map(type, values)):
            return EncodedColumn(objects(UNSET if x is None else x for x in values), codes)
        return encode_values((ABSENT if x is None else x for x in values), codes, self.name)

    def _as_meant(self, column: EncodedColumn) -> EncodedColumn:
        """What pandas was given, before it lost the type."""
        values, kinds = column.values, set(map(type, column.values)) - {type(UNSET)}
        if float in kinds:
            real = np.array([type(x) is float for x in values])
            if _are_whole(reals := values[real].astype(float)):
                values = values.copy()
                values[real] = reals.astype(np.int64)
        elif kinds == {str}:
            texts = ["" if x is UNSET else x for x in values]
            is_json = all(len(x) > 1 and x[0] == x[-1] == '"' for x in texts if x)
            if any(texts) and (is_json or any(map(is_container, texts))):
                with suppress(InputError):
                    read = text_column(self.name, self.places, texts, column.codes).values
                    if is_json or not {*SCALARS, type(UNSET)}.issuperset(map(type, read.values)):
                        return read
        return EncodedColumn(values, column.codes)


def _are_whole(reals: NDArray[np.float64]) -> bool:
    # The first few mostly settle it.
    return all(((x == np.floor(x)) & (np.abs(x) <= 2**53)).all() for x in (reals[:16], reals))


def _simplified(cells: Any) -> Any:
    """The cells of an Arrow array of any type, in a common type in place of a rare one."""
    import pyarrow
    import pyarrow.types as types

    kind = cells.type.value_type if types.is_dictionary(cells.type) else cells.type
    extension = getattr(kind, "extension_name", "")
    if types.is_temporal(kind) or extension.startswith("pandas."):
        # As `to_csv` prints them.
        series = (cells.dictionary_decode() if cells.type != kind else cells).to_pandas()
        return pyarrow.array(series.astype(str).where(series.notna()), pyarrow.large_string())
    if extension == "arrow.fixed_shape_tensor":
        return [ABSENT if x is None else np.reshape(x, kind.shape) for x in cells.storage.tolist()]
    if extension:
        return cells if extension == "arrow.uuid" else cells.storage
    if types.is_float16(kind) or types.is_float32(kind):
        missing = np.asarray(cells.is_null())
        return pyarrow.array(widened(cells.to_numpy(zero_copy_only=False)), mask=missing)
    if re.match(r"\w*(binary|string_view)", str(kind)):
        # Some writers do not mark text as such. Other bytes are refused as no plain data.
        with suppress(pyarrow.ArrowException):
            return cells.cast(pyarrow.large_string())
    return cells


def marks_of(name: str, attrs: Mapping[str, Any]) -> set[str]:
    return {mark for mark in (EXACT, JSON, HOLDS_NAN) if name in attrs.get(mark, ())}


def _distinct(cells: Any) -> tuple[list[Any], Indices]:
    """Python's values for an Arrow array, mostly each once, and each row's position among them."""
    import pyarrow.types as types

    if types.is_nested(cells.type) or not cells.type.num_buffers > 1 or hasattr(cells, "storage"):
        _, examples, codes = np.unique(_identities(cells), return_index=True, return_inverse=True)
        return _python(cells.take(examples)), codes
    encoded = cells if types.is_dictionary(cells.type) else cells.dictionary_encode()
    values = encoded.dictionary.to_pylist()
    codes = np.asarray(encoded.indices.cast("int64").fill_null(len(values)))
    return [*values, None], codes


def _identities(cells: Any) -> NDArray[Any]:
    """A number for each cell that only equal cells share. A list is told by its items' bytes."""
    import pyarrow
    import pyarrow.types as types

    if cells.type in (pyarrow.int64(), pyarrow.float64()) and not cells.null_count:
        return np.asarray(cells).view(np.int64)
    if types.is_list(cells.type) or types.is_large_list(cells.type):
        items = np.ascontiguousarray(_identities(cells.values), np.int64)
        buffers = map(pyarrow.py_buffer, (8 * np.asarray(cells.offsets, np.int64), items))
        keys = pyarrow.Array.from_buffers(pyarrow.large_binary(), len(cells), [None, *buffers])
        return np.where(cells.is_null(), -1, keys.dictionary_encode().indices)
    with suppress(pyarrow.ArrowNotImplementedError):
        return np.asarray(cells.dictionary_encode().indices.cast("int64").fill_null(-1))
    return np.arange(len(cells))


def _python(cells: Any) -> list[Any]:
    """As `to_pylist`, but a map is a dict, and a struct's null field is a key that it lacks."""
    import pyarrow.types as types

    def convert(value: Any, kind: Any) -> Any:
        if value is None:
            return None
        if types.is_map(kind):
            return {key: convert(item, kind.item_type) for key, item in value}
        if types.is_struct(kind):
            # A field that is always null must have been given so.
            given = (x for x in kind if value[x.name] is not None or types.is_null(x.type))
            return {field.name: convert(value[field.name], field.type) for field in given}
        if types.is_float16(kind) or types.is_float32(kind):
            return kind.to_pandas_dtype()(value)
        if not types.is_nested(kind) or str(kind.value_type) in ("int64", "double", "string"):
            return value
        return [convert(item, kind.value_type) for item in value]

    return [convert(value, cells.type) for value in cells.to_pylist()]


def frame_table(frame: Any, check: Check) -> Table:
    """A named level of the index is a column, as `to_csv` would write it."""
    names = [str(name).strip() for name in frame.columns]
    levels = [(j, str(x).strip()) for j, x in enumerate(frame.index.names) if x is not None]
    levels = [(j, name) for j, name in levels if name not in names]
    header: Sequence[str] = [*(name for _, name in levels), *names]
    check(header, len(frame))
    if not len(frame):
        raise InputError("the table has no rows")
    places = Places.rows(len(frame))
    series = [frame.index.get_level_values(j).to_series() for j, _ in levels]
    series += [frame.iloc[:, j] for j in range(len(names))]
    columns = [
        _series_column(name, places, own, frame.attrs)
        for name, own in zip(header, series, strict=True)
    ]
    *outer, inner = frame.index.names
    repeats = not outer and inner is None and not frame.index.is_unique
    grouped = None in outer or (repeats and groups_rows(frame.index.factorize()[0]))
    return Table(columns, places, grouped=grouped)


def _series_column(name: str, places: Places, series: Any, attrs: Mapping[str, Any]) -> Column:
    import pandas
    import pyarrow

    marks, is_category = marks_of(name, attrs), series.dtype == "category"
    # Arrow would make the values of an object column alike: a tuple a list, and 1 a real.
    if series.dtype != object or pandas.api.types.infer_dtype(series) == "string":
        with suppress(pyarrow.ArrowException, TypeError):
            cells = pyarrow.array(series, from_pandas=HOLDS_NAN not in marks and series.hasnans)
            cells = cells.combine_chunks() if isinstance(cells, pyarrow.ChunkedArray) else cells
            return TypedColumn(name, places, cells, marks, True, is_category)
    cells = [ABSENT if gap else x for x, gap in zip(series, series.isna(), strict=True)]
    return TypedColumn(name, places, cells, marks, True, is_category)
