"""`algolearn recover`"""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli import options
from algolearn.errors import FileError, InputError, advice
from algolearn.learning.sources import names_program
from algolearn.logs.reading import read_log
from algolearn.programs import BUILT_IN
from algolearn.reporting.diagram import diagram_format
from algolearn.storage import is_standard_output

# The exit status of a program with gaps. An error gives 1, and a wrong option 2.
INCOMPLETE = 3


def recover(
    source: Annotated[
        str,
        typer.Argument(
            help="A log, - for standard input, a built-in program, file.py:function, "
            "or LIBRARY:FUNCTION."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write the program here too.")
    ] = None,
    input: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A variable of the log that is read from outside. Can be repeated."
        ),
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A column that its row's inputs caused; memory is inferred. Can be repeated.",
        ),
    ] = None,
    variable: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A column that is not to be taken for the state. Can be repeated."
        ),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Draw the program's states: .svg, .dot or .mmd.")
    ] = None,
    column: options.Columns = None,
    ignore: options.Ignore = None,
    format: options.LogFormat = None,
    runs: Annotated[
        int | None, typer.Option(help="Runs of a function to record, for each domain.")
    ] = None,
    domain: options.DomainTexts = None,
    inputs: options.InputsName = None,
    signature: options.SignatureText = None,
    seed: options.Seed = 0,
    guess: Annotated[
        bool, typer.Option("--guess", help="Write the likeliest program, with no guards.")
    ] = False,
) -> None:
    from algolearn.recovery.recover import recover as recover_any

    recover_program = partial(recover_any, guess=guess, progress=sys.stderr.isatty())
    options.check_outputs(source, out, draw)
    if draw:
        diagram_format(draw)
    if names_program(source) or signature is not None or options.names_binary(source):
        if input or output or variable or column or ignore or format:
            raise InputError(
                "--input, --output, --variable, --column, --ignore and --format go with a log, "
                "not a function"
            )
        # What the function prints is no part of the result.
        with redirect_stdout(sys.stderr):
            function = options.function_to_record(source, signature)
            given = options.inputs_to_record(source, domain, inputs)
            recovery = recover_program(function, given, runs=runs, seed=seed)
    elif source != "-" and not Path(source).exists():
        raise FileError(
            f"{source} is neither a file nor a built-in program; {advice(source, BUILT_IN)}"
        )
    elif runs or domain or inputs:
        raise InputError(
            "--runs, --domain and --inputs go with a function; a log's variable is an --input"
        )
    else:
        reading = options.log_options(column, ignore, format)
        if output:
            # Other columns are not even read, and these have no role, whatever they are called.
            reading["features"] = list(dict.fromkeys([*(input or ()), *output]))
        recovery = recover_program(
            read_log(source, **reading),
            input,
            outputs=output or (),
            variables=variable or (),
        )
    if out:
        recovery.save(out)
    if draw:
        recovery.diagram.save(draw)
    if not (out and is_standard_output(out)):
        print(recovery, end="")
    if not recovery.verified:
        print(
            f"error: the program has {len(recovery.gaps)} gap(s); the first: {recovery.gaps[0]}",
            file=sys.stderr,
        )
        raise typer.Exit(INCOMPLETE)
