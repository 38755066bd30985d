"""Splits CSV text into columns. Each distinct text of a column is later parsed just once.

Arrow splits a regular file, in which each line has a cell for each name. A file that people have
edited goes through Python's `csv`, which is slower but can say on which line it goes wrong.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TextIO

import numpy as np

from algolearn.errors import InputError
from algolearn.reporting.spreadsheets import as_written
from algolearn.rows import Indices
from algolearn.traces.content import utf8

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 100
_CHUNK_CELLS = 500_000
_BLOCK_BYTES = 1 << 20
_COUNTED_BYTES = 1 << 16


@dataclass(frozen=True)
class TextColumn:
    """`cells` is an Arrow array with the text of each row."""

    name: str
    cells: Any
    lines: Indices

    @cached_property
    def _encoded(self) -> Any:
        return self.cells.dictionary_encode().combine_chunks()

    @cached_property
    def texts(self) -> Any:
        """The distinct cells in order of first appearance, without the spaces around them."""
        return _trimmed(self._encoded.dictionary)

    @cached_property
    def codes(self) -> Indices:
        """Each row's position in `texts`."""
        return np.asarray(self._encoded.indices, np.int64)

    def line(self, codes: Any) -> int:
        """The first line that has one of these texts."""
        return int(self.lines[np.isin(self.codes, codes).argmax()])

    def fault(self, codes: Any, problem: object) -> InputError:
        return fault_at(self.line(codes), self.name, problem)


@dataclass(frozen=True)
class TextTable:
    columns: list[TextColumn]
    # Each row's line in the file, from 1.
    lines: Indices
    # The rows that stand below a repeated header.
    repeats: list[int]


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def fault_at(line: int, column: str, problem: object) -> InputError:
    return InputError(f"line {line}, column {column!r}: {problem}")


def csv_text(data: bytes) -> bytes:
    return utf8(data, "save it as CSV UTF-8")


def possible_headers(text: bytes) -> Iterator[Header]:
    """The first lines that are not blank, split at each separator."""
    found = False
    for number, line in enumerate(islice(_opened(text), _TITLE_LINES), 1):
        if not line.strip():
            continue
        found = True
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                yield Header([as_written(cell.strip()) for cell in cells], separator, number)
    if not found:
        raise InputError("the file is empty")


def read_table(text: bytes, header: Header, check: Callable[[int], object]) -> TextTable:
    """The rows below the header. `check` is first given their number, or a little more."""
    # In pieces that fit the processor's cache, NumPy counts several times as fast as `bytes.count`.
    pieces = np.array_split(np.frombuffer(text, np.uint8), len(text) // _COUNTED_BYTES + 1)
    breaks = sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)
    count = (breaks if text.endswith(b"\n") else breaks + 1) - header.line
    check(count)
    if (cells := _regular_cells(text, header, count)) is not None:
        numbers = np.arange(count) + header.line + 1
    else:
        cells, numbers = _irregular_cells(text, header)
    repeats, blanks = _rows_like(cells, header.names, [""] * len(cells))
    dropped = np.union1d(repeats, blanks)
    if len(dropped) == len(numbers):
        raise InputError("there is no row below the header")
    if len(dropped):
        kept = np.delete(np.arange(len(numbers)), dropped)
        cells, numbers = [column.take(kept) for column in cells], numbers[kept]
    columns = [TextColumn(name, x, numbers) for name, x in zip(header.names, cells, strict=True)]
    below = (repeats - np.searchsorted(dropped, repeats)).tolist()
    return TextTable(columns, numbers, below)


def _rows_like(columns: Sequence[Any], *models: Sequence[str]) -> Iterator[Indices]:
    """For each model, the rows that have its cells."""
    import pyarrow.compute as compute

    first = _trimmed(columns[0])
    for cells in models:
        rows = np.flatnonzero(compute.equal(first, cells[0]))
        for j in range(1, len(columns)):
            if len(rows):
                same = compute.equal(_trimmed(columns[j].take(rows)), cells[j])
                rows = rows[np.array(same, bool)]
        yield rows


def _trimmed(texts: Any) -> Any:
    import pyarrow.compute as compute

    return compute.utf8_trim_whitespace(texts)


def _opened(text: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def _regular_cells(text: bytes, header: Header, count: int) -> list[Any] | None:
    """The columns, if each line is one row with a cell for each name, as programs write them."""
    import pyarrow
    import pyarrow.csv

    if b'"' in text and not _has_plain_quotes(text):
        return None
    names = list(map(str, range(len(header.names))))
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_block_size(text),
                skip_rows=header.line,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pyarrow.string())
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    return table.columns if len(table) == count else None


def _block_size(text: bytes) -> int:
    """Arrow reads in blocks, none of which may be shorter than a line."""
    part = _BLOCK_BYTES // 4
    while any(text.find(b"\n", i, i + part) < 0 for i in range(0, len(text) - part, part)):
        part *= 2
    return min(4 * part, 1 << 30)


def _has_plain_quotes(text: bytes) -> bool:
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
                    raise fault_at(line, name, f"the row ends after {len(cells)} cell(s)")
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


def without_cut_line(text: bytes, header: Header) -> bytes:
    """The text less its last line, if that has no line break and stops short of the last column."""
    start = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    with suppress(csv.Error):
        cells = next(_reader([text[start:].decode()], header))
        if not any(map(str.strip, cells)) or not any(header.names[len(cells) :]):
            return text
    return text[:start]


def check_unnamed(table: TextTable, positions: Iterable[int]) -> None:
    """A column with no name is empty, or is the first and numbers the rows."""
    for j in positions:
        texts = table.columns[j].texts.to_pylist()
        if any(texts) and (j > 0 or not "".join(texts).isdigit()):
            line = table.columns[j].line([code for code, text in enumerate(texts) if text])
            raise InputError(f"line {line} has a value in column {j + 1}, which has no name")
