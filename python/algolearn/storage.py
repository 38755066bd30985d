"""Stored files: written whole or not at all, and holding data only.

Traces and models are safetensors files. Their metadata has one entry, "algolearn", with JSON that
gives the kind of file and the version of its format.
"""

import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from algolearn.errors import FileError, InputError
from algolearn.limits import check_memory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]

VERSIONS = {"traces": 2, "model": 1}


@contextmanager
def file_errors(path: PathLike, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {path}: {error.strerror or error}") from error


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    target = Path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    with file_errors(path, "write"):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def save_png(figure: "Figure", path: PathLike) -> None:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=110, bbox_inches="tight")
    write_atomically(path, picture.getvalue())


def store(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    entry = json.dumps({"kind": kind, "version": VERSIONS[kind], **header})
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_atomically(path, save(tensors, {"algolearn": entry}))


@contextmanager
def stored(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Open a file. If the block cannot make sense of what it holds, the file is called damaged."""
    foreign = f"{path} is not an algolearn {kind} file, or it is cut short"
    with file_errors(path, "read"):
        # safetensors words the errors of the system poorly.
        Path(path).open("rb").close()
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
        yield header, arrays
    except (AttributeError, InputError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(f"{path} is damaged: {error}") from error


def narrow(array: NDArray[np.int64]) -> NDArray[Any]:
    """The same integers in the smallest signed type that holds them."""
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)) - 1)
    return array.astype(np.min_scalar_type(-largest - 1))
