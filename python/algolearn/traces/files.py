"""`read_traces`: one call for every kind of file."""

from pathlib import Path
from typing import Any

from algolearn.errors import FileError, InputError
from algolearn.storage import PathLike
from algolearn.traces.csv_files import TEXT_SUFFIXES, read_csv
from algolearn.traces.frames import Layout
from algolearn.traces.npy_pairs import PAIR_NAME, read_pairs
from algolearn.traces.traces import Traces


def read_traces(path: PathLike, **columns: Any) -> Traces:
    """Read a file that `Traces.save` wrote, a CSV file, or NAME_pred.npy and NAME_response.npy.

    For CSV, `state`, `successor`, `run`, `domain` and `order` name the column with that role, and
    `features` lists the columns to keep as features.
    """
    path = Path(path)
    if not path.exists():
        raise FileError(f"there is no file or folder {path}")
    if path.suffix.lower() in TEXT_SUFFIXES:
        return Traces.of(read_csv(path, Layout.of(columns)))
    if any(columns.values()):
        raise InputError(f"only the columns of a CSV file can be named, and {path} is none")
    if path.is_dir() or PAIR_NAME.fullmatch(path.name):
        return read_pairs(path)
    return Traces.load(path)
