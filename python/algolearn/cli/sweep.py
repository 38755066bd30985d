"""`algolearn sweep`"""

from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli.report import print_report
from algolearn.cli.streams import progress_bar
from algolearn.errors import TrainingError

Workers = Annotated[
    int | None,
    typer.Option(help="Local worker processes. Default: one for each core, at most 4 on a GPU."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Device = Annotated[str, typer.Option(help="The PyTorch device to train on, such as cuda.")]
Retry = Annotated[bool, typer.Option("--retry", help="Run the trials that failed once more.")]


def sweep(
    study: Annotated[Path, typer.Argument(help="A study file, in TOML.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The result file. Default: the study's, with .sqlite."),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    from algolearn.sweeps import driver
    from algolearn.sweeps.reports.sweep_report import sweep_report

    out = out or study.parent / f"{study.stem}.sqlite"
    with progress_bar("trials") as progress:
        results = driver.sweep(
            study,
            out,
            workers=workers,
            scheduler=scheduler,
            device=device,
            retry=retry,
            progress=progress,
        )
    print_report(sweep_report(results))
    print(f"\nThe results are in {out}. For a page and files: algolearn report FILE --out FOLDER")
    if not results.chosen:
        raise TrainingError("no configuration finished all its trials; see the failures above")
