"""Writes a report as CSV, LaTeX and HTML. In each of them, a name stays text."""

import base64
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

from algolearn.folders import OutputFolder
from algolearn.reporting.text import latex_text
from algolearn.storage import PathLike, write_atomically
from algolearn.sweeps.reports.document import Picture, Report

_KIND, _PAGE, _TABLES = "report", "report.html", "tables.tex"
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
            table.write_csv(scratch / name)
        write_atomically(scratch / _TABLES, as_latex(report))
        write_atomically(scratch / _PAGE, as_html(report))


def as_latex(report: Report) -> str:
    """A fragment to input in a document."""
    needs = r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,longtable}."
    notes = (f"{latex_text(note)}\n" for note in report.notes)
    return "\n".join([needs, *(table.latex() for table in report.tables), *notes])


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
