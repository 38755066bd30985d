"""A report: tables and pictures, and its files. In CSV, LaTeX and HTML alike, a name stays text."""

import base64
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algolearn.folders import OutputFolder
from algolearn.reporting.document import Block, Document
from algolearn.reporting.table import Entry, Number, Table
from algolearn.reporting.text import latex_text, printable
from algolearn.storage import PathLike, write_atomically
from algolearn.sweeps.statistics import ACCURACY, Measure, Paired
from algolearn.sweeps.store import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure


TEST_COLUMNS = ("difference", "p", "corrected p", "verdict")

_KIND, _PAGE, _TABLES = "report", "report.html", "tables.tex"
# Dollar signs are no mathematics, and the same results give the same bytes.
_DRAWING: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "algolearn",
}


@dataclass(frozen=True)
class Picture:
    """It is drawn only if a page is written. `table` has its figures."""

    title: str
    draw: Callable[[], "Figure"]
    table: Table | None = None


@dataclass(frozen=True)
class Report(Document):
    """`details` are tables too long for a terminal or a paper, which go to CSV files only."""

    title: str
    notes: list[str]
    tables: list[Table]
    pictures: list[Picture] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)

    def blocks(self) -> list[Block]:
        return ["\n".join(map(printable, (self.title, *self.notes))), *self.tables]


def percent(shares: Sequence[float], style: str = ".2f") -> Number | None:
    """The mean of fractions of 1, in percent and with its margin."""
    return ACCURACY._replace(style=style).entry(shares)


def paired_entries(test: Paired, measure: Measure = ACCURACY) -> list[Entry]:
    """The entries under `TEST_COLUMNS`."""
    value, margin = test.difference
    p_values = [None if p is None else Number(p, None, ".2g") for p in (test.p, test.corrected)]
    scale, style = measure.scale, f"+{measure.style}"
    difference = Number(scale * value, None if margin is None else scale * margin, style)
    return [difference, *p_values, test.verdict(measure.sign > 0)]


def provenance(jobs: Sequence[Job], expected: int, noun: str) -> list[str]:
    """How much of the work is done, what it cost, and what did it."""
    done, failed = (sum(job.status == status for job in jobs) for status in ("done", "failed"))
    minutes = sum(job.cpu_seconds for job in jobs) / 60
    notes = [f"{done:,} of {expected:,} {noun} are done, in {minutes:,.1f} minutes of CPU time."]
    if failed:
        notes.append(f"{failed:,} failed, and are left out; --retry runs them again.")
    if done + failed < expected:
        notes.append("UNFINISHED: these figures will change. Run the command again to go on.")
    kinds = {", ".join(map(" ".join, job.versions.items())) for job in jobs if job.versions}
    mixed = "Mixed versions or processors: " if len(kinds) > 1 else ""
    return [*notes, f"{mixed}{'; '.join(sorted(kinds))}."] if kinds else notes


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
