"""Follows a draft through a log, run by run, and says where the two part.

A wrong row stands alone: the program leads from the row before it to the row after it. A branch or
an update that the program lacks leaves the run on another course.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from algolearn.recovery.draft import Draft
from algolearn.recovery.edits import MUTABLE
from algolearn.recovery.frames import ACCIDENTS, END, Frames, Point
from algolearn.recovery.replay import HOLE, Raised, Runner, Unexplained, Variables, Visit, unshared
from algolearn.synthesis.terms.examples import same
from algolearn.traces.log import UNSET
from algolearn.traces.snapshots import AS_GIVEN
from algolearn.traces.steps import objects

# The most wrong rows in a row that can be told from a change of course.
LONGEST_BURST = 3
# For some rows, the state and variables that the program has there.
Corrections = dict[int, tuple[str, Variables]]


class Ending(Enum):
    WHOLE = "the program ends as the run does"
    CUT = "the log stops, and the program goes on"
    FAILED = "the run fails on an invalid input, where the program goes on or fails otherwise"
    DEPARTS = "the log goes another way"
    UNEXPLAINED = "the program comes to something that nothing explains"


@dataclass
class Course:
    """How the program fared on a run. The run's steps before `step` are accounted for."""

    run: int
    ending: Ending
    step: int
    # The variables that differ where the run departs.
    differing: Sequence[str] = ()
    # The wrong rows.
    mended: Corrections = field(default_factory=dict)


class Follower:
    def __init__(self, frames: Frames) -> None:
        log = self._log = frames.log
        self._inputs = frames.inputs
        self._bounds = np.searchsorted(log.run, np.arange(len(log.run_names) + 1))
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
        columns, first = self._log.variables, self._bounds[run]
        return {name: unshared(columns[name][first]) for name in draft.parameters}

    def left_to_the_caller(self, run: int) -> Variables:
        """What the containers that the run was given hold at its end, as far as the log shows.

        A function that returns nothing has its effect through them. One that returns something may
        have made them anew under the same names, unless the log says otherwise.
        """
        log, first, last = self._log, self._bounds[run], self._bounds[run + 1] - 1
        returns_nothing = log.returned[last] is None and not log.depth[last]
        left = {}
        for name in self._names[self._functions[last]]:
            column, given = log.variables[name], log.variables.get(name + AS_GIVEN)
            if given is not None and given[last] is not UNSET:
                left[name] = given[last]
            elif (
                returns_nothing
                and isinstance(column[last], MUTABLE)
                and type(column[first]) is type(column[last])
            ):
                left[name] = column[last]
        return left

    def courses(self, draft: Draft, runs: Iterable[int], mending: bool = False) -> list[Course]:
        runner = Runner(draft)
        return [self._course(runner, run, LONGEST_BURST if mending else 0) for run in runs]

    def _course(self, runner: Runner, run: int, burst: int) -> Course:
        draft, first = runner.draft, self.steps(run).start
        arguments, start = self.arguments(draft, run), Point(self._states[first])
        if draft.resumable and start in draft.routines[draft.entry].nodes:
            visits = runner.visits(draft.entry, start, dict(arguments))
        else:
            visits = runner.run(arguments)
        course = Course(run, Ending.DEPARTS, first)
        suspects: Corrections = {}
        try:
            if self._follow(course, visits, suspects, burst):
                self._finish(course, visits, arguments)
        except Raised as raised:
            if not suspects:
                self._end_by_raising(course, raised.args[0])
        except Unexplained:
            if not suspects:
                self._end_unexplained(course)
        return course

    def _follow(
        self, course: Course, visits: Iterator[Visit], suspects: Corrections, burst: int
    ) -> bool:
        """Advances the course, and says whether it got to the run's last step.

        `suspects` gets the latest rows that differ. Up to `burst` of them are taken for wrong rows
        once a later row agrees.
        """
        log, steps = self._log, self.steps(course.run)
        columns = (self._functions, self._states, self._values, log.returned, log.raised)
        rows = zip(steps, *(x[steps.start : steps.stop].tolist() for x in columns), strict=True)
        for step, function, state, values, returned, raised in rows:
            if raised:
                continue
            visit = next(visits, None)
            if visit is None or visit.function != function or visit.point.role == END:
                return False
            variables, names, result = visit.variables, self._names[function], visit.result
            for name in self._inputs:
                variables[name] = log.variables[name][step]
            alike = [variables.get(name, UNSET) for name in names] == values
            differing = [] if alike else _differing(variables, names, values)
            if returned is not result and result is not HOLE and not same(returned, result):
                differing.append("return")
            if differing or visit.point.state != state:
                if not suspects:
                    course.differing = differing
                suspects[step] = visit.point.state, unshared(variables)
                if len(suspects) > burst:
                    return False
                continue
            course.step = step + 1
            if suspects:
                course.mended |= suspects
                course.differing = ()
                suspects.clear()
        return not suspects

    def _end_by_raising(self, course: Course, exception: str) -> None:
        log, steps = self._log, self.steps(course.run)
        last = steps[-1]
        unwinds = log.raised[course.step : last].astype(bool).all()
        if unwinds and exception == log.raised[last]:
            course.ending, course.step = Ending.WHOLE, steps.stop
        elif unwinds and log.raised[last] in ACCIDENTS:
            course.ending = Ending.FAILED
        elif course.step == steps.stop and log.returned[last] is UNSET:
            course.ending = Ending.CUT

    def _end_unexplained(self, course: Course) -> None:
        raised, steps = self._log.raised, self.steps(course.run)
        if raised[steps[-1]] in ACCIDENTS and raised[course.step : steps.stop].astype(bool).all():
            course.ending = Ending.FAILED
        else:
            course.ending = Ending.UNEXPLAINED

    def _finish(self, course: Course, visits: Iterator[Visit], arguments: Variables) -> None:
        log, last = self._log, self._bounds[course.run + 1] - 1
        if log.returned[last] is UNSET or log.depth[last]:
            visit = next(visits, None)
            if log.raised[last]:
                course.ending = Ending.FAILED if log.raised[last] in ACCIDENTS else Ending.DEPARTS
                return
            if visit is None or visit.point.role != END:
                course.ending = Ending.CUT
                return
        expected = self.left_to_the_caller(course.run)
        course.differing = [
            x for x in arguments if x in expected and not same(arguments[x], expected[x])
        ]
        if course.differing:
            course.step = last
        else:
            course.ending = Ending.WHOLE


def _differing(variables: Variables, names: Sequence[str], values: Sequence[Any]) -> list[str]:
    """It also fills in from the log what nothing explains."""
    differing = []
    for name, value in zip(names, values, strict=True):
        own = variables.get(name, UNSET)
        if own is HOLE:
            variables[name] = unshared(value)
        elif value is not UNSET and own is not UNSET and not same(own, value):
            differing.append(name)
    return differing
