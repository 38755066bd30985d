"""`algolearn show`: draws the graph of a program or of traces, or lists the built-in programs."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from algolearn.abstraction.fusion import LEVELS
from algolearn.abstraction.programs import at_level, black_box
from algolearn.cli import options
from algolearn.cli.streams import print_blocks
from algolearn.errors import InputError
from algolearn.files.layout import Layout
from algolearn.learning.sources import names_program, open_source
from algolearn.machine.program import Program
from algolearn.models.drawing import draw
from algolearn.programs import BUILT_IN
from algolearn.reporting.diagram import DIAGRAM_FORMATS
from algolearn.reporting.table import Table
from algolearn.storage import is_standard_output
from algolearn.traces import Traces


def show(
    source: Annotated[
        str | None,
        typer.Argument(help="A built-in program, file.py:function, or a path to traces or a log."),
    ] = None,
    level: Annotated[
        str | None,
        typer.Option(help=f"What one node holds: {', '.join(LEVELS)}. Default: {LEVELS[-1]}."),
    ] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART",
            help="A function, or the states ENTRY:EXIT, to draw as a black box. Can be repeated.",
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A saved model of rules, to draw in place of predicates.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help=f"One of {', '.join(DIAGRAM_FORMATS)}; svg needs Graphviz. "
            "Default: what the suffix of --out names, else dot."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The file. Default: -, which is standard output."),
    ] = None,
    column: options.Columns = None,
) -> None:
    if source is None:
        if level or box or model or format or out:
            raise InputError("name a program or traces to draw, as in: algolearn show heap_sort")
        _list_programs()
        return
    if out and is_standard_output(out):
        out = None
    options.check_outputs(source, out)
    found = _opened(source, options.parse_columns(column), by_decisions=model is not None)
    if box:
        if not isinstance(found, Program):
            raise InputError("traces hold no operations, so --box needs a program")
        found = black_box(at_level(found, level or LEVELS[-1]), *map(_part, box))
    if model:
        from algolearn.models.api import load_model
    diagram = draw(found, level, load_model(model) if model else None)
    if out:
        diagram.save(out, format if format or out.suffix else "dot")
        print(f"Wrote {out}")
    else:
        # These formats are UTF-8 in every locale.
        sys.stdout.buffer.write(diagram.text(format or "dot").encode())


def _opened(source: str, columns: dict[str, Any], by_decisions: bool) -> Program | Traces:
    """A log is drawn with all its states, unless its decisions are to be matched to a model's."""
    if by_decisions or names_program(source) or not (source == "-" or Path(source).exists()):
        return open_source(source, **columns)
    from algolearn.logs.decisions import transitions
    from algolearn.logs.log import Log
    from algolearn.logs.reading import read_traces_or_log

    found = read_traces_or_log(source, Layout.of(columns))
    return transitions(found) if isinstance(found, Log) else found


def _part(text: str) -> str | tuple[int, int]:
    if ":" not in text:
        return text
    try:
        entry, exit = map(int, text.split(":"))
    except ValueError:
        raise InputError(f"a region is two states, as in 11:24, not {text!r}") from None
    return entry, exit


def _list_programs() -> None:
    rows = [
        (name, program.lines, program.graph.cyclomatic_complexity, len(program.graph.feature_names))
        for name, program in BUILT_IN.items()
    ]
    print_blocks(
        Table("Built-in programs", ["program", "lines", "cyclomatic complexity", "features"], rows)
    )
