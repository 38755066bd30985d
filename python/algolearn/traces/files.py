"""`read_traces` and `read_log`: one call each for every kind of file.

Both choose a reader by the file's suffix or, for a pipe, by its first bytes. A reader reports a
problem by its line and column, and the file's name is added here.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from algolearn.errors import FileError, InputError, LimitError
from algolearn.limits import MAX_BYTES, MAX_LOG_BYTES, check_memory
from algolearn.storage import PathLike, is_stream
from algolearn.traces.columns import is_dataframe
from algolearn.traces.content import input_name, is_standard_input, read_content
from algolearn.traces.csv_files import parse_traces
from algolearn.traces.layout import Layout
from algolearn.traces.log import Log
from algolearn.traces.log_assembly import steps_from
from algolearn.traces.log_csv import csv_rows
from algolearn.traces.log_dataframes import frame_rows
from algolearn.traces.log_formats import log_format, unknown_format
from algolearn.traces.log_json import dict_rows, json_rows
from algolearn.traces.log_layout import LogLayout
from algolearn.traces.log_parquet import parquet_rows
from algolearn.traces.npy_pairs import PAIR_NAME, read_pairs
from algolearn.traces.text_tables import csv_text
from algolearn.traces.traces import Traces

# What a log's CSV has near its top, and no table of traces: frames, or a list in a cell.
# Sampled traces have a feature `call_depth` too, but name no function.
_LOG_SIGN = re.compile(
    rb'\bfunction\b.*\bcall_depth\b|\bcall_depth\b.*\bfunction\b|[,;\t|] *"?\[([-\d\[\]]|"")'
)
_TOP_BYTES = 1 << 16


def read_traces(
    path: PathLike, like: Traces | None = None, *, ignore: str | Sequence[str] = (), **columns: Any
) -> Traces:
    """Read a file that `Traces.save` wrote, a CSV file, NumPy pairs, or the decisions of a log.

    For CSV, `state`, `successor`, `run`, `domain` and `order` name the column with that role, and
    `features` lists the columns to keep as features, or `ignore` those to leave out. A log takes
    the roles of `read_log`, and `like` as `Log.traces` does.
    """
    if not is_standard_input(path) and not os.path.exists(path):
        raise FileError(f"there is no file or folder {path}")
    if (log_format(path) and not os.path.isdir(path)) or is_standard_input(path):
        # A table of traces takes up to four times the size of its text.
        check_memory(4 * os.path.getsize(path) if os.path.isfile(path) else 0, str(path))
        data = read_content(path, MAX_BYTES // 4 if log_format(path) == "csv" else MAX_LOG_BYTES)
        # `Traces.save` writes our own format under any name but that of a plain CSV file.
        if data.startswith(b'{"__metadata__"', 8) and os.path.isfile(path):
            return Traces.load(path)
        name = log_format(path) or _format_by_content(data)
        if name == "csv":
            layout = Layout.of(columns, ignore)
            try:
                with _faults_of(path):
                    return Traces.of(parse_traces(csv_text(data), layout))
            except FileError:
                if not _LOG_SIGN.search(data, 0, _TOP_BYTES):
                    raise
        return _parse_log(path, data, name, LogLayout.of(columns, ignore)).traces(like)
    if ignore or any(columns.values()):
        raise InputError(f"only the columns of a CSV file can be named, and {path} is none")
    path = Path(path)
    if path.is_dir() or PAIR_NAME.fullmatch(path.name):
        return read_pairs(path)
    return Traces.load(path)


def read_log(
    source: Any, *, format: str | None = None, ignore: str | Sequence[str] = (), **columns: Any
) -> Log:
    """Read a log from a file, from standard input ("-"), a DataFrame or a list of dicts.

    `format` is "jsonl", "csv" or "parquet", by default as the file's name says. `ignore` lists the
    columns to leave out. `run`, `state`, `successor`, `function`, `depth`, `returned`, `raised`,
    `cut`, `domain` and `order` name the column with that role, and `features` lists the only
    variables to keep.
    """
    layout = LogLayout.of(columns, ignore)
    if is_dataframe(source):
        return Log.of(steps_from(frame_rows(source, layout)))
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
            raise InputError(
                f"a log is read from a path, a DataFrame or a list of dicts, "
                f"not from {type(source).__name__}"
            )
        return Log.of(steps_from(dict_rows(source, layout)))
    name = log_format(source, format)
    if not is_standard_input(source) and not os.path.exists(source):
        raise FileError(f"there is no file {source}")
    if name is None and Path(source).suffix == ".traces":
        return Log.from_traces(read_traces(source, **columns)).without(*layout.ignore)
    if name is None and not is_stream(source):
        raise FileError(f"{unknown_format(source)}. Rename the file, or name its format")
    data = read_content(source, MAX_LOG_BYTES)
    return _parse_log(source, data, name or _format_by_content(data), layout)


def _format_by_content(data: bytes) -> str:
    """For a pipe, which has no suffix."""
    if data.startswith(b"PAR1"):
        return "parquet"
    return "jsonl" if re.match(rb"(\xef\xbb\xbf)?\s*[{\[]", data) else "csv"


def _parse_log(path: PathLike, data: bytes, name: str, layout: LogLayout) -> Log:
    with _faults_of(path):
        if name == "parquet":
            rows = parquet_rows(data, layout, MAX_LOG_BYTES)
        elif name == "csv":
            rows = csv_rows(data, layout)
        else:
            rows = json_rows(data, layout)
        return Log.of(steps_from(rows))


@contextmanager
def _faults_of(path: PathLike) -> Iterator[None]:
    name = input_name(path)
    try:
        yield
    except InputError as error:
        raise FileError(f"{name}: {error}") from None
    except LimitError as error:
        raise LimitError(f"{name}: {error}") from None
