"""CSV files in which a name stays text, also when a spreadsheet opens them.

A spreadsheet would run a cell such as `=a+b` as a formula. An apostrophe in front prevents that,
and our own readers take it off again.
"""

import csv
import io
from collections.abc import Iterable, Sequence

from algolearn.storage import PathLike, write_atomically

# A spreadsheet runs a cell that starts with one of these as a formula, quoted or not.
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: PathLike, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    separator = "\t" if str(path).lower().endswith(".tsv") else ","
    write_atomically(path, csv_content(header, rows, separator))


def csv_content(header: Sequence[object], rows: Iterable[Sequence[object]], separator: str) -> str:
    """None is an empty cell, and text that reads as a formula gains an apostrophe."""
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows(
        map(_as_text, row) for row in (header, *rows)
    )
    return content.getvalue()


def as_written(cell: str) -> str:
    """The text of a cell before `write_csv` guarded it."""
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(_FORMULA_STARTS) else cell


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
