"""Runs a function as plain Python, and keeps all that it did.

A made-up input, or a wrong program, may never come to an end. So a trace function counts the lines
that are run, and stops the call at a limit.
"""

import gc
import sys
import time
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from algolearn.synthesis.terms.values import same, unshared

# A loop that squares a number takes forever in few lines, so there is a limit on time too.
_SECONDS = 0.05
_SECONDS_FOR_A_LINE = 5e-6


class CallOutcome(NamedTuple):
    """What a call returned or the exception that it raised, and its arguments afterwards."""

    result: Any
    exception: str | None
    arguments: list[Any]
    lines: int = 0

    def agrees(self, other: "CallOutcome") -> bool:
        if self.exception or other.exception:
            return self.exception == other.exception
        return same(self.result, other.result) and same(self.arguments, other.arguments)


class _TooLong(BaseException):
    pass


def outcome_of(
    function: Callable[..., Any], arguments: Sequence[Any], lines: int
) -> CallOutcome | None:
    """None if it takes more lines than that, far longer than those should, or too much memory."""
    copies = unshared(list(arguments))
    hook = sys.gettrace()
    most = lines
    seconds = _SECONDS + _SECONDS_FOR_A_LINE * lines
    late, deadline = time.perf_counter() + seconds, time.thread_time() + seconds

    def count(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        lines -= 1
        # The clock is quicker to read than the time that this thread has had.
        slow = time.perf_counter() > late and time.thread_time() > deadline
        if (lines < 0 or slow) and event == "line":
            raise _TooLong
        return count

    result, exception = None, None
    # A collection would run others' finalizers under the hook. `_TooLong` is lost in those, and
    # the hook with it.
    collecting = gc.isenabled()
    try:
        gc.disable()
        sys.settrace(count)
        result = function(*copies)
    except (_TooLong, RecursionError, MemoryError):
        return None
    except Exception as error:
        # Nothing is called here, since the hook would count its lines too, and might stop it.
        exception = type(error).__name__
    finally:
        sys.settrace(hook)
        if collecting:
            gc.enable()
    return CallOutcome(result, exception, copies, most - lines)
