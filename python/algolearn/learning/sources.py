"""Sources by name: a built-in program, `file.py:function`, or a path to traces."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from algolearn.errors import AlgolearnError, FileError, InputError, advice
from algolearn.machine.program import Program, as_program
from algolearn.programs import BUILT_IN
from algolearn.storage import PathLike
from algolearn.traces.traces import Traces

AnySource: TypeAlias = Traces | Callable[..., Any] | PathLike


def open_source(source: AnySource, **columns: Any) -> Program | Traces:
    """The program or the traces that `source` is or names. A Python file is run to get them."""
    is_file = isinstance(source, str | os.PathLike) and not names_program(os.fspath(source))
    if columns.get("ignore") and not is_file:
        raise InputError("only the columns of a file of traces or of a log can be ignored")
    if isinstance(source, Traces):
        return source
    if callable(source):
        return as_program(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "a source is a program, a function, Traces, a name or a path, "
            f"not {type(source).__name__}"
        )
    name = os.fspath(source)
    return _open_traces(name, columns) if is_file else open_program(name)


def source_files(source: object) -> list[Path]:
    """The file that the source names, if any: traces, or the file of `file.py:function`."""
    if not isinstance(source, str | os.PathLike):
        return []
    name = os.fspath(source)
    return [Path(file) for file in (name, name.rpartition(":")[0]) if os.path.exists(file)]


def is_source(path: Path, source: object) -> bool:
    """Whether the path is the file that the source names."""
    return os.path.exists(path) and any(map(path.samefile, source_files(source)))


def names_program(source: str) -> bool:
    return source in BUILT_IN or split_reference(source) is not None


def open_program(source: str) -> Program:
    return as_program(open_function(source))


def open_function(source: str) -> Callable[..., Any]:
    """The built-in program or the function that `source` names, in the subset or not."""
    if source in BUILT_IN:
        return BUILT_IN[source]
    if (parts := split_reference(source)) is None:
        hint = advice(source, BUILT_IN)
        raise InputError(f"{source} is not file.py:function or built in; {hint}")
    path, name = parts
    found = run_file(path)
    own = {
        key: value
        for key, value in found.items()
        if callable(value) and inspect.isfunction(inspect.unwrap(value))
        if key == name or value.__module__ == found["__name__"]
    }
    marked = [key for key, value in own.items() if isinstance(value, Program)] or list(own)
    if not name and len(marked) == 1:
        name = marked[0]
    if name not in own:
        problem = f"has no function {name}" if name else "needs a function's name after a colon"
        raise InputError(f"{path} {problem}; it defines {', '.join(own) or 'none'}")
    return own[name]


def open_inputs(source: str) -> object:
    """The value that `file.py:name` names: a list of inputs, or domains."""
    if (parts := split_reference(source)) is None or not parts[1]:
        raise InputError(f"inputs are named as file.py:name, not as {source}")
    path, name = parts
    if name not in (found := run_file(path)):
        raise InputError(f"{path} does not define {name}")
    return found[name]


def split_reference(source: str) -> tuple[Path, str] | None:
    """The file and the name of `file.py:name`."""
    file, _, name = (source, "", "") if source.endswith(".py") else source.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def run_file(path: Path) -> dict[str, object]:
    """The names that the Python file defines."""
    if not path.is_file():
        raise FileError(f"there is no file {path}")
    # As under `python file.py`, the file can import its neighbours.
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        return runpy.run_path(str(path))
    except AlgolearnError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise FileError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)


def _open_traces(source: str, columns: dict[str, Any]) -> Traces:
    if source != "-" and not Path(source).exists():
        hint = advice(source, BUILT_IN)
        raise FileError(f"{source} is neither a file nor a built-in program; {hint}")
    from algolearn.logs.reading import read_traces

    return read_traces(source, **columns)
