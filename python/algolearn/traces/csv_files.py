"""Traces as CSV."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import FileError, InputError
from algolearn.limits import check_memory, check_table
from algolearn.reporting.spreadsheets import as_written, write_csv
from algolearn.storage import PathLike, file_errors
from algolearn.traces.cells import number_cells, parse_number
from algolearn.traces.columns import stack_column
from algolearn.traces.frames import UNNAMED, Layout, from_columns, heading, to_columns
from algolearn.traces.visits import Visits

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 100
_CHUNK_CELLS = 500_000


def write_rows(path: PathLike, traces: Visits) -> None:
    columns = to_columns(traces)
    write_csv(path, list(columns), zip(*map(number_cells, columns.values()), strict=True))


def read_csv(path: Path, layout: Layout) -> Visits:
    with file_errors(path, "read"), path.open(encoding="utf-8-sig", newline="") as file:
        check_memory(4 * path.stat().st_size, str(path))
        try:
            return _read(file, layout)
        except UnicodeDecodeError:
            raise FileError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
        except (InputError, csv.Error) as error:
            raise FileError(f"{path}: {error}") from None


def _read(file: TextIO, layout: Layout) -> Visits:
    header, separator, skipped = _find_header(file, layout)
    roles, features = layout.locate(header)
    unnamed = [j for j in features if UNNAMED.fullmatch(header[j])]
    features = [j for j in features if j not in unnamed]
    check_table(0, len(features))
    numbers: dict[int, list[NDArray[Any]]] = {j: [] for j in features}
    # Each distinct label, with the first line that has it. That line stands for it in `codes`.
    firsts: dict[int, dict[str, int]] = {j: {} for j in roles.values()}
    codes: dict[int, list[NDArray[Any]]] = {j: [] for j in roles.values()}
    repeats: list[int] = []
    rows, total = _below_headers(_rows(file, header, separator, skipped), header, repeats), 0
    while chunk := list(islice(rows, _CHUNK_CELLS // len(header))):
        check_table(total := total + len(chunk), len(features))
        lines, cells = zip(*chunk, strict=True)
        for j, column in enumerate(zip(*cells, strict=True)):
            if j in numbers:
                numbers[j].append(_numbers(column, lines, header[j], separator))
            if j in codes:
                if "" in column:
                    raise _at(lines[column.index("")], header[j], "the cell is empty")
                codes[j].append(np.array(list(map(firsts[j].setdefault, column, lines))))
            elif j in unnamed and any(column) and (j > 0 or not "".join(column).isdigit()):
                line = next(line for line, cell in zip(lines, column, strict=True) if cell)
                raise InputError(f"line {line} has a value in column {j + 1}, which has no name")
    if not total:
        raise InputError("there is no row below the header")

    if "run" in roles:
        _check_runs(firsts[roles["run"]], header[roles["run"]])
    labels: dict[str, Any] = {}
    for group in (("state", "successor"), ("domain",), ("run",), ("order",)):
        columns = {role: roles[role] for role in group if role in roles}
        meaning = _labels([text for j in columns.values() for text in firsts[j]], group[0])
        for role, j in columns.items():
            rows_of = np.searchsorted(list(firsts[j].values()), np.concatenate(codes[j]))
            labels[role] = np.array([meaning[text] for text in firsts[j]])[rows_of]
    names = [header[j] for j in features]
    lowered = [name.lower() for name in names]
    # A header whose "state" has changed case has had all its names changed.
    if header[roles["state"]] != layout.name("state") and len(set(lowered)) == len(names):
        names = lowered
    values = [stack_column(numbers[j], repr(header[j])) for j in features]
    return from_columns(labels, values, names, repeats)


def _find_header(file: TextIO, layout: Layout) -> tuple[list[str], str, int]:
    """The first line that names the state column among others, its separator and its number."""
    wanted, first = heading(layout.name("state")), ""
    for number, line in enumerate(islice(file, _TITLE_LINES), 1):
        first = first or line.strip()[:200]
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in _SEPARATORS
        }
        for separator, cells in splits.items():
            if sum(map(bool, cells)) > 1 and wanted in map(heading, cells):
                return [as_written(cell.strip()) for cell in cells], separator, number
    if not first:
        raise InputError("the file is empty")
    raise InputError(
        f"no header names the column {layout.name('state')!r} among others; name the column that "
        f"holds the state with an option. The file starts with {first!r}"
    )


def _rows(
    file: TextIO, header: list[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    named = max(j for j, name in enumerate(header) if name) + 1
    line = skipped
    try:
        for row in reader:
            line, cells = skipped + reader.line_num, list(map(str.strip, row))
            if len(cells) != len(header) and any(cells):
                if len(cells) < named:
                    raise _at(line, header[len(cells)], f"the row ends after {len(cells)} cell(s)")
                if any(cells[len(header) :]):
                    raise InputError(
                        f"line {line}, column {len(header) + 1}: the row has {len(cells)} cells, "
                        f"but the header has {len(header)}"
                    )
                cells = (cells + [""] * len(header))[: len(header)]
            if any(cells):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"line {line + 1}: {error}; look for a stray quotation mark") from None


def _below_headers(
    rows: Iterator[tuple[int, list[str]]], header: list[str], repeats: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """The rows less any repeated header. `repeats` gets the number of rows above each of those."""
    for position, (line, cells) in enumerate(rows):
        if cells == header:
            repeats.append(position - len(repeats))
        else:
            yield line, cells


def _at(line: int, column: str, problem: object) -> InputError:
    return InputError(f"line {line}, column {column!r}: {problem}")


def _numbers(cells: Sequence[str], lines: Sequence[int], name: str, separator: str) -> NDArray[Any]:
    with suppress(ValueError, OverflowError):
        return np.array(cells, np.int64)
    values = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            values.append(parse_number(cell, separator))
        except ValueError as error:
            # A column that starts with no number may be one of remarks.
            hint = "" if values else "; if this column is no feature, list those that are"
            raise _at(line, name, f"{error}{hint}") from None
    return stack_column([np.array(values, object)], repr(name))


def _whole(text: str) -> int | None:
    with suppress(ValueError):
        number = parse_number(text, ",") if text[-1].isdigit() else None
        return number if isinstance(number, int) else None
    return None


def _check_runs(firsts: dict[str, int], name: str) -> None:
    """One stray word among run numbers would silently cut its run in two."""
    words = [text for text in firsts if _whole(text) is None]
    if words and len(firsts) >= 5 * len(words):
        raise _at(firsts[words[0]], name, f"{words[0]!r} is not a whole number, as the others are")


def _labels(texts: list[str], role: str) -> Mapping[str, int | str | None]:
    """Integers if all the texts are, and else names."""
    numbers = {text: _whole(text) for text in texts}
    spellings: dict[object, str] = {}
    if None not in numbers.values():
        for text in filter(str.isdigit, texts):
            if (other := spellings.setdefault(numbers[text], text)) != text:
                raise InputError(
                    f"the {role}s {other} and {text} are the same number; write them alike if "
                    "they are one, or else put a letter before each"
                )
        return numbers
    names = {text: normalize("NFC", as_written(text)) for text in texts}
    for name in names.values() if role != "run" else ():
        key = normalize("NFKC", name).casefold().removesuffix(".")
        if (other := spellings.setdefault(key, name)) != name:
            raise InputError(
                f"the {role}s {other!r} and {name!r} differ only in letter case or the like; "
                "write them alike if they are one, or else rename one"
            )
    return names
