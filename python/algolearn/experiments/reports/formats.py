"""Writes a report as CSV, LaTeX and HTML. In each of them, a name stays text."""

import base64
import warnings
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

from algolearn.experiments.reports.document import Entry, Number, Picture, Report, Table
from algolearn.folders import OutputFolder
from algolearn.storage import PathLike, write_atomically
from algolearn.tables import printable, write_csv

_KIND, _PAGE, _TABLES = "report", "report.html", "tables.tex"
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row, these would be read as options of the line break before it.
        **{character: f"{{{character}}}" for character in "[]*("},
        # Braces keep these from forming dashes and curly quotes.
        **{character: f"{character}{{}}" for character in "-'"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
    }
)
# Dollar signs are no mathematics, and the same results give the same bytes.
_DRAWING: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "algolearn",
}


def check_folder(folder: PathLike) -> None:
    """Refuse a folder that can take no report, before the work that the report is about."""
    OutputFolder(folder, _KIND).check([_PAGE, _TABLES])


def write_files(report: Report, folder: PathLike) -> None:
    """`report.html`, `tables.tex`, and a CSV file for each table, in place of an earlier report."""
    tables = {f"{table.name}.csv": table for table in (*report.tables, *report.details)}
    with OutputFolder(folder, _KIND).replacing([_PAGE, _TABLES, *tables]) as scratch:
        for name, table in tables.items():
            write_csv(scratch / name, *_columns(table))
        write_atomically(scratch / _TABLES, as_latex(report))
        write_atomically(scratch / _PAGE, as_html(report))


def as_latex(report: Report) -> str:
    """A fragment to input in a document."""
    lines = [r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,longtable}."]
    for table in report.tables:
        columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
        header = rf"\toprule {_latex_row(table.header)} \midrule"
        caption = _latex(f"{table.title}. {table.note}".strip())
        lines += [
            r"{\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            rf"\caption{{{caption}}} \\",
            rf"{header} \endfirsthead",
            rf"{header} \endhead",
            r"\bottomrule \endfoot",
            *map(_latex_row, table.rows),
            "\\end{longtable}}\n",
        ]
    return "\n".join([*lines, *(f"{_latex(note)}\n" for note in report.notes)])


def as_html(report: Report) -> str:
    """One page that loads nothing and runs no script."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.render(report=report, address=_address)


def _address(picture: Picture) -> str:
    from matplotlib import rc_context

    content = BytesIO()
    with rc_context(_DRAWING), warnings.catch_warnings():
        # The browser sets the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        picture.draw().savefig(content, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def _latex(entry: Entry) -> str:
    if isinstance(entry, Number):
        text = str(entry).replace("±", r"\pm")
        mantissa, _, exponent = text.partition("e")
        return rf"${mantissa} \cdot 10^{{{int(exponent)}}}$" if exponent else f"${text}$"
    return printable(entry).translate(_LATEX)


def _latex_row(entries: Iterable[Entry]) -> str:
    return " & ".join(map(_latex, entries)) + r" \\"


def _columns(table: Table) -> tuple[list[str], list[list[object]]]:
    """Numbers in full, with the ends of each interval in columns of their own."""
    spread = [
        any(getattr(row[index], "margin", None) is not None for row in table.rows)
        for index in range(len(table.header))
    ]

    def cells(entry: Entry, wide: bool) -> list[object]:
        if not isinstance(entry, Number):
            return [entry, None, None] if wide else [entry]
        value, margin, _ = entry
        ends = [None, None] if margin is None else [value - margin, value + margin]
        return [value, *ends] if wide else [value]

    header = [
        name + suffix
        for name, wide in zip(table.header, spread, strict=True)
        for suffix in (("", " low", " high") if wide else ("",))
    ]
    rows = [
        [cell for pair in zip(row, spread, strict=True) for cell in cells(*pair)]
        for row in table.rows
    ]
    return header, rows
