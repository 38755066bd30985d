"""Options that several commands share, and the parsing of their values."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from algolearn.cli.streams import print_to_stderr
from algolearn.errors import InputError
from algolearn.files.arrays import Label
from algolearn.files.layout import LOG_KEYS, LOG_ROLES
from algolearn.files.sources import FORMATS
from algolearn.learning.sources import is_source, names_program, open_function, open_inputs
from algolearn.machine.program import Program
from algolearn.sampling.domains import PRESETS, Domain
from algolearn.storage import check_writable, is_standard_output

SourceName = Annotated[
    str, typer.Argument(help="A built-in program, file.py:function, or a path to traces or a log.")
]
ProgramName = Annotated[str, typer.Argument(help="A built-in program, or file.py:function.")]
DomainTexts = Annotated[
    list[str] | None,
    typer.Option(
        "--domain",
        metavar="DOMAIN",
        help=f"MEAN,STD or MEAN,STD,LENGTH_MEAN,LENGTH_STD, or a preset ({', '.join(PRESETS)}). "
        "Can be repeated. Default: the program's own domains, else the preset values.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help=f"Names a file's column for {', '.join(LOG_ROLES)}, or lists features=A,B. "
        "Can be repeated.",
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME,...", help="Leave these columns of the file out. Can be repeated."),
]
LogFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help=f"The log's format: {', '.join(FORMATS)}. Default: as its name says.",
    ),
]
InputsName = Annotated[
    str | None,
    typer.Option(
        "--inputs",
        metavar="FILE.py:NAME",
        help="A list of argument tuples, or domains, that a Python file defines. "
        ":NAME alone is looked up in the function's file.",
    ),
]
SignatureText = Annotated[
    str | None,
    typer.Option(
        "--signature",
        metavar="PROTOTYPE",
        help="The C prototype of LIBRARY:FUNCTION, as in 'int f(int a[n], int n)'.",
    ),
]
RowCount = Annotated[int, typer.Option(help="Rows to sample for each domain of a program.")]
Balanced = Annotated[bool, typer.Option("--balanced", help="Even out the rows of the branches.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, typer.Option(help="Threads to use. Default: one for each core.")]
MaxSteps = Annotated[int, typer.Option(help="The most steps that one run may take.")]


def parse_domains(texts: list[str] | None) -> tuple[list[Domain] | None, list[Domain] | None]:
    """The domains to train on, and those that only the test sees. None means the program's own."""
    if not texts:
        return None, None
    train: list[Domain] = []
    unseen: list[Domain] = []
    for text in texts:
        if preset := PRESETS.get(text.strip().lower()):
            train += preset.train
            unseen += preset.unseen
            continue
        try:
            numbers = [float(part) for part in text.split(",")]
        except ValueError:
            numbers = []
        if len(numbers) not in (2, 4):
            raise InputError(
                f"the domain {text!r} is neither two or four numbers, as in 0,100,20,5, "
                f"nor a preset ({', '.join(PRESETS)})"
            )
        train.append(Domain(*numbers))
    return list(dict.fromkeys(train)), [d for d in dict.fromkeys(unseen) if d not in train]


def domains_to_sample(program: Program, texts: list[str] | None, unseen: bool) -> dict[Label, Any]:
    from algolearn.learning.splits import ProgramDomains

    domains = ProgramDomains.of(program, *parse_domains(texts))
    return domains.both if unseen else domains.train


def parse_columns(texts: list[str] | None) -> dict[str, Any]:
    """The roles of columns, as `read_traces` and `read_log` take them."""
    columns: dict[str, Any] = {}
    for text in texts or []:
        role, equals, name = (part.strip() for part in text.partition("="))
        if role not in LOG_KEYS or not (equals if role == "features" else name):
            raise InputError(
                f"--column takes ROLE=NAME, with the role {', '.join(LOG_ROLES)} or features, "
                f"not {text!r}"
            )
        if role == "features":
            columns.setdefault(role, []).extend(filter(None, map(str.strip, name.split(","))))
        else:
            columns[role] = name
    return columns


def log_options(
    columns: list[str] | None, ignore: list[str] | None, format: str | None
) -> dict[str, Any]:
    """The options of `read_log`, from `Columns`, `Ignore` and `LogFormat`."""
    return parse_columns(columns) | {"ignore": parse_names(ignore), "format": format}


def parse_names(texts: list[str] | None) -> list[str]:
    return [name.strip() for text in texts or [] for name in text.split(",")]


def function_to_record(source: str, signature: str | None) -> Callable[..., Any]:
    """The Python function that the source names, or with a `SignatureText` the compiled one."""
    file, _, name = source.rpartition(":")
    if signature is None:
        if names_binary(source):
            raise InputError(
                f"{source} needs its C prototype: --signature 'int f(int a[n], int n)'"
            )
        return open_function(source)
    if not file or not name:
        raise InputError(f"--signature goes with LIBRARY:FUNCTION, not with {source}")
    from algolearn.binaries.function import binary

    return binary(file, name, signature)


def names_binary(source: str) -> bool:
    """Whether it is LIBRARY:FUNCTION, and no file's own name."""
    file = source.rpartition(":")[0]
    return os.path.isfile(file) and not names_program(source) and not os.path.exists(source)


def inputs_to_record(program: str, domains: list[str] | None, inputs: str | None) -> Any:
    """The inputs of `record`, from `DomainTexts` and `InputsName`. None means its own."""
    if inputs is None:
        return parse_domains(domains)[0]
    if domains:
        raise InputError("--inputs and --domain both say what to run; give one of them")
    file = program if program.endswith(".py") else program.rpartition(":")[0]
    return open_inputs(file + inputs if inputs.startswith(":") else inputs)


def check_outputs(source: str, *paths: Path | None) -> None:
    """Refuse, before any work, the files that a command must not or cannot write.

    If one of them is standard output, all that the command prints goes to standard error.
    """
    outputs = [path for path in paths if path]
    for path in outputs:
        check_writable(path)
        if is_standard_output(path):
            print_to_stderr()
        elif is_source(path, source):
            raise InputError(f"{path} is the source, and would be overwritten; name another file")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"two outputs name one file: {' and '.join(map(str, outputs))}")
