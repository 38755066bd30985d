"""`read_traces` and `read_log`: one call each for every kind of file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from algolearn.errors import FileError, InputError
from algolearn.files.content import is_standard_input
from algolearn.files.layout import LOG_ROLES, Layout
from algolearn.files.object_columns import check_log
from algolearn.files.parquet import parquet_files
from algolearn.files.sources import faults_of, format_of, is_path, open_table
from algolearn.limits import MAX_BYTES, MAX_LOG_BYTES, check_memory
from algolearn.logs.assembly import steps_from
from algolearn.logs.log import Log
from algolearn.logs.rows import LogRows
from algolearn.traces.named_columns import from_table, traces_table
from algolearn.traces.npy_pairs import PAIR_NAME, read_pairs
from algolearn.traces.stored_files import is_stored
from algolearn.traces.traces import Traces


def read_traces(
    path: Any, like: Traces | None = None, *, ignore: str | Sequence[str] = (), **columns: Any
) -> Traces:
    """Read a file that `Traces.save` wrote, a table, NumPy pairs, or the decisions of a log.

    In a table, `state`, `successor`, `run`, `domain` and `order` name the column with that role,
    `features` lists the columns to keep as features, and `ignore` those to leave out. A log takes
    the roles of `read_log`, and `like` as `Log.traces` does.
    """
    found = read_traces_or_log(path, Layout.of(columns, ignore))
    return found.traces(like) if isinstance(found, Log) else found


def read_traces_or_log(source: Any, layout: Layout) -> Traces | Log:
    """What the source holds. A table is a log if it has something that traces cannot have."""
    limit = MAX_LOG_BYTES
    if is_path(source) and not is_standard_input(source):
        if not (path := Path(source)).exists():
            raise FileError(f"there is no file or folder {source}")
        if not _is_table(path):
            if layout.roles or layout.features or layout.ignore:
                raise InputError(f"only the columns of a table can be named, and {path} is none")
            is_pairs = path.is_dir() or PAIR_NAME.fullmatch(path.name)
            return read_pairs(path) if is_pairs else Traces.load(path)
        if format_of(path) == "csv":
            # A table of traces takes up to four times the size of its text.
            check_memory(4 * path.stat().st_size, str(path))
            limit = MAX_BYTES // 4
    with faults_of(source):
        table = traces_table(source, layout, limit)
        if layout.shows_log(table):
            return Log.of(steps_from(LogRows.of(table, layout)))
        return Traces.of(from_table(table, layout))


def _is_table(path: Path) -> bool:
    if path.is_dir():
        return not any(map(PAIR_NAME.fullmatch, os.listdir(path))) and bool(parquet_files(path))
    # `Traces.save` writes our own format under any name but that of a plain CSV file.
    return format_of(path) is not None and not is_stored(path)


def read_log(
    source: Any, *, format: str | None = None, ignore: str | Sequence[str] = (), **columns: Any
) -> Log:
    """Read a log from a file, from standard input ("-"), a DataFrame or a list of dicts.

    `format` is "jsonl", "csv", "parquet" or "logfmt", by default as the file's name says. `ignore`
    lists the columns to leave out. `run`, `state`, `successor`, `function`, `depth`, `returned`,
    `raised`, `cut`, `domain` and `order` name the column with that role, and `features` lists the
    only variables to keep. A dotted name, such as "ctx.session", means a member of an object.
    """
    layout = Layout.of(columns, ignore)
    if is_path(source):
        name = format_of(source, format)
        if not is_standard_input(source) and not os.path.exists(source):
            raise FileError(f"there is no file {source}")
        if name is None and Path(source).suffix == ".traces":
            return Log.from_traces(read_traces(source, **columns)).without(*layout.ignore)

    def check(header: Sequence[str], rows: int) -> None:
        check_log(rows, len(layout.locate(header, LOG_ROLES).variables))

    named = [*LOG_ROLES.values(), *layout.roles.values(), *(layout.features or ())]
    with faults_of(source):
        table = open_table(source, named, check, MAX_LOG_BYTES, format, layout.ignore)
        return Log.of(steps_from(LogRows.of(table, layout)))
