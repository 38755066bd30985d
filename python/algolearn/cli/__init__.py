"""The `algolearn` command: argument parsing and printing."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from algolearn.cli.streams import guarded_stderr, guarded_stdout
from algolearn.errors import AlgolearnError
from algolearn.limits import rarer_collections
from algolearn.version import __version__

# Each is defined under its own name, in the module of that name.
_COMMANDS = {
    "learn": "Learn the branches of a program or of traces, and score the result on each domain.",
    "sample": "Run a program on random inputs and save its traces.",
    "record": "Run a Python function, or emulate a compiled one, and save a log of its memory.",
    "recover": "Write the program that made a log. Exits with 0 only if the program is verified.",
    "shift": "Measure how far apart the domains of a program or of traces lie.",
    "show": "Draw the graph of a program or of traces. With no source, list the built-in programs.",
    "run": "Run a program, and print what it returns or else its first list.",
    "sweep": "Run the trials of a study, or go on where it stopped.",
    "report": "Show a sweep's results, finished or not, and write them as HTML, LaTeX and CSV.",
    "reproduce": "Repeat an experiment of the thesis, or of the paper on GGD.",
}
_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class _Commands(TyperGroup):
    """Lists all commands, but imports only the one that runs."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name, help=text) for name, text in _COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in _COMMANDS:
            with rarer_collections():
                own = getattr(import_module(f"algolearn.cli.{name}"), name)
            group = typer.Typer(**_SETTINGS)
            if isinstance(own, typer.Typer):
                group.add_typer(own, name=name, help=_COMMANDS[name])
            else:
                # So that -3 is a value of `run`, not an option.
                settings = {"ignore_unknown_options": name == "run"}
                group.command(help=_COMMANDS[name], context_settings=settings)(own)
            self.commands.update(typer.main.get_group(group).commands)
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    **_SETTINGS,
)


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
