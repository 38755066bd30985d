"""`algolearn reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from algolearn.cli.output import progress_bar
from algolearn.cli.report import print_report
from algolearn.cli.reproduce_shift import shift
from algolearn.cli.sweep import Device, Retry, Scheduler, Workers
from algolearn.errors import FileError

if TYPE_CHECKING:
    from algolearn.sweeps.reports.document import Report
    from algolearn.sweeps.results import Results

reproduce = typer.Typer(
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
Download = Annotated[
    bool, typer.Option("--download", help="Fetch the image files that the folder lacks.")
]
_RESULT_FILE = "results.sqlite"


@reproduce.command()
def thesis(
    traces: Annotated[
        Path, typer.Option(help="A folder with the author's traces, as SORT/train and SORT/test.")
    ] = Path("reference-traces"),
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    """ERM, MLDG, Fish and DIBE on the traces of the thesis's author, in the thesis's set-up."""
    from algolearn.experiments.reference_traces import reference_report, reference_study
    from algolearn.experiments.thesis import SORTS

    studies = {f"{sort}.sqlite": reference_study(traces, sort, full) for sort in SORTS}
    folder = _folder(out, "thesis", full)
    options = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    results = [_sweep(study, folder / name, options) for name, study in studies.items()]
    _publish(reference_report(results), folder)


@reproduce.command()
def methods(
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    """ERM, MLDG, Fish and DIBE on four sorts, under shifts in value and in length."""
    from algolearn.experiments.thesis import methods_report, methods_study

    folder = _folder(out, "methods", full)
    options = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    _publish(methods_report(_sweep(methods_study(full), folder / _RESULT_FILE, options)), folder)


@reproduce.command()
def ablation(
    out: Out = None,
    full: Full = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    """DIBE on insertion sort, with each of three parts taken out."""
    from algolearn.experiments.thesis import ablation_report, ablation_study

    folder = _folder(out, "ablation", full)
    options = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    _publish(ablation_report(_sweep(ablation_study(full), folder / _RESULT_FILE, options)), folder)


@reproduce.command()
def ggd(
    images: Annotated[Path, typer.Option(help="A folder with mnist/ and cifar10/.")] = Path(
        "images"
    ),
    download: Download = False,
    out: Out = None,
    full: Full = False,
    out_of_distribution: Annotated[
        bool,
        typer.Option(
            "--out-of-distribution",
            help="Only Tables 3 and 4, but at the paper's 10 epochs. They need no CIFAR-10.",
        ),
    ] = False,
    label_noise: Annotated[
        float, typer.Option(help="The share of Colored MNIST's labels to change.")
    ] = 0.0,
    classifier_only: Annotated[
        bool,
        typer.Option("--classifier-only", help="Train only the linear layers after the last ReLU."),
    ] = False,
    workers: Workers = None,
    device: Device = "cpu",
    retry: Retry = False,
) -> None:
    """GGD against plain descent and a random control, on Colored MNIST and CIFAR-10."""
    from algolearn.experiments.downloads import download_cifar10, download_mnist
    from algolearn.experiments.ggd_runs import EPOCHS, FULL, Budget, Reading, run_ggd
    from algolearn.experiments.report import report

    reading = Reading(out_of_distribution, label_noise, classifier_only)
    if download:
        download_mnist(images / "mnist")
        if not out_of_distribution:
            download_cifar10(images / "cifar10")
    _check_images(images)
    budget = FULL if full else EPOCHS if out_of_distribution else Budget()
    folder = _folder(out, "ggd-ood" if out_of_distribution else "ggd", full)
    file = folder / _RESULT_FILE
    with progress_bar("runs") as progress:
        run_ggd(
            images,
            file,
            budget,
            reading,
            workers=workers,
            device=device,
            retry=retry,
            progress=progress,
        )
    print_report(report(file, folder), folder)


@reproduce.command()
def irm(
    images: Annotated[Path, typer.Option(help="A folder with mnist/.")] = Path("images"),
    download: Download = False,
    out: Out = None,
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
    from algolearn.experiments.irm import irm_study
    from algolearn.experiments.report import report

    folder = _folder(out, "irm", full)
    if download:
        download_mnist(images / "mnist")
    _check_images(images)
    study = irm_study(images / "mnist", full, bfloat16)
    options = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    print_report(report(_sweep(study, folder / _RESULT_FILE, options), folder), folder)


reproduce.command()(shift)


def _check_images(images: Path) -> None:
    if not images.is_dir():
        raise FileError(f"there is no folder {images}; name one with --images, or add --download")


def _folder(out: Path | None, name: str, full: bool) -> Path:
    from algolearn.sweeps.reports.formats import check_folder

    folder = out or Path("results", f"{name}-full" if full else name)
    check_folder(folder)
    return folder


def _sweep(study: dict[str, Any], file: Path, options: dict[str, Any]) -> "Results":
    from algolearn.sweeps.driver import sweep

    with progress_bar("trials") as progress:
        return sweep(study, file, progress=progress, **options)


def _publish(report: "Report", folder: Path) -> None:
    from algolearn.sweeps.reports.formats import write_files

    write_files(report, folder)
    print_report(report, folder)
