"""Writes files whole or not at all, and turns the system's errors into ones that name the file.

The content goes to a hidden file beside its target, and is then renamed, so a failure leaves the
old file as it was. A killed process leaves the hidden file, and the next write there removes it.
A pipe, a device or standard output cannot be replaced, and is written directly.
"""

import fcntl
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from algolearn.errors import FileError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]

_STANDARD_OUTPUT = 1
_DRAFT = ".algolearn-{}.part"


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
    draft = target.parent / _DRAFT.format(secrets.token_hex(8))
    with file_errors(path, "write"):
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        try:
            with draft.open("xb") as file:
                # A file system without locks lets nobody take the draft for abandoned either.
                with suppress(OSError):
                    lock(file.fileno())
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                yield
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def lock(descriptor: int, wait: bool = True) -> None:
    """Lock an open file or folder until it is closed. With no wait, BlockingIOError may come."""
    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _remove_abandoned_drafts(folder: Path) -> None:
    """A writer locks its draft before the first byte, and loses the lock when it dies."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError), draft.open("r+b") as file:
            if file.read(1):
                lock(file.fileno(), wait=False)
                draft.unlink()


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
