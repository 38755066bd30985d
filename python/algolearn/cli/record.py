"""`algolearn record`: runs a function and saves the log of its memory."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from algolearn.cli import options
from algolearn.limits import MAX_RECORDED_STEPS
from algolearn.logs.recording.record import record as record_log
from algolearn.logs.writing import format_to_write


def record(
    program: Annotated[
        str, typer.Argument(help="A built-in program, file.py:function, or LIBRARY:FUNCTION.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="The file, or - for standard output. Default: NAME.jsonl."
        ),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Runs for each domain. Default: 100.")] = None,
    domain: options.DomainTexts = None,
    inputs: options.InputsName = None,
    signature: options.SignatureText = None,
    seed: options.Seed = 0,
    max_steps: options.MaxSteps = MAX_RECORDED_STEPS,
) -> None:
    options.check_outputs(program, out)
    if out:
        format_to_write(out)
    # What the function prints is no part of the result.
    with redirect_stdout(sys.stderr):
        function = options.function_to_record(program, signature)
        given = options.inputs_to_record(program, domain, inputs)
        log = record_log(function, given, runs, seed, max_steps=max_steps)
    out = out or Path(f"{function.__name__}.jsonl")
    log.save(out)
    print(f"Variables: {', '.join(log.variables)}")
    raised = log.raised[log.last].tolist()
    for name in filter(None, dict.fromkeys(raised)):
        print(f"{raised.count(name):,} run(s) ended with {name}")
    if log.cut.any():
        print(f"{log.cut.sum():,} run(s) were cut at a limit; see --max-steps")
    print(f"Wrote {len(log):,} steps of {len(log.run_names):,} run(s) to {out}")
