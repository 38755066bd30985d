"""The objects that a study names as `file.py:name`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from algolearn.errors import InputError, advice
from algolearn.learning.sources import run_file, split_reference


def is_reference(given: object) -> bool:
    return isinstance(given, str | Path) and split_reference(os.fspath(given).strip()) is not None


class References:
    """Each file runs once, however many of its names the study uses."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[Path, dict[str, object]] = {}

    def resolve(self, given: Any) -> Any:
        """The object that `file.py:name` stands for, and anything else as it is."""
        parts = split_reference(os.fspath(given).strip()) if is_reference(given) else None
        if parts is None:
            return given
        file, name = parts
        if not name:
            raise InputError(f"{file} needs a name after a colon, as in {file}:name")
        path = (self.folder / file).resolve()
        if path not in self._files:
            with neighbours(path.parent):
                self._files[path] = run_file(self.folder / file)
        if name not in (found := self._files[path]):
            public = [key for key in found if not key.startswith("_")]
            raise InputError(f"{file} does not define {name}; {advice(name, public)}")
        return found[name]


@contextmanager
def neighbours(folder: Path) -> Iterator[list[Path]]:
    """Import the modules of `folder` afresh in the block. The list then gets their files.

    Otherwise a long-lived process would keep the first helper of that name that it ever saw.
    """
    own = {file.stem for file in folder.glob("*.py")}
    own |= {file.parent.name for file in folder.glob("*/__init__.py")}
    own -= {"algolearn", "__main__", *sys.stdlib_module_names}

    def take() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in [*sys.modules] if name.split(".")[0] in own}

    hidden, files = take(), list[Path]()
    try:
        yield files
    finally:
        files += [Path(module.__file__) for module in take().values() if module.__file__]
        sys.modules.update(hidden)
