"""The columns of a CSV file, a Parquet file or a DataFrame, each read as numbers or as names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import FileError, InputError
from algolearn.limits import MAX_LOG_BYTES, check_table
from algolearn.traces.cells import parse_number
from algolearn.traces.content import format_suffix, read_content
from algolearn.traces.csv_files import number_column
from algolearn.traces.layout import UNNAMED, heading
from algolearn.traces.text_tables import (
    TEXT_SUFFIXES,
    TextColumn,
    check_unnamed,
    csv_text,
    possible_headers,
    read_table,
)

# Such as 1,234 or $12 or 5%, but not a bracket such as 20-29.
_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d[\d.,'\s]*\W{0,3}")


class TableColumn(Protocol):
    @property
    def name(self) -> str: ...

    def texts(self) -> tuple[list[str], NDArray[np.int64]]:
        """The distinct cells, and each row's position among them. No cell may be empty."""

    def numbers(self) -> NDArray[Any] | None:
        """The cells as numbers, or None if the column holds names."""


def columns_of(table: Any, folder: Path, needed: Sequence[str]) -> list[TableColumn]:
    """In a CSV file, the header is the first line that names a column of `needed` among others."""
    if not isinstance(table, str | Path):
        return _frame_columns(table)
    path = folder / table
    if (suffix := format_suffix(path)) not in (*TEXT_SUFFIXES, ".parquet"):
        raise InputError(f"{table} is no table (.csv, .tsv, .txt, .parquet) and no file.py:name")
    content = read_content(path, MAX_LOG_BYTES)
    if suffix == ".parquet":
        return _frame_columns(_parquet(content, path))
    return _csv_columns(csv_text(content), needed)


def _parquet(content: bytes, path: Path) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        check_table(file.metadata.num_rows, file.metadata.num_columns)
        return file.read(use_threads=False).to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise FileError(f"{path} is not a whole Parquet file: {error}") from None


def _csv_columns(text: bytes, needed: Sequence[str]) -> list[TableColumn]:
    wanted = set(map(heading, needed))
    for header in possible_headers(text):
        if len(header.names) > 1 and wanted & set(map(heading, header.names)):
            break
    else:
        first = text.lstrip()[:200].splitlines()[0].decode(errors="replace").strip()
        raise InputError(
            f"no header names the columns {' and '.join(map(repr, needed))}; name yours in "
            f"columns. The file starts with {first!r}"
        )
    table = read_table(text, header, lambda rows: check_table(rows, len(header.names)))
    unnamed = [j for j, name in enumerate(header.names) if UNNAMED.fullmatch(name)]
    check_unnamed(table, unnamed)
    kept = [column for j, column in enumerate(table.columns) if j not in unnamed]
    return [_Written(column, header.separator) for column in kept]


def _frame_columns(frame: Any) -> list[TableColumn]:
    check_table(*frame.shape)
    if not len(frame):
        raise InputError("the table has no rows")
    columns: list[TableColumn] = [
        _Typed(str(name).strip(), frame.iloc[:, j]) for j, name in enumerate(frame.columns)
    ]
    return columns[1:] if columns and UNNAMED.fullmatch(columns[0].name) else columns


def _mostly_numbers(texts: list[str], codes: NDArray[np.int64]) -> bool:
    """A column of numbers with a "?" among them has a fault, and is no column of names."""
    is_number = np.zeros(len(texts), bool)
    for code, text in enumerate(texts):
        with suppress(ValueError):
            is_number[code] = bool(_LIKE_A_NUMBER.fullmatch(text))
            parse_number(text, ",")
            is_number[code] = True
    return bool(is_number[codes].mean() > 0.5)


class _Written(NamedTuple):
    """A column of a CSV file."""

    column: TextColumn
    separator: str

    @property
    def name(self) -> str:
        return self.column.name

    def texts(self) -> tuple[list[str], NDArray[np.int64]]:
        texts = self.column.texts.to_pylist()
        if empty := [code for code, text in enumerate(texts) if not text]:
            raise self.column.fault(empty, "the cell is empty; fill it in, or drop the row")
        return texts, self.column.codes

    def numbers(self) -> NDArray[Any] | None:
        try:
            return number_column(self.column, self.separator)
        except InputError:
            if _mostly_numbers(*self.texts()):
                raise
            return None


class _Typed(NamedTuple):
    """A column of a DataFrame."""

    name: str
    series: Any

    def texts(self) -> tuple[list[str], NDArray[np.int64]]:
        cells = self.series.astype(str).str.strip()
        self._refuse(self.series.isna() | (cells == ""))
        codes, distinct = cells.factorize()
        return list(distinct), np.asarray(codes, np.int64)

    def numbers(self) -> NDArray[Any] | None:
        self._refuse(self.series.isna())
        if self.series.dtype.name == "category":
            return None
        if self.series.dtype.kind in "biuf":
            return np.asarray(self.series, np.float64)
        texts, codes = self.texts()
        if not _mostly_numbers(texts, codes):
            return None
        try:
            return np.array([parse_number(text, ",") for text in texts], np.float64)[codes]
        except ValueError as error:
            raise InputError(f"column {self.name!r}: {error}") from None

    def _refuse(self, missing: Any) -> None:
        if len(rows := np.flatnonzero(missing)):
            raise InputError(
                f"row {rows[0]}, column {self.name!r}: there is no value; "
                "fill it in, or drop the row"
            )
