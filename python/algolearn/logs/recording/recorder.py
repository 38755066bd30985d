"""The recorder: follows a Python function with `sys.settrace`, and keeps its memory.

Python calls a frame's trace function before each line. If a new statement starts there, that is a
step: it gets the statement's label, and each variable that has changed is noted. The calls of
libraries are not followed. Only at the end do the changes become a column for each variable.
"""

import inspect
import sys
from asyncio import CancelledError, Runner, get_running_loop, new_event_loop
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import CodeType, FrameType
from typing import Any

import numpy as np

from algolearn.errors import LimitError
from algolearn.files.object_columns import check_log, numbered, objects
from algolearn.files.snapshots import AS_GIVEN, FROM_CACHE, NOT_PLAIN, UNSET, NotPlain
from algolearn.limits import MAX_LOG_BYTES, MAX_LOG_STEPS, MAX_RECORDED_STEPS, RECORDED_CELLS_A_STEP
from algolearn.logs.log import Log
from algolearn.logs.recording.caches import CacheHits
from algolearn.logs.recording.memory import Changes, Memory
from algolearn.logs.recording.outlines import Outline, is_anonymous, is_own, outline_of
from algolearn.logs.steps import distinct_names, filled

Tracer = Callable[[FrameType, str, Any], Any]

_CONTAINERS = (list, dict, set, deque, np.ndarray)
# When a trace function returns, Python before 3.13 writes `f_locals` back into the variables.
_WRITES_BACK = sys.version_info < (3, 13)


class _StepLimit(BaseException):
    """Ends a run at the step limit. `except Exception` does not catch it."""

    def __init__(self, dropped: Callable[[FrameType], None]) -> None:
        self._dropped = dropped

    def __del__(self) -> None:
        # A bare `except` does catch it, and Python stops tracing once a tracer has raised.
        if frame := sys._getframe().f_back:
            self._dropped(frame)


class LogRecorder:
    """Collects runs. `package` is the top-level package whose code is never a library's.

    Each run starts with the `caches` empty.
    """

    def __init__(self, package: str, caches: Sequence[Any], max_steps: int) -> None:
        self._package, self._max_steps = package, max_steps
        self._caches, self._hits = caches, CacheHits()
        # By the id of a code object, which the entry keeps alive.
        self._outlines: dict[int, tuple[CodeType, Outline | None, int]] = {}
        self._functions: list[Outline] = []
        self._orders: list[dict[str, None]] = []
        # Each frame's function and depth, and each step from which on another frame acts.
        self._frames: list[tuple[int, int]] = []
        self._switches: list[tuple[int, int]] = []
        self._stack: list[int] = []
        # Each step's label.
        self._steps: list[str] = []
        self._returned: dict[int, Any] = {}
        self._raised: dict[int, str] = {}
        self._sizes: list[int] = []
        self._cut: list[bool] = []
        self._changes, self._ending = Changes(), False
        self._snapshots = self._changes.snapshots
        self._stop = self._most_cells = 0

    def run(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        """Add one run, unless it makes no step."""
        self._hits.clear()
        for cached in self._caches:
            cached.cache_clear()
            self._hits.watch(cached)
        first = len(self._steps)
        self._stack, self._stop = [], min(first + self._max_steps, MAX_LOG_STEPS + 1)
        allowance = RECORDED_CELLS_A_STEP * max(self._max_steps, MAX_RECORDED_STEPS)
        self._most_cells = min(self._snapshots.cells + allowance, MAX_LOG_BYTES // 8)
        result = self._follow(function, *arguments)
        if inspect.isgenerator(result):
            self._follow(self._exhaust, result)
        elif inspect.iscoroutine(result) or inspect.isasyncgen(result):
            self._follow_in_event_loop(result)
        check_log(len(self._steps), 0)
        if 8 * self._snapshots.cells > MAX_LOG_BYTES:
            raise LimitError(
                f"the log's values take more than the limit of {MAX_LOG_BYTES:,} bytes"
            )
        if len(self._steps) > first:
            self._sizes.append(len(self._steps) - first)
            # A limit leaves frames open, and so does a stack that is too full for the tracer.
            self._cut.append(bool(self._stack))

    def _follow(self, function: Callable[..., Any], *arguments: Any) -> Any:
        hook = sys.gettrace()
        try:
            sys.settrace(self._enter)
            return function(*arguments)
        except (Exception, SystemExit, CancelledError, _StepLimit):
            # The log shows how the run ended.
            self._ending = False
        finally:
            self._ending = False
            sys.settrace(hook)

    def _exhaust(self, generator: Iterator[Any]) -> None:
        for _ in generator:
            self._ending = False

    def _follow_in_event_loop(self, work: Any) -> None:
        async def exhaust() -> None:
            async for item in work:
                self._ending = False
                # The tracer saw the item in a wrapper of Python's.
                if len(self._steps) - 1 in self._returned:
                    self._note_result(item)

        def follow() -> None:
            with Runner(loop_factory=new_event_loop) as runner:
                self._follow(runner.run, exhaust() if inspect.isasyncgen(work) else work)

        if _has_running_loop():
            # A notebook's thread has one, and can run no other.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(follow).result()
        else:
            follow()

    def __len__(self) -> int:
        """The runs so far."""
        return len(self._sizes)

    def _outline(self, frame: FrameType) -> tuple[CodeType, Outline | None, int]:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        own = is_own(module, code.co_filename, self._package)
        if not own or is_anonymous(code) or not code.co_flags & inspect.CO_OPTIMIZED:
            return code, None, -1
        self._functions.append(outline_of(code, frame.f_globals))
        self._orders.append({})
        return code, self._functions[-1], len(self._functions) - 1

    def _enter(self, frame: FrameType, event: str, _: Any) -> Tracer | None:
        if self._hits:
            self._add_cached_calls()
        key = id(frame.f_code)
        if key not in self._outlines:
            self._outlines[key] = self._outline(frame)
        _, outline, function = self._outlines[key]
        if outline is None:
            return None
        frame.f_trace = tracer = self._tracer(outline, function)
        if outline.shares_lines:
            frame.f_trace_opcodes = True
            # Python 3.12 looks at that flag only here.
            sys.settrace(self._enter)
        self._push(function)
        return tracer

    def _push(self, function: int) -> None:
        self._switches.append((len(self._steps), len(self._frames)))
        self._frames.append((function, len(self._stack)))
        self._stack.append(len(self._frames) - 1)

    def _add_cached_calls(self) -> None:
        """Each is a frame of one step. Python shows neither its arguments nor its result."""
        for wrapped in self._hits.since_last_look():
            code = getattr(wrapped, "__code__", None)
            _, outline, function = self._outlines.get(id(code), (None, None, -1))
            if outline and self._stack and len(self._steps) < self._stop:
                self._push(function)
                self._steps.append(outline.exit_label)
                self._leave(FROM_CACHE, None)

    def _tracer(self, outline: Outline, function: int) -> Tracer:
        """The trace function of one frame."""
        steps, stop = self._steps, self._stop
        snapshots, most_cells = self._snapshots, self._most_cells
        statements, unbinds = outline.statements, outline.unbinds
        memory, hits = Memory(self._changes, self._orders[function], self._hits), self._hits
        note = memory.note
        # The objects that variables were at the last step, where that rules out a change.
        seen: dict[str, Any] = {}
        seen_globals = dict.fromkeys(outline.global_names, UNSET)
        within: frozenset[str] = frozenset()
        exception, outermost = "Exception", not self._stack
        given: dict[str, Any] = {}

        def trace(frame: FrameType, event: str, argument: Any) -> None:
            nonlocal within, exception
            if event == "line" or event == "opcode":
                statement = statements.get(frame.f_lasti)
                if statement is None or (label := statement.label) in within:
                    return
                within = statement.within
            elif event == "return":
                label = outline.exit_label
            else:
                exception = argument[0].__name__
                return
            if hits:
                self._add_cached_calls()
            step, scope = len(steps), frame.f_locals
            if step >= stop or snapshots.cells > most_cells:
                self._end_run()
            steps.append(label)
            for name, value in scope.items():
                if value is not seen.get(name, UNSET):
                    seen[name] = note(step, name, value)
            if unbinds and len(seen) > len(scope):
                for name in [name for name in seen if name not in scope]:
                    del seen[name]
                    note(step, name, UNSET)
            if seen_globals:
                for name, last in seen_globals.items():
                    if (value := frame.f_globals.get(name, UNSET)) is not last:
                        seen_globals[name] = note(step, name, value)
            if outermost and (not given or event == "return"):
                # Not every value has a text, by which a change is told here.
                with suppress(Exception):
                    _watch_arguments(given, frame, event, argument, partial(note, step))
            if event == "return":
                memory.close()
                self._leave(argument, None if frame.f_lasti in outline.endings else exception)

        return _keeping_cells(trace) if outline.has_cells and _WRITES_BACK else trace

    def _end_run(self, *_: object) -> None:
        self._ending = True
        raise _StepLimit(self._end_run_again)

    def _end_run_again(self, frame: FrameType) -> None:
        if self._ending:
            frame.f_trace = self._end_run
            sys.settrace(self._enter)

    def _leave(self, value: Any, exception: str | None) -> None:
        self._stack.pop()
        if self._stack:
            self._switches.append((len(self._steps), self._stack[-1]))
        if exception:
            self._raised[len(self._steps) - 1] = exception
        else:
            self._note_result(value)

    def _note_result(self, value: Any) -> None:
        try:
            self._returned[len(self._steps) - 1] = self._snapshots.take(value)
        except NotPlain:
            self._returned[len(self._steps) - 1] = NOT_PLAIN

    def log(self, domains: tuple[str, ...] | None) -> Log:
        count = len(self._steps)
        check_log(count, len(self._changes.by_name))
        starts, acting = np.array(self._switches).T
        frame = acting.repeat(np.diff(starts, append=count))
        function, depth = np.array(self._frames).T[:, frame]
        states, state = numbered(self._steps)
        returned, raised = filled(count, UNSET), filled(count, None)
        returned[list(self._returned)] = objects(self._returned.values())
        raised[list(self._raised)] = objects(self._raised.values())
        return Log(
            run=np.repeat(np.arange(len(self)), self._sizes),
            run_names=tuple(map(str, range(len(self)))),
            domains=domains,
            state=np.argsort(np.argsort(states))[state],
            state_names=tuple(sorted(states)),
            function=function,
            function_names=distinct_names(outline.name for outline in self._functions),
            depth=depth,
            variables=self._changes.columns(frame),
            order=tuple(map(tuple, self._orders)),
            returned=returned,
            raised=raised,
            cut=np.array(self._cut),
            source_row=np.arange(count),
        )


def _has_running_loop() -> bool:
    try:
        get_running_loop()
    except RuntimeError:
        return False
    return True


def _keeping_cells(trace: Tracer) -> Tracer:
    """A tracer after which Python writes back no value that another thread has since replaced."""

    def keeping(frame: FrameType, event: str, argument: Any) -> None:
        try:
            trace(frame, event, argument)
        finally:
            # This reads the variables anew. Threads switch only at calls and loops, so none runs
            # between here and the writing.
            frame.f_locals  # noqa: B018

    return keeping


def _watch_arguments(
    given: dict[str, Any],
    frame: FrameType,
    event: str,
    result: Any,
    note: Callable[[str, Any], Any],
) -> None:
    """Keeps the containers that a run was given, and at its end notes what the caller is left with.

    That goes without saying if the function returns nothing and the name still has that container,
    or if no change to it could be mistaken for the function's making a new one.
    """
    scope = frame.f_locals
    if not given:
        names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
        given.update(
            {x: (scope[x], _text(scope[x])) for x in names if isinstance(scope.get(x), _CONTAINERS)}
        )
        # This marks the arguments as seen, even if none is a container.
        given[""] = None
    if event != "return":
        return
    for name, own in given.items():
        if not own:
            continue
        value, first = own
        if _text(scope.get(name)) != (last := _text(value)) or (
            result is not None and last != first
        ):
            note(name + AS_GIVEN, value)


def _text(value: Any) -> str:
    """NumPy's own rounds reals and shortens long arrays."""
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)
