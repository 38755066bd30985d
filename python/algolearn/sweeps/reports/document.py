"""A report before it has a format: tables of text and figures, and pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from algolearn.reporting.document import Block, Document
from algolearn.reporting.table import Entry, Number, Table
from algolearn.reporting.text import printable
from algolearn.sweeps.measures import ACCURACY, Measure
from algolearn.sweeps.statistics import Paired, mean_of
from algolearn.sweeps.store import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure


TEST_COLUMNS = ("difference", "p", "corrected p", "verdict")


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
    return Number(*mean_of([100 * share for share in shares]), style) if shares else None


def paired_entries(test: Paired, measure: Measure = ACCURACY) -> list[Entry]:
    """The entries under `TEST_COLUMNS`."""
    value, margin = test.difference
    p_values = [None if p is None else Number(p, None, ".2g") for p in (test.p, test.corrected)]
    scale, style = measure.scale, f"+{measure.style}"
    difference = Number(scale * value, None if margin is None else scale * margin, style)
    return [difference, *p_values, test.verdict_if(measure.sign > 0)]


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
