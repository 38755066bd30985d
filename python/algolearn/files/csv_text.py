"""Splits CSV text into columns.

Arrow splits a regular file, in which each line has a cell for each name. A file that people have
edited goes through Python's `csv`, which is slower but can say on which line it goes wrong.
"""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high
from typing import Any, TextIO

import numpy as np

from algolearn.errors import InputError
from algolearn.files.content import utf8
from algolearn.files.key_values import has_pairs
from algolearn.files.layout import heading
from algolearn.files.printed import NUMERAL
from algolearn.files.table import Check, Places, Table, on_all_cores
from algolearn.files.text_columns import TextColumn
from algolearn.reporting.spreadsheets import as_written
from algolearn.rows import Indices

_SEPARATORS = ",;\t|"
_TITLE_LINES = 100
_CHUNK_CELLS = 500_000
_PIECE_BYTES = 1 << 20
_COUNTED_BYTES = 1 << 18


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    # Its last line, from 1.
    line: int

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max((j + 1 for j, name in enumerate(self.names) if name), default=0)


def csv_table(data: bytes, named: Collection[str], check: Check) -> Table:
    """The rows below the first line that has one of the `named` columns among others."""
    text = utf8(data, "save it as CSV UTF-8")
    header = _find_header(text, set(map(heading, named)))
    with _long_cells():
        text, cut = _without_cut_line(text, header)
        count = _count_lines(text) - header.line
        check(header.names, count)
        if (cells := _regular_cells(text, header, count)) is not None:
            lines = np.arange(header.line + 1, header.line + 1 + count)
        else:
            cells, lines = _irregular_cells(text, header)
    repeats, blanks = _rows_like(cells, header.names, [""] * len(cells))
    dropped = np.union1d(repeats, blanks)
    if len(dropped) == len(lines):
        raise InputError(cut or "there is no row below the header")
    if len(dropped):
        kept = np.delete(np.arange(len(lines)), dropped)
        cells, lines = [column.take(kept) for column in cells], lines[kept]
    places = Places("line", lines)
    columns = [
        TextColumn(name, places, own, header.separator)
        for name, own in zip(header.names, cells, strict=True)
    ]
    below = (repeats - np.searchsorted(dropped, repeats)).tolist()
    return Table(columns, places, repeats=below, cut=cut)


def _find_header(text: bytes, named: set[str]) -> Header:
    """If no line has a known name, the first that is as wide as most, and has no number."""
    lines = []
    for line in _first_lines(text):
        if sum(map(bool, line.names)) > 1 and not named.isdisjoint(map(heading, line.names)):
            return line
        lines.append(line)
    if not lines:
        raise InputError("the file is empty")
    usual = {
        own: median_high([x.width for x in lines if x.separator == own] or [0])
        for own in _SEPARATORS
    }
    wide = (x for x in lines if x.width >= usual[x.separator] > 1 and all(x.names[1 : x.width]))
    first = max((x for x in lines if x.line == lines[0].line), key=lambda x: len(x.names))
    found = next(wide, first)
    if found.line == first.line or any(map(NUMERAL.fullmatch, found.names)):
        found = first
    start = found.separator.join(found.names)[:200]
    if any(map(NUMERAL.fullmatch, found.names)) or has_pairs(start.encode()):
        advice = "; read key=value lines with the format logfmt" * has_pairs(start.encode())
        raise InputError(f"the first line must name the columns, but it is {start!r}{advice}")
    return found


def _first_lines(text: bytes) -> Iterator[Header]:
    """The first lines that are not blank, split at each separator."""
    for number, line in enumerate(islice(_opened(text), _TITLE_LINES)):
        # A name in quotation marks may go on in the next line.
        is_open = line.count('"') % 2 == 1
        for separator in _SEPARATORS if line.strip() else ():
            lines = islice(_opened(text), number, _TITLE_LINES) if is_open else [line]
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_open)
            with suppress(csv.Error):
                names = [as_written(cell.strip()) for cell in next(reader)]
                # NumPy writes the header as a comment.
                names[0] = names[0].removeprefix("# ")
                yield Header(names, separator, number + reader.line_num)


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the limit that `csv` sets on a cell's length, which a list soon passes."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _without_cut_line(text: bytes, header: Header) -> tuple[bytes, str | None]:
    """The text less a last row that has no line break and stops short, and what was wrong."""
    start = text.rfind(b"\n") + 1
    start = max(start, text.rfind(b"\r", start) + 1)
    try:
        cells = next(_reader([text[start:].decode()], header))
    except csv.Error:
        problem = "the row ends inside quotation marks"
    else:
        if not any(map(str.strip, cells)) or len(cells) >= header.width:
            return text, None
        problem = f"the row ends after {len(cells)} cell(s)"
    # After an odd number of quotation marks, the line goes on with a cell of the one before.
    if text.count(b'"', 0, start) % 2 or not start:
        return text, None
    return text[:start], f"line {_count_lines(text)}: {problem}"


def _count_lines(text: bytes) -> int:
    # In pieces that fit the processor's cache, NumPy counts several times as fast as `bytes.count`.
    pieces = np.array_split(np.frombuffer(text, np.uint8), len(text) // _COUNTED_BYTES + 1)
    breaks = sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)
    return breaks if text.endswith(b"\n") else breaks + 1


def _rows_like(columns: Sequence[Any], *models: Sequence[str]) -> Iterator[Indices]:
    """For each model, the rows that have its cells."""
    import pyarrow.compute as compute

    first = compute.utf8_trim_whitespace(columns[0])
    for cells in models:
        rows = np.flatnonzero(compute.equal(first, cells[0]))
        for j in range(1, len(columns)):
            if len(rows):
                same = compute.equal(compute.utf8_trim_whitespace(columns[j].take(rows)), cells[j])
                rows = rows[np.array(same, bool)]
        yield rows


def _opened(text: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def _regular_cells(text: bytes, header: Header, count: int) -> list[Any] | None:
    """The columns, if each line is one row with a cell for each name, as programs write them."""
    import pyarrow
    import pyarrow.csv

    names = list(map(str, range(len(header.names))))
    parsing = pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False)
    types = dict.fromkeys(names, pyarrow.string())
    conversion = pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types)

    def split(span: tuple[int, int]) -> Any:
        start, end = span
        piece = memoryview(text)[start:end]
        if text.find(b'"', start, end) >= 0 and not _has_plain_quotes(piece):
            raise pyarrow.ArrowInvalid
        size = min(end - start + 1, 1 << 30)
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=size, column_names=names)
        return pyarrow.csv.read_csv(pyarrow.BufferReader(piece), reading, parsing, conversion)

    # Arrow reads in blocks, none of which may end inside a line.
    bounds = [len("".join(islice(_opened(text), header.line)).encode())]
    while bounds[-1] < len(text):
        bounds.append(text.find(b"\n", bounds[-1] + _PIECE_BYTES) + 1 or len(text))
    try:
        table = pyarrow.concat_tables(on_all_cores(split, pairwise(bounds), count))
    except pyarrow.ArrowInvalid:
        return None
    return table.columns if len(table) == count else None


def _has_plain_quotes(text: memoryview) -> bool:
    """Whether all are closed, and no cell opens one after a space, which Arrow would keep."""
    letters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    return len(quotes) % 2 == 0 and not (letters[quotes[::2] - 1] == ord(" ")).any()


def _irregular_cells(text: bytes, header: Header) -> tuple[list[Any], Indices]:
    """The columns and the line of each row, for rows as people edit them. Faults are named."""
    import pyarrow

    parts: list[list[Any]] = [[] for _ in header.names]
    numbers: list[int] = []
    rows = _rows(text, header)
    while chunk := list(islice(rows, _CHUNK_CELLS // len(parts))):
        lines, cells = zip(*chunk, strict=True)
        numbers += lines
        for own, column in zip(parts, zip(*cells, strict=True), strict=True):
            own.append(pyarrow.array(column, pyarrow.string()))
    columns = [pyarrow.chunked_array(own, pyarrow.string()) for own in parts]
    return columns, np.array(numbers, np.int64)


def _rows(text: bytes, header: Header) -> Iterator[tuple[int, list[str]]]:
    reader = _reader(islice(_opened(text), header.line, None), header)
    line, width = header.line, len(header.names)
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if len(cells) == width:
                yield line, cells
            elif any(map(str.strip, cells)):
                if any(header.names[len(cells) :]):
                    name = header.names[len(cells)]
                    raise InputError(
                        f"line {line}, column {name!r}: the row ends after {len(cells)} cell(s)"
                    )
                if any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"line {line}, column {width + 1}: the row has {len(cells)} cells, "
                        f"but the header has {width}"
                    )
                yield line, (cells + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(f"line {line + 1}: {error}; look for a stray quotation mark") from None


def _reader(lines: Iterable[str], header: Header) -> Any:
    return csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
