"""Replays a log: runs a draft beside each run, and says where the two first differ.

A row is wrong only if the log contradicts it: the program leads from the row before it to the row
after it, and would not get there from the row's own values. Any other may be a rare branch.

With no states, a step that changes nothing may be in the log or not. There the program agrees with
a run if each function's memory goes through the same values in the same order, and both end alike.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import count, islice, repeat, takewhile
from typing import Any

import numpy as np

from algolearn.files.object_columns import objects
from algolearn.files.snapshots import AS_GIVEN
from algolearn.logs.log import UNSET, Log
from algolearn.recovery.draft import Draft
from algolearn.recovery.observe.frames import END, IMPLICIT_EXCEPTIONS, ProgramPoint
from algolearn.recovery.observe.log_steps import run_bounds
from algolearn.recovery.verify.interpreter import (
    HOLE,
    DraftInterpreter,
    Frame,
    Raised,
    Unexplained,
    Variables,
)
from algolearn.synthesis.terms.values import MUTABLE, same, unshared

# The most wrong rows in a row that can be told from a branch that the program lacks.
LONGEST_BURST = 3
# With no states the program may take this many steps, most of them silent, for each logged one.
_STEPS_FOR_A_STEP = 20
_UNSETS = repeat(UNSET)
# For some rows, the state and variables that the program has there.
Corrections = dict[int, tuple[str, Variables]]


class ReplayStatus(Enum):
    WHOLE = "the program ends as the run does"
    CUT = "the log stops, and the program goes on"
    FAILED = "the run fails on an invalid input, where the program goes on or fails otherwise"
    DEPARTS = "the log goes another way"
    UNEXPLAINED = "the program comes to something that nothing explains"


@dataclass
class RunReplay:
    """How the program fared on a run. The run's steps before `step` are accounted for."""

    run: int
    status: ReplayStatus
    step: int
    # The variables that differ where the run departs.
    differing: Sequence[str] = ()
    # The wrong rows.
    corrections: Corrections = field(default_factory=dict)
    # Whether a value that nothing explains was taken from the log.
    filled_in: bool = False


class Replayer:
    """It compares the variables that the log has. The draft may have others."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._bounds: list[int] = run_bounds(log).tolist()
        self._names = {name: log.variables_of(k) for k, name in enumerate(log.function_names)}
        self._raising = set(log.run[log.raised.astype(bool)].tolist())
        self._histories: dict[int, dict[str, list[tuple[Any, ...]]]] = {}
        # Each step's function, state and result, and then its variables.
        rows = np.empty(len(log), object)
        states = rows.copy() if log.state is None else objects(log.state_names)[log.state]
        for k, (function, names) in enumerate(self._names.items()):
            steps = np.flatnonzero(log.function == k)
            columns = (states, log.returned, *(log.variables[name] for name in names))
            rows[steps] = objects(zip(repeat(function), *(x[steps].tolist() for x in columns)))
        self._rows: list[tuple[Any, ...]] = rows.tolist()

    def steps(self, run: int) -> range:
        return range(self._bounds[run], self._bounds[run + 1])

    def arguments(self, draft: Draft, run: int) -> Variables:
        """Fresh copies of what the run was given."""
        columns = self._log.variables
        first = self._bounds[run]
        return {name: unshared(columns[name][first]) for name in draft.parameters}

    def left_to_the_caller(self, run: int) -> Variables:
        """What the containers that the run was given hold at its end, as far as the log shows.

        A function that returns nothing has its effect through them. One that returns something may
        have made them anew under the same names, unless the log says otherwise.
        """
        log = self._log
        first = self._bounds[run]
        last = self._bounds[run + 1] - 1
        returns_nothing = log.returned[last] is None and not log.depth[last]
        left = {}
        for name in self._names[self._rows[last][0]]:
            column = log.variables[name]
            given = log.variables.get(name + AS_GIVEN)
            if given is not None and given[last] is not UNSET:
                left[name] = given[last]
            elif (
                returns_nothing
                and isinstance(column[last], MUTABLE)
                and type(column[first]) is type(column[last])
            ):
                left[name] = column[last]
        return left

    def replays(
        self, draft: Draft, runs: Iterable[int], repairing: bool = False
    ) -> list[RunReplay]:
        interpreter = DraftInterpreter(draft)
        return [(self._repaired if repairing else self.replay)(interpreter, run) for run in runs]

    def _repaired(self, interpreter: DraftInterpreter, run: int) -> RunReplay:
        """A replay that passes over the rows that the rest of the run contradicts."""
        replay = self.replay(interpreter, run, LONGEST_BURST)
        wrong = replay.corrections
        for step in sorted(x for x in wrong if x - 1 not in wrong):
            rows = list(takewhile(wrong.__contains__, count(step)))
            changed = (
                _differing(wrong[x][1], self._names[self._rows[x][0]], self._rows[x][3:])
                for x in rows
            )
            returns = any(self._log.returned[x] is not UNSET for x in rows)
            if any(changed) or returns:
                believing = self.replay(interpreter, run, LONGEST_BURST, rows)
                if believing.step > rows[-1] + 1 and rows[-1] + 1 not in believing.corrections:
                    earlier = {x: row for x, row in wrong.items() if x < step}
                    return RunReplay(run, ReplayStatus.DEPARTS, step, corrections=earlier)
        return replay

    def replay(
        self, interpreter: DraftInterpreter, run: int, burst: int = 0, believed: Sequence[int] = ()
    ) -> RunReplay:
        """At the `believed` steps, the program takes over the log's values."""
        draft = interpreter.draft
        first = self.steps(run).start
        arguments = self.arguments(draft, run)
        if draft.resumable and (start := ProgramPoint(self._rows[first][1])) in draft.main.nodes:
            visits = interpreter.visits(draft.entry, start, dict(arguments))
        else:
            visits = interpreter.run(arguments)
        replay = RunReplay(run, ReplayStatus.DEPARTS, first)
        suspects: Corrections = {}
        try:
            if self._follow(replay, visits, draft.inputs, suspects, burst, believed):
                self._finish(replay, visits, arguments)
        except Raised as raised:
            if not suspects:
                self._end_by_raising(replay, raised.name)
        except Unexplained:
            if not suspects:
                self._end_unexplained(replay)
        return replay

    def _follow(
        self,
        replay: RunReplay,
        visits: Iterator[Frame],
        inputs: Sequence[str],
        suspects: Corrections,
        burst: int,
        believed: Sequence[int],
    ) -> bool:
        """Advances the replay, and says whether it got to the run's last step.

        `suspects` gets the latest rows that differ. Up to `burst` of them are taken for wrong rows
        once a later row agrees.
        """
        log, rows, variables_of = self._log, self._rows, self._names
        steps: Sequence[int] = self.steps(replay.run)
        if replay.run in self._raising:
            steps = [step for step in steps if not log.raised[step]]
        step = -1
        for step, frame in zip(steps, visits, strict=False):
            node, variables = frame.node, frame.variables
            names = variables_of.get(node.function, ())
            for name in inputs:
                variables[name] = log.variables[name][step]
            row = (node.function, node.state, frame.result, *map(variables.get, names, _UNSETS))
            if row == rows[step] and not suspects:
                replay.step = step + 1
                continue
            function, state, returned, *values = rows[step]
            if node.function != function or node.point.role == END:
                return False
            if step in believed:
                logged = dict(zip(names, values, strict=True))
                variables |= {x: unshared(logged[x]) for x in _differing(variables, names, values)}
            replay.filled_in |= any(x is HOLE for x in row)
            differing = _differing(variables, names, values)
            if frame.result is not HOLE and not same(returned, frame.result):
                differing.append("return")
            if differing or node.state != state:
                if not suspects:
                    replay.differing = differing
                suspects[step] = node.state, unshared(variables)
                if len(suspects) > burst:
                    return False
                continue
            replay.step = step + 1
            replay.corrections |= suspects
            replay.differing = ()
            suspects.clear()
        return not suspects and (not steps or step == steps[-1])

    def makes_the_changes(
        self, interpreter: DraftInterpreter, run: int, passed: set[Any] | None = None
    ) -> bool:
        """The replay of a run with no states. `passed` gets each function and point on the way."""
        log, steps, histories = self._log, self.steps(run), self._history(run)
        matched, nodes = dict.fromkeys(histories, 0), set()
        visits = interpreter.run(self.arguments(interpreter.draft, run))
        ending: tuple[Any, str | None] | None = None
        try:
            for frame in islice(visits, _STEPS_FOR_A_STEP * (len(steps) + 10)):
                function = frame.node.function
                history, done = histories[function], matched[function]
                memory = (*map(frame.variables.get, self._names[function], _UNSETS),)
                if not done or memory != history[done - 1]:
                    if done < len(history) and same(memory, history[done]):
                        matched[function] += 1
                    elif not done or not same(memory, history[done - 1]):
                        break
                nodes.add(frame.node)
            else:
                if frame.point.is_exit:
                    ending = UNSET if frame.point.role == END else frame.result, None
        except Raised as raised:
            ending = UNSET, raised.name
        except Unexplained:
            pass
        if passed is not None:
            passed.update((x.function, x.point) for x in nodes)
        return all(matched[name] == len(x) for name, x in histories.items()) and bool(
            log.cut[run] or same(ending, (log.returned[steps[-1]], log.raised[steps[-1]]))
        )

    def _history(self, run: int) -> dict[str, list[tuple[Any, ...]]]:
        """Each function's memory, wherever that is not as it last was."""
        if run not in self._histories:
            histories = self._histories[run] = {name: [] for name in self._names}
            for row in map(self._rows.__getitem__, self.steps(run)):
                history = histories[row[0]]
                if not history or not same(history[-1], row[3:]):
                    history.append(row[3:])
        return self._histories[run]

    def _end_by_raising(self, replay: RunReplay, exception: str) -> None:
        log = self._log
        steps = self.steps(replay.run)
        last = steps[-1]
        unwinds = log.raised[replay.step : last].astype(bool).all()
        if unwinds and exception == log.raised[last]:
            replay.status = ReplayStatus.WHOLE
            replay.step = steps.stop
        elif unwinds and log.raised[last] in IMPLICIT_EXCEPTIONS:
            replay.status = ReplayStatus.FAILED
        elif replay.step == steps.stop and log.cut[replay.run]:
            replay.status = ReplayStatus.CUT

    def _end_unexplained(self, replay: RunReplay) -> None:
        raised = self._log.raised
        steps = self.steps(replay.run)
        if (
            raised[steps[-1]] in IMPLICIT_EXCEPTIONS
            and raised[replay.step : steps.stop].astype(bool).all()
        ):
            replay.status = ReplayStatus.FAILED
        else:
            replay.status = ReplayStatus.UNEXPLAINED

    def _finish(self, replay: RunReplay, visits: Iterator[Frame], arguments: Variables) -> None:
        log = self._log
        last = self._bounds[replay.run + 1] - 1
        if log.returned[last] is UNSET or log.depth[last]:
            visit = next(visits, None)
            if log.raised[last]:
                replay.status = (
                    ReplayStatus.FAILED
                    if log.raised[last] in IMPLICIT_EXCEPTIONS
                    else ReplayStatus.DEPARTS
                )
                return
            if visit is None or visit.point.role != END:
                replay.status = ReplayStatus.CUT
                return
        expected = self.left_to_the_caller(replay.run)
        replay.differing = [
            x for x in arguments if x in expected and not same(arguments[x], expected[x])
        ]
        if replay.differing:
            replay.step = last
        else:
            replay.status = ReplayStatus.WHOLE


def _differing(variables: Variables, names: Sequence[str], values: Sequence[Any]) -> list[str]:
    """It also fills in from the log what nothing explains."""
    differing = []
    for name, value in zip(names, values, strict=True):
        computed = variables.get(name, UNSET)
        if computed is HOLE:
            variables[name] = unshared(value)
        elif value is not UNSET and computed is not UNSET and not same(computed, value):
            differing.append(name)
    return differing
