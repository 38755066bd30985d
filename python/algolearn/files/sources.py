"""`open_table`: one call for every source of a table.

A file's format is the one that its suffix names or, for a pipe and for plain text, its first lines
show. A reader reports a problem by its line and column, and `faults_of` adds the file's name.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from algolearn.errors import FileError, InputError, LimitError
from algolearn.files.arrays import is_dataframe
from algolearn.files.arrow import frame_table
from algolearn.files.content import format_suffix, input_name, read_content
from algolearn.files.csv_text import csv_table
from algolearn.files.json_lines import dict_table, json_table
from algolearn.files.key_values import has_pairs, key_value_table
from algolearn.files.nesting import is_reached_into, unnested
from algolearn.files.parquet import parquet_files, parquet_table
from algolearn.files.table import Check, Table
from algolearn.storage import PathLike, is_stream

FORMATS = {
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "csv": (".csv", ".tsv", ".txt"),
    "parquet": (".parquet",),
    "logfmt": (".log", ".logfmt"),
}
# These say only that a file is text.
_PLAIN_TEXT = (".log", ".txt")


def format_of(path: PathLike, given: str | None = None) -> str | None:
    """The format that is given, or else the one that the path's suffix names."""
    if given is not None:
        if given.lower() not in FORMATS:
            raise InputError(f"unknown format {given!r}; the formats are {', '.join(FORMATS)}")
        return given.lower()
    return next((name for name, own in FORMATS.items() if format_suffix(path) in own), None)


def unknown_format(path: PathLike) -> InputError:
    known = ", ".join(f"{name} ({' '.join(own)})" for name, own in FORMATS.items())
    return InputError(
        f"the name {path} does not show a format of logs. These are known, each also with .gz: "
        f"{known}"
    )


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def open_table(
    source: Any,
    named: Collection[str],
    check: Check,
    limit: int,
    format: str | None = None,
    ignore: Collection[str] = (),
) -> Table:
    """The table of a file, a folder of Parquet files, "-", a DataFrame or a list of dicts.

    The header of a CSV file is found by the columns that are `named`, and an object is taken apart
    if one of its members is. A file may hold `limit` bytes. Under the keys in `ignore`, dicts may
    hold anything.
    """
    dotted = [name for name in (*named, *ignore) if "." in name]

    def check_flat(header: Sequence[str], rows: int) -> None:
        if not any(is_reached_into(name, dotted, header) for name in header):
            check(header, rows)

    unread = [name for name in ignore if not is_reached_into(name, dotted, ())]
    return unnested(_nested_table(source, named, check_flat, limit, format, unread), dotted)


def _nested_table(
    source: Any,
    named: Collection[str],
    check: Check,
    limit: int,
    format: str | None,
    ignore: Collection[str],
) -> Table:
    if is_dataframe(source):
        return frame_table(source, check)
    if not is_path(source):
        if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
            raise InputError(
                "a table is read from a path, a DataFrame or a list of dicts, "
                f"not from {type(source).__name__}"
            )
        return dict_table(source, ignore)
    name = format_of(source, format)
    if os.path.isdir(source):
        return parquet_table(_folder_content(Path(source), limit), check, limit)
    if name is None and not is_stream(source):
        raise FileError(f"{unknown_format(source)}. Rename the file, or name its format")
    data, whole = read_content(source, limit)
    if name is None or (format is None and format_suffix(source) in _PLAIN_TEXT):
        name = _format_shown(data)
    if name == "parquet":
        table = parquet_table({Path(): data}, check, limit)
    elif name == "jsonl":
        table = json_table(data, ignore)
    elif name == "logfmt":
        table = key_value_table(data, check)
    else:
        table = csv_table(data, named, check)
    return table if whole else replace(table, cut="its compressed data is cut short")


def _format_shown(data: bytes) -> str:
    if data.startswith(b"PAR1"):
        return "parquet"
    if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?{", data):
        return "jsonl"
    return "logfmt" if has_pairs(data) else "csv"


def _folder_content(folder: Path, limit: int) -> dict[Path, bytes]:
    if not (files := parquet_files(folder)):
        raise InputError("this folder holds no .parquet file")
    if sum((folder / file).stat().st_size for file in files) > limit:
        raise LimitError(f"its files hold more than the limit of {limit:,} bytes")
    return {file: read_content(folder / file, limit)[0] for file in files}


@contextmanager
def faults_of(source: Any) -> Iterator[None]:
    """If the source is a file, a fault in its content becomes a `FileError` that names it."""
    try:
        yield
    except (InputError, LimitError) as error:
        if not is_path(source) or str(error).startswith(input_name(source)):
            raise
        kind = FileError if isinstance(error, InputError) else LimitError
        raise kind(f"{input_name(source)}: {error}") from None
