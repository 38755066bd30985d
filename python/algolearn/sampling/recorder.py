"""The recorder: follows a Python function with `sys.settrace`, and keeps its memory."""

import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from algolearn.errors import LimitError
from algolearn.limits import MAX_LOG_BYTES, MAX_LOG_STEPS, MAX_RECORDED_STEPS, RECORDED_CELLS_A_STEP
from algolearn.sampling.statements import Outline, is_anonymous, outline_of
from algolearn.traces.log import Log
from algolearn.traces.snapshots import UNSET, NotPlain, Snapshots
from algolearn.traces.steps import check_log, distinct_names, filled, numbered, objects

Memory = dict[str, Any]
Tracer = Callable[[FrameType, str, Any], Any]

_LIBRARIES = (
    "<frozen ",
    *(os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib", "platlib")),
    *(os.path.join(path, "") for path in (*site.getsitepackages(), site.getusersitepackages())),
)
_CODE = (FunctionType, ModuleType, type)


class _Cut(BaseException):
    """Ends a run at the step limit. `except Exception` does not catch it."""

    def __init__(self, dropped: Callable[[FrameType], None]) -> None:
        self._dropped = dropped

    def __del__(self) -> None:
        # A bare `except` does catch it, and Python stops tracing once a tracer has raised.
        if frame := sys._getframe().f_back:
            self._dropped(frame)


class Recorder:
    """Collects runs. `package` is the top-level package whose code is never a library's."""

    def __init__(self, package: str, max_steps: int) -> None:
        self._package, self._max_steps = package, max_steps
        # By the id of a code object, which the entry keeps alive.
        self._outlines: dict[int, tuple[CodeType, Outline | None, int]] = {}
        self._functions: list[Outline] = []
        # Each step's label, function, depth and memory.
        self._steps: list[tuple[Any, ...]] = []
        self._returned: dict[int, Any] = {}
        self._raised: dict[int, str] = {}
        self._sizes: list[int] = []
        self._cut: list[bool] = []
        self._snapshots, self._ending = Snapshots(), False
        self._depth = self._stop = self._most_cells = 0

    def run(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        """Add one run, unless it makes no step."""
        first = len(self._steps)
        self._depth, self._stop = 0, min(first + self._max_steps, MAX_LOG_STEPS + 1)
        cells = self._snapshots.cells + RECORDED_CELLS_A_STEP * max(
            self._max_steps, MAX_RECORDED_STEPS
        )
        self._most_cells = min(cells, MAX_LOG_BYTES // 8)
        hook = sys.gettrace()
        try:
            sys.settrace(self._enter)
            result = function(*arguments)
            if inspect.isgenerator(result):
                for _ in result:
                    self._ending = False
        except (Exception, SystemExit, _Cut):
            # The log shows how the run ended.
            self._ending = False
        finally:
            self._ending = False
            sys.settrace(hook)
        check_log(len(self._steps), 0)
        if 8 * self._snapshots.cells > MAX_LOG_BYTES:
            raise LimitError(
                f"the log's values take more than the limit of {MAX_LOG_BYTES:,} bytes"
            )
        if len(self._steps) > first:
            self._sizes.append(len(self._steps) - first)
            # A limit leaves frames open, and so does a stack that is too full for the tracer.
            self._cut.append(self._depth > 0)

    def __len__(self) -> int:
        """The runs so far."""
        return len(self._sizes)

    def _outline(self, frame: FrameType) -> tuple[CodeType, Outline | None, int]:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package == "algolearn":
            own = module.startswith("algolearn.programs.")
        else:
            own = package == self._package or not code.co_filename.startswith(_LIBRARIES)
        if not own or is_anonymous(code) or not code.co_flags & inspect.CO_OPTIMIZED:
            return code, None, -1
        self._functions.append(outline_of(code, frame.f_globals))
        return code, self._functions[-1], len(self._functions) - 1

    def _enter(self, frame: FrameType, event: str, _: Any) -> Tracer | None:
        key = id(frame.f_code)
        if key not in self._outlines:
            self._outlines[key] = self._outline(frame)
        _, outline, function = self._outlines[key]
        if outline is None:
            return None
        frame.f_trace = tracer = self._tracer(outline, function, self._depth)
        if outline.shares_lines:
            frame.f_trace_opcodes = True
            # Python 3.12 looks at that flag only here.
            sys.settrace(self._enter)
        self._depth += 1
        return tracer

    def _tracer(self, outline: Outline, function: int, depth: int) -> Tracer:
        """The trace function of one frame."""
        steps, statements, stop = self._steps, outline.statements, self._stop
        snapshots, most_cells = self._snapshots, self._most_cells
        memory: Memory = {}
        within: frozenset[str] = frozenset()
        exception = "Exception"

        def trace(frame: FrameType, event: str, argument: Any) -> None:
            nonlocal memory, within, exception
            if event == "return":
                label = outline.exit_label
            elif event == "exception":
                exception = argument[0].__name__
                return
            else:
                statement = statements.get(frame.f_lasti)
                if statement is None or statement.label in within:
                    return
                label, within = statement.label, statement.within
            if len(steps) >= stop or snapshots.cells > most_cells:
                self._end_run()
            before, memory = memory, {}
            _remember(snapshots, frame.f_locals, outline.local_names, before, memory)
            if outline.global_names:
                _remember(snapshots, frame.f_globals, outline.global_names, before, memory)
            steps.append((label, function, depth, memory))
            if event == "return":
                self._leave(argument, None if frame.f_lasti in outline.endings else exception)

        return trace

    def _end_run(self, *_: object) -> None:
        self._ending = True
        raise _Cut(self._end_run_again)

    def _end_run_again(self, frame: FrameType) -> None:
        if self._ending:
            frame.f_trace = self._end_run
            sys.settrace(self._enter)

    def _leave(self, value: Any, exception: str | None) -> None:
        self._depth -= 1
        if exception:
            self._raised[len(self._steps) - 1] = exception
        else:
            with suppress(NotPlain):
                self._returned[len(self._steps) - 1] = self._snapshots.take(value)

    def log(self, domains: tuple[str, ...] | None) -> Log:
        count = len(self._steps)
        labels, functions, depths, memories = ([x[j] for x in self._steps] for j in range(4))
        order: list[dict[str, None]] = [{} for _ in self._functions]
        for function, keys in dict.fromkeys(zip(functions, map(tuple, memories), strict=True)):
            order[function].update(dict.fromkeys(keys))
        names = dict.fromkeys(chain(*order))
        check_log(count, len(names))
        states, state = numbered(labels)
        returned, raised = filled(count, UNSET), filled(count, None)
        returned[list(self._returned)] = objects(self._returned.values())
        raised[list(self._raised)] = objects(self._raised.values())
        return Log(
            run=np.repeat(np.arange(len(self)), self._sizes),
            run_names=tuple(map(str, range(len(self)))),
            domains=domains,
            state=np.argsort(np.argsort(states))[state],
            state_names=tuple(sorted(states)),
            function=np.array(functions),
            function_names=distinct_names(outline.name for outline in self._functions),
            depth=np.array(depths),
            variables={name: objects([x.get(name, UNSET) for x in memories]) for name in names},
            order=tuple(map(tuple, order)),
            returned=returned,
            raised=raised,
            cut=np.array(self._cut),
            source_row=np.arange(count),
        )


def _remember(
    snapshots: Snapshots, scope: Any, names: Sequence[str], before: Memory, memory: Memory
) -> None:
    """Put snapshots of those names in memory that hold plain data, or objects with such fields."""
    for name in names:
        value = scope.get(name, UNSET)
        if value is UNSET:
            continue
        old = before.get(name, UNSET)
        if value is old:
            memory[name] = old
        elif not isinstance(value, _CODE):
            try:
                memory[name] = snapshots.take(value, old)
            except NotPlain:
                _remember_fields(snapshots, name, value, before, memory)


def _remember_fields(
    snapshots: Snapshots, name: str, value: object, before: Memory, memory: Memory
) -> None:
    module = sys.modules.get(type(value).__module__)
    if callable(value) or (getattr(module, "__file__", None) or "").startswith(_LIBRARIES):
        return
    for field, item in getattr(value, "__dict__", {}).items():
        with suppress(NotPlain):
            key = f"{name}.{field}"
            memory[key] = snapshots.take(item, before.get(key, UNSET))
