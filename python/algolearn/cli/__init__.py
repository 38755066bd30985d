"""The `algolearn` command: argument parsing and printing."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from algolearn.cli.learn import learn
from algolearn.cli.record import record
from algolearn.cli.recover import recover
from algolearn.cli.report import report
from algolearn.cli.reproduce import reproduce
from algolearn.cli.run import run
from algolearn.cli.sample import sample
from algolearn.cli.shift import shift
from algolearn.cli.show import show
from algolearn.cli.streams import guarded_stderr, guarded_stdout
from algolearn.cli.sweep import sweep
from algolearn.errors import AlgolearnError
from algolearn.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(learn)
app.command()(sample)
app.command()(record)
app.command()(recover)
app.command()(shift)
app.command()(show)
# So that -3 is a value, not an option.
app.command(context_settings={"ignore_unknown_options": True})(run)
app.command()(sweep)
app.command()(report)
app.add_typer(reproduce, name="reproduce")


def _print_version(wanted: bool) -> None:
    if wanted:
        from algolearn.kernels import backends

        print(f"algolearn {__version__}")
        for name, description in backends().items():
            print(f"{name}: {description}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show version and back ends."
        ),
    ] = False,
) -> None:
    """Learn algorithms from traces of their memory."""


def main(arguments: list[str] | None = None) -> None:
    # Else Python ends by searching all of PyTorch's objects for garbage, which takes a second.
    atexit.register(gc.freeze)
    with guarded_stderr():
        try:
            with guarded_stdout():
                app(arguments, prog_name="algolearn")
        except AlgolearnError as error:
            print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            sys.exit(1)
