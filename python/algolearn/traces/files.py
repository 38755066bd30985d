"""`read_traces`: one call for every kind of file."""

from pathlib import Path

from algolearn.errors import FileError
from algolearn.storage import PathLike
from algolearn.traces.npy_pairs import PAIR_NAME, read_pairs
from algolearn.traces.traces import Traces


def read_traces(path: PathLike) -> Traces:
    """Read a file that `Traces.save` wrote, or NAME_pred.npy and NAME_response.npy pairs."""
    path = Path(path)
    if not path.exists():
        raise FileError(f"there is no file or folder {path}")
    if path.is_dir() or PAIR_NAME.fullmatch(path.name):
        return read_pairs(path)
    return Traces.load(path)
