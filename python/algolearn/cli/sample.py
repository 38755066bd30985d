"""`algolearn sample`: runs a program on random inputs and saves its traces."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli import options
from algolearn.cli.streams import print_blocks, progress_bar
from algolearn.errors import InputError
from algolearn.learning.sources import open_program
from algolearn.limits import MAX_STEPS
from algolearn.reporting.table import Table
from algolearn.sampling import sampler
from algolearn.traces import Traces

_DEFAULT_ROWS = 8192


def sample(
    program: options.ProgramName,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file. Default: PROGRAM.traces.")
    ] = None,
    domain: options.DomainTexts = None,
    rows: Annotated[
        int | None,
        typer.Option(
            help=f"Decisions for each domain, one from each run. Default: {_DEFAULT_ROWS}."
        ),
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="Keep every state of this many whole runs instead.")
    ] = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="Add the test-only domains.")] = False,
    balanced: options.Balanced = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    max_steps: options.MaxSteps = MAX_STEPS,
) -> None:
    if runs is not None and (rows is not None or balanced):
        raise InputError("--runs keeps whole runs, so it goes with neither --rows nor --balanced")
    options.check_outputs(program, out)
    found = open_program(program)
    domains = options.domains_to_sample(found, domain, unseen)
    take: Callable[..., Traces]
    if runs is None:
        take = partial(sampler.sample, balanced=balanced)
        count = _DEFAULT_ROWS if rows is None else rows
    else:
        take, count = sampler.sample_runs, runs
    with progress_bar(f"sampling {found.name}") as progress:
        result = take(found, domains, count, seed, threads, max_steps=max_steps, progress=progress)
    out = out or Path(f"{found.name}.traces")
    result.save(out)
    sizes = [
        (name, f"{(result.domain_index == i).sum():,}") for i, name in enumerate(result.domains)
    ]
    print_blocks(Table(f"Traces of {found.name}", ["domain", "rows"], sizes))
    print(f"\nFeatures: {', '.join(result.feature_names)}\nWrote {len(result):,} rows to {out}")
