"""A user's objects on their way to a worker, which may share no disk with the user.

Installed libraries go by name. The user's own functions and classes go by value, be they from a
notebook, a script or a module beside it. Such a pickle is never stored.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any, ForwardRef, Generic, TypeVar

import cloudpickle

from algolearn.compiler.source import source_of
from algolearn.compiler.unit import CachedFunction
from algolearn.errors import CompileError, InputError
from algolearn.machine.program import Program
from algolearn.parameters import signature_of

T = TypeVar("T")

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def is_library(module: str | None) -> bool:
    """Whether the module of this name is installed, so that a worker can import it."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    if module.partition(".")[0] in sys.stdlib_module_names or module.startswith("algolearn."):
        return True
    # Some modules compute their attributes, so they are read as they stand.
    file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
    if module == "algolearn" or not isinstance(file, str) or not file.endswith(".py"):
        return True
    path = PurePath(file)
    return not path.is_absolute() or not _LIBRARY_FOLDERS.isdisjoint(path.parts)


@dataclass(frozen=True)
class Pickled(Generic[T]):
    content: bytes = field(repr=False)
    # The text of the files and notebook cells that the compiler will ask for.
    sources: tuple[tuple[str, tuple[str, ...]], ...] = field(repr=False)

    def open(self) -> T:
        """A new copy, so that nothing which one trial changes reaches the next."""
        for file, lines in self.sources:
            # With no time of change, linecache never looks for the file itself.
            linecache.cache[file] = sum(map(len, lines)), None, list(lines), file
        value: T = pickle.loads(self.content)
        return value


def pickled(value: T) -> Pickled[T]:
    content = io.BytesIO()
    pickler = _Pickler(content)
    with _own_modules_by_value():
        try:
            pickler.dump(value)
        except (AttributeError, RuntimeError, TypeError, pickle.PicklingError) as error:
            raise unsendable(error) from error
    return Pickled(content.getvalue(), tuple(pickler.sources.items()))


def unsendable(error: Exception) -> InputError:
    return InputError(
        f"it cannot be sent to a worker: {error}. Open files, locks and the like must be made "
        "where they are used, not kept in a global variable or an attribute"
    )


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Programs and cached functions go by value too."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, tuple[str, ...]] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Program and not is_library(value.__module__):
            return Program, (value.callable, value.domains, value.test_domains)
        if type(value) is CachedFunction and not is_library(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is FunctionType and not is_library(value.__module__):
            # A function whose text cannot be found can still be run.
            with suppress(CompileError):
                source = source_of(value)
                self.sources.setdefault(source.file, tuple(source.lines))
            with _annotations_that_evaluate(value):
                return super().reducer_override(value)
        if type(value) is ForwardRef:
            # It holds the whole namespace in which its name was not found.
            return ForwardRef, (value.__forward_arg__,)
        if type(value) is CodeType:
            # cloudpickle would drop the file's name, by which the compiler finds the text.
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


@contextmanager
def _annotations_that_evaluate(function: Any) -> Iterator[None]:
    """Since Python 3.14, an annotation's undefined name fails only as cloudpickle reads it."""
    with ExitStack() as stack:
        try:
            function.__annotations__  # noqa: B018
        except NameError:
            stack.callback(setattr, function, "__annotate__", function.__annotate__)
            parameters = signature_of(function, follow_wrapped=False).parameters.values()
            function.__annotations__ = {
                own.name: own.annotation for own in parameters if own.annotation is not own.empty
            }
        yield


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


@contextmanager
def _own_modules_by_value() -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            own = not is_library(name) and getattr(module, "__name__", None) == name
            if own and name not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
