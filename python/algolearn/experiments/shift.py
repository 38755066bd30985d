"""Experiment I of the thesis (chapter 5): how far the traces of insertion sort shift."""

from dataclasses import dataclass
from pathlib import Path

from algolearn.files.arrays import Label
from algolearn.kernels.devices import DeviceLike
from algolearn.limits import check_count
from algolearn.programs import insertion_sort
from algolearn.reporting.progress import Progress
from algolearn.reporting.spreadsheets import write_csv
from algolearn.sampling.domains import PRESETS, Domain
from algolearn.sampling.sampler import sample
from algolearn.shift import DistanceMatrix
from algolearn.shift.doubling import Step, doublings
from algolearn.shift.estimates import DistanceEstimator
from algolearn.shift.heat_map import draw_matrix
from algolearn.shift.matrix import matrix_between
from algolearn.shift.samples import Rows, Sample
from algolearn.storage import PathLike, save_png

# The size of the author's own run. The frequencies that check it get four times as many rows.
ROWS, CHECK_FACTOR = 2**20, 4
# The domain of Figure 5.1, and its smallest sample.
_WIDE, _FEWEST_ROWS = Domain(mean=10, std=10, length_mean=5, length_std=0), 32
_REPEATS = 5
# What `write_experiment` writes.
FILES = ("errors.csv", "kde.csv", "frequency.csv", "figure-5.1.png", "figure-5.2.png")


@dataclass(frozen=True)
class Experiment:
    """`steps` holds Figure 5.1 for each estimator, and the two matrices are Figure 5.2."""

    rows: int
    steps: dict[str, list[Step]]
    kde: DistanceMatrix
    frequency: DistanceMatrix


def run_experiment(
    rows: int = ROWS,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    device: DeviceLike = "cpu",
) -> Experiment:
    rows, seed = check_count(rows, "rows", _FEWEST_ROWS), check_count(seed, "seed", 0)
    # Runs of another seed make the check independent of the estimate.
    frequency = table_matrix("frequency", CHECK_FACTOR * rows, seed ^ 1, threads, progress, device)
    kde = table_matrix("kde", rows, seed, threads, progress, device)
    steps = {}
    for estimator in ("frequency", "kde"):
        distance_estimator = DistanceEstimator("js", estimator, threads, device)
        found = doublings(
            insertion_sort, [_WIDE], distance_estimator, _FEWEST_ROWS, rows, _REPEATS, seed
        )
        steps[estimator] = [step for step, _ in found]
    return Experiment(rows, steps, kde, frequency)


def table_matrix(
    estimator: str,
    rows: int,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    device: DeviceLike = "cpu",
) -> DistanceMatrix:
    """The distances between the domains of Table 5.1."""
    distance_estimator = DistanceEstimator("js", estimator, threads, device)
    samples: dict[Label, Sample] = {}
    # One domain at a time, since folded rows take a seventh of the memory.
    for domain in PRESETS["small"].train:
        traces = sample(insertion_sort, [domain], rows, seed, threads)
        folded = Rows.of(list(traces.features.T), traces.state)
        samples[domain.name] = Sample.shuffled(folded, seed, traces.run)
    return matrix_between(samples, distance_estimator, progress)


def write_experiment(experiment: Experiment, folder: PathLike) -> None:
    """Both figures as PNG files, and their numbers as CSV files."""
    folder = Path(folder)
    errors = [
        [estimator, step.rows, round(step.error, 4), round(step.seconds, 6)]
        for estimator, steps in experiment.steps.items()
        for step in steps
    ]
    write_csv(folder / "errors.csv", ["estimator", "rows", "error", "sampling_seconds"], errors)
    experiment.kde.write_csv(folder / "kde.csv")
    experiment.frequency.write_csv(folder / "frequency.csv")
    _plot_errors(experiment, folder / "figure-5.1.png")
    _plot_matrices(experiment, folder / "figure-5.2.png")


def _plot_errors(experiment: Experiment, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.6, 3.6), layout="constrained")
    figure.suptitle(f"Insertion sort on {_WIDE.name}, mean of {_REPEATS} samples")
    errors, times = figure.subplots(1, 2, sharex=True)
    for estimator, label in (("frequency", "frequencies"), ("kde", "held-out KDE")):
        steps = experiment.steps[estimator]
        errors.plot([s.rows for s in steps], [s.error for s in steps], marker="o", label=label)
    errors.set(title="Distance between successive samples (truly 0)", ylim=(-0.03, 1.03))
    errors.legend()
    times.plot([s.rows for s in steps], [s.seconds for s in steps], marker="o", color="grey")
    times.set(title="Seconds to sample", yscale="log")
    for axes in (errors, times):
        axes.set_xscale("log", base=2)
        axes.set_xlabel("rows")
        axes.grid(alpha=0.3)
    save_png(figure, path)


def _plot_matrices(experiment: Experiment, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.6), layout="compressed")
    figure.suptitle("Jensen-Shannon distance between the domains of Table 5.1")
    left, right = figure.subplots(1, 2)
    draw_matrix(left, experiment.kde)
    figure.colorbar(draw_matrix(right, experiment.frequency), ax=right)
    left.set_title(f"Held-out KDE, {experiment.rows:,} rows")
    right.set_title(f"Frequencies, {CHECK_FACTOR * experiment.rows:,} rows")
    save_png(figure, path)
