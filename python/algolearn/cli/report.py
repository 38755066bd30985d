"""`algolearn report`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from algolearn.reporting.document import write_blocks

if TYPE_CHECKING:
    from algolearn.sweeps.reports.document import Report


def report(
    results: Annotated[Path, typer.Argument(help="The result file of a sweep or a reproduction.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A folder for report.html, tables.tex and CSV files."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="The method to test the others against. Default: erm.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="What to test on. For traces: worst (the default), all or unseen. "
            "For your own task, and with hold_out: mean (the default) or worst."
        ),
    ] = None,
) -> None:
    from algolearn.experiments import report as api

    print_report(api.report(results, out, against=against, metric=metric), out)


def print_report(document: "Report", written_to: Path | None = None) -> None:
    write_blocks(document.blocks(), sys.stdout)
    if written_to is not None:
        print(f"\nWrote report.html, tables.tex and the CSV files to {written_to}")
