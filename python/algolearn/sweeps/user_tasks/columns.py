"""The columns of a CSV file, a Parquet file or a DataFrame, each read as numbers or as names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrow import TypedColumn
from algolearn.files.cells import is_number
from algolearn.files.layout import UNNAMED, check_unnamed, find_column
from algolearn.files.sources import format_of, is_path, open_table
from algolearn.files.table import Column
from algolearn.limits import MAX_LOG_BYTES, check_table

# Such as 1,234 or $12 or 5%, but not a bracket such as 20-29.
_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d[\d.,'\s]*\W{0,3}")


def columns_of(source: Any, folder: Path, needed: Sequence[str]) -> list[Column]:
    """In a CSV file, the header is the first line that names a column of `needed` among others."""

    def check(header: Sequence[str], rows: int) -> None:
        check_table(rows, len(header))
        for name in needed:
            find_column(header, name, needed=True)

    if is_path(source):
        if format_of(source) not in ("csv", "parquet"):
            raise InputError(
                f"{source} is no table (.csv, .tsv, .txt, .parquet) and no file.py:name"
            )
        source = folder / source
    table = open_table(source, needed, check, MAX_LOG_BYTES)
    if table.cut:
        raise InputError(table.cut)
    check_unnamed(table)
    return [column for column in table.columns if not UNNAMED.fullmatch(column.name)]


def numbers_of(column: Column) -> NDArray[Any] | None:
    """The cells as numbers, or None if the column holds names."""
    if isinstance(column, TypedColumn) and column.is_category:
        return None
    try:
        return column.numbers()
    except InputError:
        # A column of numbers with a "?" among them has a fault, and is no column of names.
        texts, codes = column.filled()
        numeric = np.array([is_number(x) or bool(_LIKE_A_NUMBER.fullmatch(x)) for x in texts])
        if numeric[codes].mean() > 0.5:
            raise
        return None
