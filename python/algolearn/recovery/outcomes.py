"""Runs a function as plain Python for a bounded number of lines, and keeps all that it did."""

import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from algolearn.recovery.replay import unshared
from algolearn.synthesis.terms.examples import same


class Outcome(NamedTuple):
    """What a call returned or the exception that it raised, and its arguments afterwards."""

    result: Any
    exception: str | None
    arguments: list[Any]
    lines: int = 0

    def agrees(self, other: "Outcome") -> bool:
        if self.exception or other.exception:
            return self.exception == other.exception
        return same(self.result, other.result) and same(self.arguments, other.arguments)


class _TooLong(BaseException):
    pass


def outcome_of(
    function: Callable[..., Any], arguments: Sequence[Any], lines: int
) -> Outcome | None:
    """None if it takes more lines than that, or more stack or memory than there is."""
    own, hook, most = unshared(list(arguments)), sys.gettrace(), lines

    def count(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        if (lines := lines - 1) < 0 and event == "line":
            raise _TooLong
        return count

    try:
        sys.settrace(count)
        result = function(*own)
    except (_TooLong, RecursionError, MemoryError):
        return None
    except Exception as error:
        return Outcome(None, type(error).__name__, own, most - lines)
    finally:
        sys.settrace(hook)
    return Outcome(result, None, own, most - lines)
