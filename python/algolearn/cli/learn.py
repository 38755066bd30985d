"""`algolearn learn`"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli import options
from algolearn.cli.streams import progress_bar
from algolearn.limits import MAX_STEPS
from algolearn.models.encoders import DEFAULT_ENCODER
from algolearn.reporting.document import Block, write_blocks


def learn(
    source: options.SourceName,
    test: Annotated[
        Path | None, typer.Option(help="Traces to score on. Default: runs not trained on.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            help="Can be repeated. Default: those of erm, mldg, fish, dibe, ggd and rules that "
            "apply. The baselines irm, vrex, groupdro, coral and idgm run when named.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A folder for models, tables and curves.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Print the rules, and scores by state and by domain.")
    ] = False,
    encoder: Annotated[
        str, typer.Option(help="auto, comparison, threshold, standardized, mixed or raw.")
    ] = DEFAULT_ENCODER,
    steps: Annotated[int | None, typer.Option(help="Training steps for each network.")] = None,
    device: Annotated[str, typer.Option(help="The PyTorch device to train on.")] = "cpu",
    workers: Annotated[
        int | None, typer.Option(help="Networks that train at once. Default: one on each core.")
    ] = None,
    balanced: options.Balanced = False,
    refine: Annotated[
        bool, typer.Option("--refine", help="Mend a program's rules on awkward inputs.")
    ] = False,
    long: Annotated[bool, typer.Option("--long", help="Let networks run long inputs too.")] = False,
    column: options.Columns = None,
    ignore: options.Ignore = None,
    domain: options.DomainTexts = None,
    rows: options.RowCount = 8192,
    seed: options.Seed = 0,
    max_steps: options.MaxSteps = MAX_STEPS,
) -> None:
    from algolearn.learning import learn as learning

    domains, unseen = options.parse_domains(domain)
    printed: list[Block] = []

    def show(blocks: Sequence[Block]) -> None:
        write_blocks(blocks, sys.stdout, first=not printed)
        printed.extend(blocks)

    learning.learn(
        source,
        method or None,
        test=test,
        domains=domains,
        unseen=unseen,
        columns=options.parse_columns(column) | {"ignore": options.parse_names(ignore)},
        rows=rows,
        seed=seed,
        encoder=encoder,
        steps=steps,
        device=device,
        workers=workers,
        balanced=balanced,
        refine=refine,
        long=long,
        max_steps=max_steps,
        out=out,
        full=full,
        stages=progress_bar,
        show=show,
    )
    if not full and not out:
        print("\n--full prints all that was found, and --out saves it.")
    if out:
        print(f"\nWrote the results to {out}")
