"""`algolearn reproduce`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from algolearn.cli.output import progress_bar
from algolearn.cli.report import print_report
from algolearn.cli.reproduce_shift import shift
from algolearn.cli.sweep import Retry, Scheduler, Workers
from algolearn.errors import FileError

if TYPE_CHECKING:
    from algolearn.experiments.reports.document import Report
    from algolearn.experiments.sweeps.results import Results

reproduce = typer.Typer(
    help="Repeat an experiment of the thesis, or of the paper on GGD.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        help="A folder for results and report. Default: results/NAME, or results/NAME-full.",
    ),
]
Full = Annotated[bool, typer.Option("--full", help="Use the paper's budget: days of CPU time.")]
_RESULT_FILE = "results.sqlite"


@reproduce.command()
def methods(
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    retry: Retry = False,
) -> None:
    """ERM, MLDG, Fish and DIBE on four sorts, under shifts in value and in length."""
    from algolearn.experiments.papers.thesis import methods_report, methods_study

    folder = _folder(out, "methods", full)
    _sweep(methods_study(full), methods_report, folder, workers, scheduler, retry)


@reproduce.command()
def ablation(
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    retry: Retry = False,
) -> None:
    """DIBE on insertion sort, with each of three parts taken out."""
    from algolearn.experiments.papers.thesis import ablation_report, ablation_study

    folder = _folder(out, "ablation", full)
    _sweep(ablation_study(full), ablation_report, folder, workers, scheduler, retry)


@reproduce.command()
def ggd(
    images: Annotated[Path, typer.Option(help="A folder with mnist/ and cifar10/.")] = Path(
        "images"
    ),
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the image files that the folder lacks.")
    ] = False,
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    device: Annotated[str, typer.Option(help="The PyTorch device to train on.")] = "cpu",
    retry: Retry = False,
) -> None:
    """GGD against plain descent and a random control, on Colored MNIST and CIFAR-10."""
    from algolearn.experiments.downloads import download_cifar10, download_mnist
    from algolearn.experiments.papers.ggd_runs import FULL, Budget, run_ggd
    from algolearn.experiments.reports.api import report

    if download:
        download_mnist(images / "mnist")
        download_cifar10(images / "cifar10")
    elif not images.is_dir():
        raise FileError(f"there is no folder {images}; name one with --images, or add --download")
    folder, budget = _folder(out, "ggd", full), FULL if full else Budget()
    file = folder / _RESULT_FILE
    with progress_bar("runs") as progress:
        run_ggd(
            images, file, budget, workers=workers, device=device, retry=retry, progress=progress
        )
    print_report(report(file, folder), folder)


reproduce.command()(shift)


def _folder(out: Path | None, name: str, full: bool) -> Path:
    from algolearn.experiments.reports.formats import check_folder

    folder = out or Path("results", f"{name}-full" if full else name)
    check_folder(folder)
    return folder


def _sweep(
    study: dict[str, Any],
    describe: Callable[["Results"], "Report"],
    folder: Path,
    workers: int | None,
    scheduler: str | None,
    retry: bool,
) -> None:
    from algolearn.experiments.reports.formats import write_files
    from algolearn.experiments.sweeps.driver import sweep

    file = folder / _RESULT_FILE
    with progress_bar("trials") as progress:
        results = sweep(
            study, file, workers=workers, scheduler=scheduler, retry=retry, progress=progress
        )
    document = describe(results)
    write_files(document, folder)
    print_report(document, folder)
