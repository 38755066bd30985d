"""The bytes of a table's file: gzipped or not, and from a pipe too."""

import codecs
import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from algolearn.errors import InputError, LimitError
from algolearn.storage import PathLike, file_errors

_GZIP = b"\x1f\x8b"
_PIECE = 1 << 20


def is_standard_input(path: PathLike) -> bool:
    return os.fspath(path) == "-"


def input_name(path: PathLike) -> str:
    """What a message calls the file."""
    return "standard input" if is_standard_input(path) else os.fspath(path)


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: ".csv" of "Log.CSV.gz"."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def natural_order(name: str) -> list[str]:
    """A key by which part 9 comes before part 10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def read_content(path: PathLike, limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes, and whether they are all. A cut gzip file gives its whole lines."""
    name, whole = input_name(path), True
    too_large = LimitError(f"{name} holds more than the limit of {limit:,} bytes")
    with file_errors(name, "read"):
        if is_standard_input(path):
            data = b"".join(_pieces(sys.stdin.buffer, limit))
        elif os.stat(path).st_size > limit:
            raise too_large
        else:
            with open(path, "rb") as file:
                data = file.read() if os.path.isfile(path) else b"".join(_pieces(file, limit))
        if data.startswith(_GZIP) and len(data) <= limit:
            packed, unpacked = gzip.GzipFile(fileobj=BytesIO(data)), BytesIO()
            try:
                unpacked.writelines(_pieces(packed, limit))
                data = unpacked.getvalue()
            except EOFError:
                data, whole = b"".join(unpacked.getvalue().rpartition(b"\n")[:2]), False
            except zlib.error as error:
                raise OSError(f"its compressed data is damaged ({error})") from None
    if len(data) > limit:
        raise too_large
    return data, whole


def _pieces(source: Any, limit: int) -> Iterator[bytes]:
    """The content until it passes the limit."""
    while limit >= 0 and (piece := source.read1(_PIECE)):
        limit -= len(piece)
        yield piece


def utf8(data: bytes, advice: str) -> bytes:
    """The text without a byte-order mark, and without a last character that was cut in two."""
    data = data.removeprefix(codecs.BOM_UTF8)
    with suppress(UnicodeDecodeError):
        if b"\0" not in data[:64]:
            return data if data.isascii() else data[: codecs.utf_8_decode(data)[1]]
    raise InputError(f"it is not UTF-8 text; {advice}")
