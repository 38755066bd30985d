"""Every error that a user can cause.

All derive from `AlgolearnError`, which the command prints as a message. Any other exception is a
bug of ours, and keeps its traceback.
"""

import difflib
from collections.abc import Collection


class AlgolearnError(Exception):
    """The base of all errors that come from a user's program, data or request."""


class InputError(AlgolearnError, ValueError):
    """An argument or a table has a value that makes no sense."""


class FileError(AlgolearnError):
    """A file is missing, unwritable, or does not hold what it should."""


class LimitError(AlgolearnError):
    """A request goes past a documented limit."""


class CompileError(AlgolearnError):
    """A function leaves the subset of Python that compiles to graphs."""


class GraphError(AlgolearnError):
    """A graph breaks the definition of a computation graph."""


class RunError(AlgolearnError):
    """A run stopped early. `cause` names why, as in "overflow" or "step_limit"."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class TrainingError(AlgolearnError):
    """Training cannot start, or cannot go on."""


class BackendError(AlgolearnError):
    """This build or this machine lacks the back end that a call needs."""


def unknown(what: str, name: object, known: Collection[str]) -> InputError:
    """The error for a mistyped name."""
    return InputError(f"unknown {what} {name!r}; {advice(name, known)}")


def advice(name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), list(known), 1)
    return f"did you mean {close[0]}?" if close else f"choose from: {', '.join(known)}"
