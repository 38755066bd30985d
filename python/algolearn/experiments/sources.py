"""Sources by name: a built-in program, `file.py:function`, or a path to traces."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from algolearn.compiler.unit import uncached
from algolearn.errors import AlgolearnError, FileError, InputError, advice
from algolearn.machine.program import Program, as_program
from algolearn.programs import BUILT_IN
from algolearn.storage import PathLike
from algolearn.traces.files import read_traces
from algolearn.traces.traces import Traces

AnySource: TypeAlias = Traces | Callable[..., Any] | PathLike


def open_source(source: AnySource, **columns: Any) -> Program | Traces:
    """The program or the traces that `source` is or names. A Python file is run to get them."""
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
    return open_program(name) if names_program(name) else _open_traces(name, columns)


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
    return source in BUILT_IN or _split(source) is not None


def open_program(source: str) -> Program:
    if source in BUILT_IN:
        return BUILT_IN[source]
    if (parts := _split(source)) is None:
        hint = advice(source, BUILT_IN)
        raise InputError(f"{source} is not file.py:function or built in; {hint}")
    path, name = parts
    found = _execute(path)
    own = {
        key: value
        for key, value in found.items()
        if isinstance(value, Program) or inspect.isfunction(uncached(value))
        if key == name or value.__module__ == found["__name__"]
    }
    marked = [key for key, value in own.items() if isinstance(value, Program)] or list(own)
    if not name and len(marked) == 1:
        name = marked[0]
    if name not in own:
        problem = f"has no function {name}" if name else "needs a function's name after a colon"
        raise InputError(f"{path} {problem}; it defines {', '.join(own) or 'none'}")
    return as_program(own[name])


def _split(source: str) -> tuple[Path, str] | None:
    file, _, name = (source, "", "") if source.endswith(".py") else source.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def _execute(path: Path) -> dict[str, object]:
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
    if not Path(source).exists():
        hint = advice(source, BUILT_IN)
        raise FileError(f"{source} is neither a file nor a built-in program; {hint}")
    return read_traces(source, **columns)
