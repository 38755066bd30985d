"""`algolearn reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from algolearn.cli import options
from algolearn.cli.report import print_report
from algolearn.cli.shift import Device as KernelDevice
from algolearn.cli.shift import print_matrix
from algolearn.cli.streams import print_blocks, progress_bar
from algolearn.cli.sweep import Device, Retry, Scheduler, Workers
from algolearn.errors import FileError
from algolearn.folders import OutputFolder
from algolearn.reporting.table import Table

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
    running = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    results = [_sweep(study, folder / name, running) for name, study in studies.items()]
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
    running = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    _publish(methods_report(_sweep(methods_study(full), folder / _RESULT_FILE, running)), folder)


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
    running = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    _publish(ablation_report(_sweep(ablation_study(full), folder / _RESULT_FILE, running)), folder)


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
    running = {"workers": workers, "scheduler": scheduler, "device": device, "retry": retry}
    print_report(report(_sweep(study, folder / _RESULT_FILE, running), folder), folder)


@reproduce.command()
def shift(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A folder for the figures and their numbers.")
    ] = Path("results/shift"),
    rows: Annotated[
        int, typer.Option(help="Rows for each domain. The check by frequencies takes four times.")
    ] = 2**20,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: KernelDevice = "cpu",
) -> None:
    """Experiment I: how far the traces of insertion sort shift (Figures 5.1 and 5.2)."""
    from algolearn.experiments.shift import CHECK_FACTOR, FILES, run_experiment, write_experiment

    folder = OutputFolder(out, "shift")
    folder.check(FILES)
    with progress_bar("comparing domains") as progress:
        experiment = run_experiment(rows, seed, threads, progress, device)
    lines = [
        [f"{counted.rows:,}", f"{counted.error:.3f}", f"{kde.error:.3f}", f"{kde.seconds:.3f}"]
        for counted, kde in zip(experiment.steps["frequency"], experiment.steps["kde"], strict=True)
    ]
    title = "Figure 5.1: the distance between successive samples of one domain"
    print_blocks(Table(title, ["rows", "frequencies", "KDE", "seconds to sample"], lines, labels=0))
    kde, frequency = experiment.kde, experiment.frequency
    print_matrix(f"Figure 5.2: {kde.title}, {rows:,} rows", kde)
    print_matrix(f"The check: {frequency.title}, {CHECK_FACTOR * rows:,} rows", frequency)
    pairs = np.triu_indices(len(kde.domains), 1)
    distances, gaps = kde.distance[pairs], abs(kde.distance - frequency.distance)[pairs]
    print(
        f"\nDifferent domains lie {distances.min():.2f} to {distances.max():.2f} apart; "
        "the thesis reports 1 for every pair."
        f"\nThe two estimates of a pair differ by at most {gaps.max():.3f}. "
        f"The KDE's diagonal is at most {kde.distance.diagonal().max():.3f}."
    )
    with folder.replacing(FILES) as scratch:
        write_experiment(experiment, scratch)
    print(f"Wrote the figures and their numbers to {out}")


def _check_images(images: Path) -> None:
    if not images.is_dir():
        raise FileError(f"there is no folder {images}; name one with --images, or add --download")


def _folder(out: Path | None, name: str, full: bool) -> Path:
    from algolearn.sweeps.reports.document import check_folder

    folder = out or Path("results", f"{name}-full" if full else name)
    check_folder(folder)
    return folder


def _sweep(study: dict[str, Any], file: Path, running: dict[str, Any]) -> "Results":
    from algolearn.sweeps.driver import sweep

    with progress_bar("trials") as progress:
        return sweep(study, file, progress=progress, **running)


def _publish(report: "Report", folder: Path) -> None:
    from algolearn.sweeps.reports.document import write_files

    write_files(report, folder)
    print_report(report, folder)
