"""The table that people read: in a terminal, a notebook, a page, a paper or a spreadsheet.

Code that has results builds one `Table` of entries, and leaves the layout to it. A `Number` keeps
its full value, so that a spreadsheet gets every digit while a reader sees a rounded figure.
"""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, TextIO, TypeAlias

from algolearn.reporting.spreadsheets import write_csv
from algolearn.reporting.text import html_text, latex_text, markdown_text, notebook_html, printable
from algolearn.storage import PathLike

# On a terminal: the spaces between columns, and the room that a long label gets at least.
_GAP, _WRAPPED_LABEL = 2, 12


class Number(NamedTuple):
    """A figure with its 95% margin, if it has one, and the format in which people read it."""

    value: float
    margin: float | None = None
    style: str = ".2f"

    def __str__(self) -> str:
        text = format(self.value, self.style)
        # So that 100.00 means every one.
        text = "99.99" if text == "100.00" and self.value < 100 - 1e-9 else text
        return text if self.margin is None else f"{text} ± {self.margin:{self.style.lstrip('+')}}"


Entry: TypeAlias = str | int | Number | None
Row: TypeAlias = Sequence[Entry]


def amount(count: int) -> Number:
    """A count, with a separator of thousands."""
    return Number(count, style=",")


def floored_percent(share: float | None) -> Entry:
    """A fraction of 1 in percent, rounded down. A dash stands for one that is not known."""
    return "-" if share is None else Number(math.floor(round(share * 10_000, 6)) / 100)


@dataclass(frozen=True, repr=False)
class Table:
    """The first `labels` columns say what a row is about, and the others hold figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    labels: int = 1
    note: str = ""
    _: KW_ONLY
    # Rows about all the others, which stand below a line.
    summary: Sequence[Row] = ()
    # Whether lines part the rows into runs that differ only in their last labels.
    grouped: bool = False
    # In a report, the name of its CSV file.
    name: str = ""

    def __repr__(self) -> str:
        text = io.StringIO()
        self.write(text)
        return text.getvalue().rstrip("\n")

    def _repr_html_(self) -> str:
        note = f"\n<p>{html_text(self.note)}</p>" if self.note else ""
        return notebook_html(f"<h4>{html_text(self.title)}</h4>\n{self.html()}{note}")

    def without_labels(self, count: int) -> "Table":
        """The table less its first columns."""
        return replace(
            self,
            header=self.header[count:],
            rows=[row[count:] for row in self.rows],
            summary=[row[count:] for row in self.summary],
            labels=self.labels - count,
            grouped=False,
        )

    def write(self, file: TextIO) -> None:
        """Print it as plain text. On a terminal, long labels wrap, and so do too many columns."""
        from rich.console import Console

        # A file or a pipe has no edge to wrap at.
        width = None if file.isatty() else 10_000
        console = Console(file=file, width=width, force_terminal=file.isatty(), force_jupyter=False)
        print(printable(self.title), file=file)
        for number, figures in enumerate(self._fitting(console.width)):
            if number:
                print(file=file)
            console.print(self._grid([*range(min(self.labels, len(self.header))), *figures]))
        if self.note:
            print(printable(self.note), file=file)

    def _fitting(self, width: int) -> list[list[int]]:
        """The columns of figures, in runs that each fit beside the labels."""
        from rich.cells import cell_len

        columns = zip(self.header, *self._all_rows(), strict=True)
        sizes = [max(cell_len(printable(entry)) for entry in own) + _GAP for own in columns]
        room = width + _GAP - sum(min(size, _WRAPPED_LABEL) for size in sizes[: self.labels])
        runs: list[list[int]] = [[]]
        for position in range(self.labels, len(sizes)):
            if runs[-1] and sum(sizes[own] for own in [*runs[-1], position]) > room:
                runs.append([])
            runs[-1].append(position)
        return runs

    def _grid(self, positions: Sequence[int]) -> Any:
        from rich import box, table, text

        grid = table.Table(
            box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for position in positions:
            figure = position >= self.labels
            grid.add_column(
                text.Text(printable(self.header[position])),
                justify="right" if figure else "left",
                no_wrap=figure,
                overflow="fold",
            )
        for section in self._sections():
            for row in section:
                grid.add_row(*(text.Text(printable(row[position])) for position in positions))
            grid.add_section()
        return grid

    def html(self) -> str:
        """A `table` element, without the title and the note."""

        def line(row: Row, tag: str) -> str:
            cells = (
                f'<{tag} style="text-align: {self._side(position)}">{html_text(entry)}</{tag}>'
                for position, entry in enumerate(row)
            )
            return f"<tr>{''.join(cells)}</tr>\n"

        bodies = "".join(
            f"<tbody>\n{''.join(line(row, 'td') for row in section)}</tbody>\n"
            for section in self._sections()
        )
        return f"<table>\n<thead>{line(self.header, 'th')}</thead>\n{bodies}</table>"

    def markdown(self) -> str:
        def line(row: Row) -> str:
            return f"| {' | '.join(_cells(row, str, markdown_text))} |"

        marks = {"left": ":--", "right": "--:"}
        rule = "|".join(marks[self._side(position)] for position in range(len(self.header)))
        grid = "\n".join([line(self.header), f"|{rule}|", *map(line, self._all_rows())])
        parts = markdown_text(self.title), grid, markdown_text(self.note)
        return "\n\n".join(filter(None, parts)) + "\n"

    def latex(self) -> str:
        """A `longtable` with the rules of `booktabs`."""

        def line(row: Row) -> str:
            return " & ".join(_cells(row, _latex_number, latex_text)) + r" \\"

        columns = "".join(self._side(position)[0] for position in range(len(self.header)))
        header = rf"\toprule {line(self.header)} \midrule"
        caption = latex_text(f"{self.title}. {self.note}".strip())
        lines = [
            r"{\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            rf"\caption{{{caption}}} \\",
            rf"{header} \endfirsthead",
            rf"{header} \endhead",
            r"\bottomrule \endfoot",
            *map(line, self._all_rows()),
            r"\end{longtable}}",
        ]
        return "\n".join(lines) + "\n"

    def write_csv(self, path: PathLike) -> None:
        """Numbers are written in full, with the ends of each interval in columns of their own."""
        header, columns, rows = [], [], self._all_rows()
        for position, name in enumerate(self.header):
            entries = [row[position] for row in rows]
            header.append(name)
            columns.append([x.value if isinstance(x, Number) else x for x in entries])
            if any(intervals := [_interval(entry) for entry in entries]):
                header += [f"{name} low", f"{name} high"]
                columns += [[ends[side] if ends else None for ends in intervals] for side in (0, 1)]
        write_csv(path, header, zip(*columns, strict=True))

    def _side(self, position: int) -> str:
        return "left" if position < self.labels else "right"

    def _all_rows(self) -> list[Row]:
        return [*self.rows, *self.summary]

    def _sections(self) -> list[Sequence[Row]]:
        shared = min(self.labels - 1, 3) if self.grouped else 0
        runs = [list(rows) for _, rows in groupby(self.rows, lambda row: row[:shared])]
        return [*runs, self.summary] if self.summary else [*runs]


def _cells(row: Row, number: Callable[[Number], str], text: Callable[[object], str]) -> list[str]:
    return [number(entry) if isinstance(entry, Number) else text(entry) for entry in row]


def _latex_number(number: Number) -> str:
    # In mathematics, a bare comma is followed by a space.
    text = str(number).replace("±", r"\pm").replace(",", "{,}")
    mantissa, _, exponent = text.partition("e")
    return rf"${mantissa} \cdot 10^{{{int(exponent)}}}$" if exponent else f"${text}$"


def _interval(entry: Entry) -> tuple[float, float] | None:
    if not isinstance(entry, Number) or entry.margin is None:
        return None
    return entry.value - entry.margin, entry.value + entry.margin
