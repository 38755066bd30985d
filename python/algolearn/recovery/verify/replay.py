"""Replays a log: runs a draft beside each run, and says where the two first differ.

A row is wrong only if the log contradicts it: the program leads from the row before it to the row
after it, and would not get there from the row's own values. Any other may be a rare branch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import count, takewhile
from typing import Any

import numpy as np

from algolearn.files.object_columns import objects
from algolearn.files.snapshots import AS_GIVEN
from algolearn.logs.log import UNSET
from algolearn.recovery.draft import Draft
from algolearn.recovery.observe.frames import END, IMPLICIT_EXCEPTIONS, Frames, ProgramPoint
from algolearn.recovery.observe.log_steps import run_bounds
from algolearn.recovery.verify.interpreter import (
    HOLE,
    DraftInterpreter,
    Raised,
    Unexplained,
    Variables,
    Visit,
)
from algolearn.synthesis.terms.values import MUTABLE, same, unshared

# The most wrong rows in a row that can be told from a branch that the program lacks.
LONGEST_BURST = 3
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
    def __init__(self, frames: Frames) -> None:
        log = self._log = frames.log
        self._inputs = frames.inputs
        self._bounds = run_bounds(log)
        self._states = objects(log.state_names)[log.state]
        self._functions = objects(log.function_names)[log.function]
        self._names = {name: rows.variables for name, rows in frames.functions.items()}
        self._values = np.empty(len(log), object)
        for function, names in self._names.items():
            steps = np.flatnonzero(log.function == log.function_names.index(function))
            columns = (log.variables[name][steps].tolist() for name in names)
            if names:
                self._values[steps] = objects(map(list, zip(*columns, strict=True)))
            else:
                self._values[steps] = objects([] for _ in steps)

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
        for name in self._names[self._functions[last]]:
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
                _differing(wrong[x][1], self._names[self._functions[x]], self._values[x])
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
        start = ProgramPoint(self._states[first])
        if draft.resumable and start in draft.main.nodes:
            visits = interpreter.visits(draft.entry, start, dict(arguments))
        else:
            visits = interpreter.run(arguments)
        replay = RunReplay(run, ReplayStatus.DEPARTS, first)
        suspects: Corrections = {}
        try:
            if self._follow(replay, visits, suspects, burst, believed):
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
        visits: Iterator[Visit],
        suspects: Corrections,
        burst: int,
        believed: Sequence[int],
    ) -> bool:
        """Advances the replay, and says whether it got to the run's last step.

        `suspects` gets the latest rows that differ. Up to `burst` of them are taken for wrong rows
        once a later row agrees.
        """
        log = self._log
        steps = self.steps(replay.run)
        columns = (self._functions, self._states, self._values, log.returned, log.raised)
        rows = zip(steps, *(x[steps.start : steps.stop].tolist() for x in columns), strict=True)
        for step, function, state, values, returned, raised in rows:
            if raised:
                continue
            visit = next(visits, None)
            if visit is None or visit.function != function or visit.point.role == END:
                return False
            variables = visit.variables
            names = self._names[function]
            result = visit.result
            for name in self._inputs:
                variables[name] = log.variables[name][step]
            if step in believed:
                logged = dict(zip(names, values, strict=True))
                variables |= {x: unshared(logged[x]) for x in _differing(variables, names, values)}
            alike = [variables.get(name, UNSET) for name in names] == values
            if result is HOLE or (not alike and HOLE in variables.values()):
                replay.filled_in = True
            differing = [] if alike else _differing(variables, names, values)
            if returned is not result and result is not HOLE and not same(returned, result):
                differing.append("return")
            if differing or visit.point.state != state:
                if not suspects:
                    replay.differing = differing
                suspects[step] = visit.point.state, unshared(variables)
                if len(suspects) > burst:
                    return False
                continue
            replay.step = step + 1
            if suspects:
                replay.corrections |= suspects
                replay.differing = ()
                suspects.clear()
        return not suspects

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

    def _finish(self, replay: RunReplay, visits: Iterator[Visit], arguments: Variables) -> None:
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
