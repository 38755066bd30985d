"""`algolearn run`: runs a program on given values, by its own conditions or by a model."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli import options
from algolearn.cli.literals import parse_arguments
from algolearn.errors import RunError
from algolearn.learning.sources import open_program
from algolearn.machine.program import run_on_machine


def run(
    program: options.ProgramName,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            help="Python literals, such as 2.5 or [3,1,2]. An only list needs no brackets."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A saved model, which then takes every branch.")
    ] = None,
    max_steps: Annotated[
        int | None, typer.Option(help="The most steps that the run may take.")
    ] = None,
) -> None:
    found = open_program(program)
    arguments = parse_arguments(found, values or [])
    if model is None:
        print(run_on_machine(found, arguments, max_steps))
        return
    from algolearn.models import closed_loop
    from algolearn.models.api import load_model

    solved = closed_loop.solve(found, load_model(model), [tuple(arguments)], max_steps=max_steps)
    (outcome,) = solved.runs
    if not outcome.error:
        print(outcome.output)
    if not outcome.solved:
        raise RunError(outcome.explanation)
    if outcome.mistake:
        print(f"The output is right, but {outcome.mistake}", file=sys.stderr)
