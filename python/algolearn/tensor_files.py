"""The files that store traces and models. They hold data only, so opening one runs no code.

Each is a safetensors file: named arrays, after a header. The header's metadata has one entry,
"algolearn", with JSON that gives the kind of file, the version of its format, and whatever else is
no array.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from algolearn import format_1
from algolearn.errors import FileError, InputError, LimitError
from algolearn.limits import check_memory
from algolearn.storage import PathLike, check_readable, file_errors, write_atomically

Arrays = dict[str, NDArray[Any]]
VERSIONS = {"traces": 2, "model": 2}
# safetensors reads no longer header. Besides its name, a tensor takes less than the second figure.
_HEADER_BYTES, _TENSOR_BYTES = 100_000_000, 256


def store(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a file that `stored` opens. What would pass the reader's limits is refused."""
    entry = json.dumps({"kind": kind, "version": VERSIONS[kind], **header})
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header_bytes = len(json.dumps([entry, *tensors])) + _TENSOR_BYTES * len(tensors)
    if header_bytes > _HEADER_BYTES:
        raise LimitError(
            f"cannot write {path}: its names and other text take {header_bytes:,} bytes; "
            f"the limit is {_HEADER_BYTES:,}"
        )
    check_memory(header_bytes + sum(tensor.nbytes for tensor in tensors.values()), str(path))
    write_atomically(path, save(tensors, {"algolearn": entry}))


@contextmanager
def stored(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Open a file. If the block cannot make sense of what it holds, the file is called damaged."""
    foreign = f"{path} is not an algolearn {kind} file, or it is cut short"
    check_readable(path)
    with file_errors(path, "read"):
        check_memory(Path(path).stat().st_size, str(path))
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()["algolearn"])
                if header["kind"] != kind:
                    raise FileError(f"{path} is a {header['kind']} file, not a {kind} file")
                if header["version"] > VERSIONS[kind]:
                    raise FileError(
                        f"{path} has format version {header['version']}, but this release reads "
                        f"up to {VERSIONS[kind]}; upgrade algolearn"
                    )
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise FileError(foreign) from error
    try:
        if header["version"] == 1:
            format_1.migrate(header, arrays)
        yield header, arrays
    except (AttributeError, InputError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(f"{path} is damaged: {error}") from error


def narrow(array: NDArray[np.int64]) -> NDArray[Any]:
    """The same integers in the smallest signed type that holds them."""
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)) - 1)
    return array.astype(np.min_scalar_type(-largest - 1))
