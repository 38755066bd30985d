"""Cuts a log into frames, and lays out each function's steps as rows, frame after frame.

A step that makes calls becomes several rows: the logged one, and one after each call, which has the
call's result in a variable of its own. So every pair of neighbouring rows is one edge of the graph,
and an edge either makes one call or none.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algolearn.files.object_columns import Objects, is_set
from algolearn.ir.digraphs import back_edges
from algolearn.logs.log import UNSET, Log
from algolearn.recovery.observe.cuts import surely_cut
from algolearn.rows import Indices, Mask

# The roles of points. A `for` loop makes the calls of its header on ENTERING it. A frame that was
# logged with no `return` reaches the END after its last step.
PLAIN = ""
ENTERING = "entering"
RETURN = "return"
RAISE = "raise"
END = "end"
# What a program raises when its input is invalid, though it has no `raise` for it.
IMPLICIT_EXCEPTIONS = (
    "IndexError",
    "KeyError",
    "TypeError",
    "AttributeError",
    "UnboundLocalError",
    "RecursionError",
    "OverflowError",
    "MemoryError",
    "StopIteration",
    "ZeroDivisionError",
)
# A statement that makes more calls than this makes them in a loop of its own.
MOST_CALLS = 8


class ProgramPoint(NamedTuple):
    """A node of a function's graph: a state, after some of its calls. Each exit has its own."""

    state: str
    calls: tuple[str, ...] = ()
    role: str = PLAIN
    before: "ProgramPoint | None" = None
    exception: str = ""

    @property
    def is_exit(self) -> bool:
        return self.role in (RETURN, RAISE, END)

    def __str__(self) -> str:
        return "the end" if self.role == END else self.state


@dataclass
class FunctionRows:
    """One function's rows. `point` holds positions in `points`, and `step` those in the log."""

    name: str
    variables: tuple[str, ...]
    points: list[ProgramPoint]
    point: Indices
    step: Indices
    run: Indices
    frame: Indices
    # The frame that the edge from a row calls, or -1.
    callee: Indices
    columns: dict[str, Objects]
    inputs: tuple[str, ...]
    results: list[str] = field(default_factory=list)

    @cached_property
    def first(self) -> Mask:
        return np.asarray(np.diff(self.frame, prepend=-1) != 0)

    @cached_property
    def last(self) -> Mask:
        return np.roll(self.first, -1)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The variables that a frame starts with. A few frames may have lost their start."""
        return tuple(x for x in self.variables if is_set(self.columns[x][self.first]).mean() > 0.8)


def result_name(caller: ProgramPoint, callee: str) -> str:
    """The variable that takes the result of the call from this point."""
    return f"<result {caller.state} {len(caller.calls)} {callee}>"


class Frames:
    """The frames of a log, in the order in which they start, and the rows of each function."""

    def __init__(self, log: Log, inputs: tuple[str, ...] = ()) -> None:
        """`inputs` are the variables that come from outside, and that no edge changes."""
        assert log.state is not None
        self.log, self._state, self.inputs = log, log.state, inputs
        self._previous = _previous_steps(log)
        starts = self._previous < 0
        self.first_step = np.flatnonzero(starts)
        by_depth = np.argsort(log.depth, kind="stable")
        self.of_step = np.empty(len(log), np.int64)
        # In order of depth, a step belongs to the latest frame that started.
        started = (np.cumsum(starts) - 1)[by_depth][starts[by_depth]]
        self.of_step[by_depth] = started[np.cumsum(starts[by_depth]) - 1]
        self.last_step = np.zeros(len(self.first_step), np.int64)
        self.last_step[self.of_step] = np.arange(len(log))
        self.function = log.function[self.first_step]
        self.caller_step = _caller_steps(log, self.first_step)
        self.returned = log.returned[self.last_step]
        self.raised = log.raised[self.last_step]
        self.first_row, self.last_row = np.zeros((2, len(self.first_step)), np.int64)
        self.functions = {
            log.function_names[k]: self._rows(k) for k in dict.fromkeys(self.function.tolist())
        }
        outermost = self.function[log.depth[self.first_step] == 0]
        self.entry = log.function_names[np.bincount(outermost).argmax()]

    def name_of(self, frame: int) -> str:
        return str(self.log.function_names[self.function[frame]])

    def _ending(self, frames: Indices) -> Mask:
        """Which frames of one function end with no `return` to say so."""
        if is_set(self.returned[frames]).any():
            return np.zeros(len(frames), bool)
        cut = surely_cut(self.log, self.last_step[frames], self._previous[self._previous >= 0])
        return np.asarray(~cut & ~self.raised[frames].astype(bool))

    def _rows(self, function: int) -> FunctionRows:
        log = self.log
        frames = np.flatnonzero(self.function == function)
        steps = np.flatnonzero(log.function == function)
        steps = steps[np.argsort(self.of_step[steps], kind="stable")]
        # An exception that comes from a call is no step of the caller's.
        passed_on = log.raised[steps].astype(bool) & log.raised[steps - 1].astype(bool)
        steps = steps[~(passed_on & (log.depth[steps - 1] > log.depth[steps]))]
        called = np.flatnonzero(self.caller_step >= 0)
        called = called[log.function[self.caller_step[called]] == function]
        calls = np.bincount(self.caller_step[called], minlength=len(log))[steps]
        ends = np.isin(steps, self.last_step[frames[self._ending(frames)]])
        counts = 1 + calls + ends
        step = np.repeat(steps, counts)
        starts = np.cumsum(counts) - counts
        row_of = np.zeros(len(log), np.int64)
        row_of[steps] = starts
        names = log.variables_of(function)
        rows = FunctionRows(
            log.function_names[function],
            names,
            [ProgramPoint(name) for name in log.state_names],
            self._state[step],
            step,
            log.run[step],
            self.of_step[step],
            np.full(len(step), -1),
            {name: log.variables[name][step] for name in names},
            self.inputs,
        )
        self.first_row[frames], self.last_row[frames] = map(np.flatnonzero, (rows.first, rows.last))
        numbers = {point: k for k, point in enumerate(rows.points)}
        self._add_calls(rows, numbers, called, row_of, self._entering(steps, calls > 0))
        self._add_exits(rows, numbers, frames, (starts + counts - 1)[ends])
        rows.points = list(numbers)
        return rows

    def _entering(self, steps: Indices, calling: Mask) -> set[int]:
        """The states of loop headers that make calls on the way in, and never when going round."""
        if not calling.any():
            return set()
        state, previous = self._state[steps], self._previous[steps]
        before = np.where(previous >= 0, self._state[previous], -1)
        edges = [(x, y) for x, y in np.unique(np.column_stack([before, state]), axis=0).tolist()]
        back = back_edges(edges, -1)
        found = set()
        for head in {y for _, y in back} & set(state[calling].tolist()):
            again = np.isin(before, [x for x, y in back if y == head])
            if (calling != again)[state == head].all():
                found.add(head)
        return found

    def _add_calls(
        self,
        rows: FunctionRows,
        numbers: dict[ProgramPoint, int],
        called: Indices,
        row_of: Indices,
        entering: set[int],
    ) -> None:
        calls_of: dict[int, list[int]] = {}
        for frame, step in zip(called.tolist(), self.caller_step[called].tolist(), strict=True):
            calls_of.setdefault(step, []).append(frame)
        for step, frames in calls_of.items():
            row = int(row_of[step])
            state = int(self._state[step])
            point = ProgramPoint(
                self.log.state_names[state], role=ENTERING if state in entering else PLAIN
            )
            # The results are still there for the step that returns.
            end = row + len(frames) + 1
            if end < len(rows.step) and not rows.first[end] and rows.last[end]:
                end += 1
            for k, frame in enumerate(frames):
                rows.point[row + k] = numbers.setdefault(point, len(numbers))
                rows.callee[row + k] = frame
                callee = self.name_of(frame)
                if self.returned[frame] is not UNSET and k < MOST_CALLS:
                    if (name := result_name(point, callee)) not in rows.columns:
                        rows.columns[name] = np.full(len(rows.step), UNSET, object)
                        rows.results.append(name)
                    for later in range(row + k + 1, end):
                        rows.columns[name][later] = self.returned[frame]
                point = point._replace(calls=(*point.calls, callee)[: MOST_CALLS + 1])
            if state in entering:
                point = ProgramPoint(point.state)
            rows.point[row + len(frames)] = numbers.setdefault(point, len(numbers))

    def _add_exits(
        self, rows: FunctionRows, numbers: dict[ProgramPoint, int], frames: Indices, ends: Indices
    ) -> None:
        points = list(numbers)
        ending = set(ends.tolist())
        for frame, row in zip(frames.tolist(), self.last_row[frames].tolist(), strict=True):
            point = points[rows.point[row]]
            before = None if rows.first[row] else points[rows.point[row - 1]]
            if row in ending:
                point = ProgramPoint("", role=END, before=before)
            elif rows.step[row] != self.last_step[frame] or point.calls:
                continue
            elif self.raised[frame]:
                point = ProgramPoint(
                    point.state, role=RAISE, before=before, exception=self.raised[frame]
                )
            elif self.returned[frame] is not UNSET:
                point = ProgramPoint(point.state, role=RETURN, before=before)
            rows.point[row] = numbers.setdefault(point, len(numbers))


def _previous_steps(log: Log) -> Indices:
    """As the log has them. With no `return`, a state that never comes again starts a frame too."""
    assert log.state is not None
    previous = log.previous.copy()
    state = log.state
    inner = log.depth > 0
    for function in np.unique(log.function[inner]):
        steps = (log.function == function) & inner
        if is_set(log.returned[steps]).any():
            continue
        ends = np.setdiff1d(np.flatnonzero(steps), previous[steps])
        linked = np.flatnonzero(steps & (previous >= 0))
        starting = np.isin(state[linked], state[steps & (previous < 0)])
        after_an_end = np.isin(state[previous[linked]], state[ends])
        # An end that ever leads to another state than the first is no sure end.
        unsure = state[previous[linked[after_an_end & ~starting]]]
        again = starting & after_an_end & ~np.isin(state[previous[linked]], unsure)
        previous[linked[again & (state[previous[linked]] != state[linked])]] = -1
    return previous


def _caller_steps(log: Log, first_steps: Indices) -> Indices:
    """For each frame, the latest step of its run that is one level further out, or -1."""
    by_depth = np.argsort(log.depth, kind="stable")
    keys = log.depth[by_depth] * len(log) + by_depth
    outer = log.depth[first_steps] - 1
    found = by_depth[np.searchsorted(keys, outer * len(log) + first_steps) - 1]
    sound = (log.depth[found] == outer) & (log.run[found] == log.run[first_steps])
    return np.where(sound & (found < first_steps), found, -1)
