"""`algolearn reproduce shift`"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from algolearn.cli import options
from algolearn.cli.output import print_blocks, progress_bar
from algolearn.cli.shift import Device, print_matrix
from algolearn.folders import OutputFolder
from algolearn.reporting.table import Table


def shift(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A folder for the figures and their numbers.")
    ] = Path("results/shift"),
    rows: Annotated[
        int, typer.Option(help="Rows for each domain. The check by frequencies takes four times.")
    ] = 2**20,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: Device = "cpu",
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
