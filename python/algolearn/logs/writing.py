"""Writes a log as JSON Lines, CSV or Parquet."""

import gzip
import json
from typing import Any

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.files.content import format_suffix
from algolearn.files.layout import ENDINGS, LOG_ROLES, check_names, column_name
from algolearn.files.object_columns import is_set, objects
from algolearn.files.parquet import parquet_content
from algolearn.files.printed import csv_cells
from algolearn.files.snapshots import UNSET
from algolearn.files.sources import format_of, unknown_format
from algolearn.files.values import EncodedColumn, as_json
from algolearn.limits import MAX_LOG_BYTES
from algolearn.logs.steps import MAIN, Steps
from algolearn.reporting.spreadsheets import csv_content
from algolearn.storage import PathLike, is_stream, write_atomically


def format_to_write(path: PathLike) -> str:
    """A pipe or a device gets JSON Lines."""
    if (name := format_of(path)) is None and not is_stream(path):
        raise unknown_format(path)
    if name == "logfmt":
        raise InputError(f"a log is written as .jsonl, .csv or .parquet, which {path} is not")
    return name or "jsonl"


def write_log(path: PathLike, log: Steps) -> None:
    name, columns = format_to_write(path), file_columns(log)
    content: bytes | str
    if name != "jsonl":
        check_names(columns)
    if name == "parquet":
        content = parquet_content(columns)
    elif name == "csv":
        content = _csv(columns, "\t" if format_suffix(path) == ".tsv" else ",")
    else:
        content = _json_lines(log, columns)
    if str(path).lower().endswith(".gz"):
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        content = gzip.compress(data, 6, mtime=0)
    write_atomically(path, content)


def file_columns(log: Steps) -> dict[str, EncodedColumn]:
    """The columns that say something, by the names that they have in a file."""

    def labels(names: tuple[str, ...], codes: Any) -> EncodedColumn:
        numbers = all(x.isdecimal() and len(x) < 19 and str(int(x)) == x for x in names)
        return EncodedColumn(objects([*(map(int, names) if numbers else names), UNSET]), codes)

    roles = {"run": labels(log.run_names, log.run)}
    if log.domains is not None:
        roles["domain"] = labels(log.domains, log.run)
    if log.state is not None:
        roles["state"] = labels(log.state_names, log.state)
    if log.successor is not None:
        roles["successor"] = labels(log.state_names, log.successor)
    if log.function_names != (MAIN,) or log.depth.any():
        roles["function"] = labels(log.function_names, log.function)
        roles["depth"] = EncodedColumn(objects(range(log.depth.max(initial=0) + 1)), log.depth)
    stopped = log.last & log.cut[log.run]
    endings = {
        "returned": log.returned,
        "raised": np.where(log.raised.astype(bool), log.raised, np.array(UNSET)),
        "cut": objects([UNSET, True])[stopped.astype(int)],
    }
    return (
        {LOG_ROLES[role]: column for role, column in roles.items()}
        | {
            column_name(name): EncodedColumn.by_identity(column)
            for name, column in log.variables.items()
        }
        | {
            LOG_ROLES[role]: EncodedColumn.by_identity(x)
            for role, x in endings.items()
            if is_set(x).any()
        }
    )


def _check_size(size: int) -> None:
    if size > MAX_LOG_BYTES:
        raise LimitError(f"as text, the log would pass the limit of {MAX_LOG_BYTES:,} bytes")


def _size(column: EncodedColumn) -> int:
    return int(np.array([len(str(x or "")) for x in column.values], int)[column.codes].sum())


def _csv(columns: dict[str, EncodedColumn], separator: str) -> str:
    labels = [LOG_ROLES[role] for role in ("run", "domain", "state", "successor", "function")]
    cells = [
        EncodedColumn(objects(None if x is UNSET else x for x in own.values), own.codes)
        if name in labels
        else EncodedColumn(objects(csv_cells(own.values)), own.codes)
        for name, own in columns.items()
    ]
    _check_size(sum(map(_size, cells)))
    return csv_content(list(columns), zip(*(x.cells() for x in cells), strict=True), separator)


def _json_lines(log: Steps, columns: dict[str, EncodedColumn]) -> str:
    """Each function's variables stand in their own order."""
    members, size = {}, 0
    for name, column in columns.items():
        key = f", {json.dumps(name)}: "
        texts = objects("" if x is UNSET else key + as_json(x) for x in column.values)
        members[name] = EncodedColumn(texts, column.codes)
        _check_size(size := size + _size(members[name]))
    names, variables = list(columns), set(map(column_name, log.variables))
    endings = ENDINGS.values()
    before = [name for name in names if name not in variables and name not in endings]
    after = [name for name in names if name in endings]
    lines = np.empty(len(log), object)
    for function, own in enumerate(log.order):
        steps = np.flatnonzero(log.function == function)
        cells = [members[name].cells(steps) for name in (*before, *map(column_name, own), *after)]
        lines[steps] = [f"{{{''.join(line)[2:]}}}\n" for line in zip(*cells, strict=True)]
    return "".join(lines)
