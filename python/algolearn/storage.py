"""Stored files: written whole or not at all, and holding data only.

Traces and models are safetensors files. Their metadata has one entry, "algolearn", with JSON that
gives the kind of file and the version of its format.
"""

import json
import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from algolearn.errors import FileError, InputError, LimitError
from algolearn.limits import check_memory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]

VERSIONS = {"traces": 2, "model": 2}
_STANDARD_OUTPUT = 1
# safetensors reads no longer header. Besides its name, a tensor takes less than the second figure.
_HEADER_BYTES, _TENSOR_BYTES = 100_000_000, 256


@contextmanager
def file_errors(path: PathLike, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {path}: {error.strerror or error}") from error


def is_standard_output(path: PathLike) -> bool:
    """Whether the path is `-`, or leads to standard output as /dev/stdout does."""
    return _descriptor(path) == _STANDARD_OUTPUT


def is_stream(path: PathLike) -> bool:
    """Whether the path is a pipe, a device or an open descriptor, which no file may replace."""
    if _descriptor(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def check_readable(path: PathLike) -> None:
    """Refuse all but a regular file, without opening it: a close drops the process's locks."""
    with file_errors(path, "read"):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError("it is not a regular file")
        if not os.access(path, os.R_OK):
            raise OSError("Permission denied")


def check_writable(path: PathLike) -> None:
    """Refuse a path that `write_atomically` must not or cannot write."""
    with file_errors(path, "write"):
        if _descriptor(path) is not None:
            return
        target = Path(path)
        with suppress(FileNotFoundError):
            # Unlike `exists`, this names a fault on the way, such as a file in a folder's place.
            target.stat()
        if target.is_dir():
            raise OSError("it is a folder")
        if target.exists() and _is_read_only(target):
            raise OSError("it is read-only")
        if is_stream(path):
            return
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if _is_read_only(folder):
            raise OSError(f"the folder {folder} is read-only")


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole.

    Text is UTF-8. A link is followed, a pipe or a device is written to, and `-` is standard output.
    """
    with pending_write(path, content):
        pass


@contextmanager
def pending_write(path: PathLike, content: bytes | str) -> Iterator[None]:
    """Put the content on the disk now, and in the file's place if the block succeeds."""
    check_writable(path)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if is_stream(path):
        _write_stream(path, data, binary=isinstance(content, bytes))
        yield
        return
    target = Path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    with file_errors(path, "write"):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _write_stream(path: PathLike, data: bytes, binary: bool) -> None:
    descriptor = _descriptor(path)
    with file_errors(path, "write"):
        try:
            # Opening a descriptor anew by its name would empty a file that the shell appends to.
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                if binary and stream.isatty():
                    raise OSError("the content is binary, and that is a terminal")
                stream.write(data)
        except BrokenPipeError:
            # A reader of standard output may leave once it has seen enough.
            if descriptor != _STANDARD_OUTPUT:
                raise


def _descriptor(path: PathLike) -> int | None:
    """The number of the open file that the path stands for, as /dev/stderr does for 2."""
    if os.fspath(path) == "-":
        return _STANDARD_OUTPUT
    link, seen = Path(path), set()
    while (folder := os.path.realpath(link.parent)) != os.path.realpath("/dev/fd"):
        if not os.path.islink(link):
            return None
        if link in seen:
            raise FileError(f"cannot follow {path}: its links form a loop")
        seen.add(link)
        link = folder / link.readlink()
    return int(link.name) if link.name.isdecimal() else None


def _is_read_only(path: Path) -> bool:
    # Root may write anything, but a file that nobody may write was protected on purpose.
    writers = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return not path.stat().st_mode & writers or not os.access(path, os.W_OK)


def save_png(figure: "Figure", path: PathLike) -> None:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=110, bbox_inches="tight")
    write_atomically(path, picture.getvalue())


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
        yield header, arrays
    except (AttributeError, InputError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(f"{path} is damaged: {error}") from error


def narrow(array: NDArray[np.int64]) -> NDArray[Any]:
    """The same integers in the smallest signed type that holds them."""
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)) - 1)
    return array.astype(np.min_scalar_type(-largest - 1))
