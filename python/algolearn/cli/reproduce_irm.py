"""`algolearn reproduce irm`"""

from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli.output import progress_bar
from algolearn.cli.report import print_report
from algolearn.cli.sweep import Device, Retry, Scheduler, Workers
from algolearn.errors import FileError


def irm(
    images: Annotated[Path, typer.Option(help="A folder with mnist/.")] = Path("images"),
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the image files that the folder lacks.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="A folder for results and report. Default: results/irm(-full)."
        ),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Give ERM full batches too, as IRM and V-REx have.")
    ] = False,
    bfloat16: Annotated[
        bool,
        typer.Option("--bfloat16", help="Multiply in bfloat16: faster where the hardware has it."),
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    """ERM, IRM, V-REx and the other methods on Colored MNIST, as in the paper on IRM."""
    from algolearn.experiments.downloads import download_mnist
    from algolearn.experiments.papers.irm import irm_study
    from algolearn.experiments.reports.api import report
    from algolearn.experiments.reports.formats import check_folder
    from algolearn.experiments.sweeps.driver import sweep

    folder = out or Path("results", "irm-full" if full else "irm")
    check_folder(folder)
    if download:
        download_mnist(images / "mnist")
    elif not images.is_dir():
        raise FileError(f"there is no folder {images}; name one with --images, or add --download")
    study = irm_study(images / "mnist", full, bfloat16)
    with progress_bar("trials") as progress:
        results = sweep(
            study,
            folder / "results.sqlite",
            workers=workers,
            scheduler=scheduler,
            device=device,
            retry=retry,
            progress=progress,
        )
    print_report(report(results, folder), folder)
