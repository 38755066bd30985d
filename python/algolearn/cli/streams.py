"""Results on standard output, and progress bars on standard error.

A failure to print never stops a command. A reader that leaves early, as `head` does, or a full disk
must not cost the files that the command has yet to write.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from algolearn.reporting.document import Block, write_blocks
from algolearn.reporting.progress import Bar, open_bar
from algolearn.storage import file_errors


class _Outlet(io.RawIOBase):
    """Passes bytes on to a stream until that fails. It then keeps the error and drops the rest."""

    def __init__(self, stream: TextIO | None) -> None:
        # Python has None for a stream that was closed when the process started.
        self._stream = stream
        self.error: OSError | None = None

    def text(self) -> TextIO:
        """Characters that the locale lacks are spelled out as escapes."""
        encoding = self._stream.encoding if self._stream else "utf-8"
        buffer = io.BufferedWriter(self)
        return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)

    def write(self, data: Any) -> int:
        if self._stream:
            try:
                self._stream.buffer.write(data)
                self._stream.flush()
            except OSError as error:
                self.error = error
                # Python flushes the stream once more as it exits.
                with open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(data)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno() if self._stream else super().fileno()


@contextmanager
def guarded_stderr() -> Iterator[None]:
    with _Outlet(sys.stderr).text() as text, redirect_stderr(text):
        yield


@contextmanager
def guarded_stdout() -> Iterator[None]:
    """If output was lost, and not because its reader left, a command that ended well fails."""
    outlet = _Outlet(sys.stdout)
    try:
        with outlet.text() as text, redirect_stdout(text):
            yield
    except SystemExit as stopped:
        if stopped.code or outlet.error is None or isinstance(outlet.error, BrokenPipeError):
            raise
        with file_errors("standard output", "write to"):
            raise outlet.error from None


def print_to_stderr() -> None:
    """Leave standard output to a file's content, until `guarded_stdout` ends."""
    sys.stdout = sys.stderr


def progress_bar(label: str) -> AbstractContextManager[Bar]:
    """Gives a function `(done, total)`. The bar shows only on a terminal, and vanishes after."""
    layout = "{l_bar}{bar}| {elapsed}"
    return open_bar(label, total=1, leave=False, disable=not sys.stderr.isatty(), bar_format=layout)


def print_blocks(*blocks: Block) -> None:
    """Print each below an empty line."""
    write_blocks(blocks, sys.stdout, first=False)
