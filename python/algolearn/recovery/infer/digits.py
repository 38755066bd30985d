"""Infers the digits that a log's reals lost when they were rounded.

A draft that was fitted within rounding is run beside each run, on reals that carry intervals. At
each step a variable's interval must meet the logged one, and shrinks to what the two share. So
rounding never adds up, and a constant that is slightly off still shows as a drift. The draft's own
values then take the place of the logged ones, and the later stages see a log with all its digits.

Where a rounded input ties with a threshold, the log's next step says on which side it really lay.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from algolearn.logs.log import UNSET, Log
from algolearn.recovery.draft import Draft
from algolearn.recovery.observe.frames import END, ProgramPoint
from algolearn.recovery.observe.log_steps import run_bounds
from algolearn.recovery.verify.interpreter import HOLE, DraftInterpreter, Raised, Unexplained
from algolearn.synthesis.terms.rounding import (
    Beyond,
    blurred,
    logged_decimals,
    narrowed,
    plain,
    reach_of,
)
from algolearn.synthesis.terms.values import unshared

RETURN = "return"
# An input is moved by this share of its reach, which keeps it within its rounding.
_NUDGE = 0.8

# For some steps and names, the value in place of the logged one.
_Values = dict[tuple[int, str], Any]


def rounded_columns(log: Log) -> dict[str, int]:
    """The decimals of each column whose reals may have been rounded."""
    columns = {**log.variables, RETURN: log.returned}
    found = ((name, logged_decimals(_distinct(x.tolist()))) for name, x in columns.items())
    return {name: decimals for name, decimals in found if decimals}


def _distinct(values: list[Any]) -> list[Any]:
    """A list that did not change is the same object on the next row."""
    return list({id(x): x for x in values}.values())


def with_digits(log: Log, draft: Draft) -> Log:
    """The log with the draft's own reals, as far as each run agrees with them within rounding."""
    follower = _Follower(log, draft)
    columns = {name: follower.columns[name].copy() for name in follower.reaches}
    bounds = run_bounds(log).tolist()
    for first, stop in pairwise(bounds):
        given: _Values = {}
        # A stretch goes on from the row at which the one before it ended.
        if draft.resumable and first and log.source_row[first] == log.source_row[first - 1]:
            given = {(first, x): column[first - 1] for x, column in columns.items()}
        for (step, name), value in follower.values(range(first, stop), given).items():
            columns[name][step] = value
    returned = columns.pop(RETURN, log.returned)
    return replace(log, variables={**log.variables, **columns}, returned=returned)


class _Follower:
    def __init__(self, log: Log, draft: Draft) -> None:
        self.log, self.draft, self.interpreter = log, draft, DraftInterpreter(draft)
        self.columns = {**log.variables, RETURN: log.returned}
        self.reaches = {name: reach_of(x) for name, x in rounded_columns(log).items()}
        self._names = {name: log.variables_of(k) for k, name in enumerate(log.function_names)}

    def values(self, steps: range, given: _Values) -> _Values:
        """The draft's reals at the steps that it follows, with inputs nudged where that helps."""
        reached, values = self._followed(steps, given)
        while reached < steps.stop:
            read = [(x, y) for x in (reached - 1, reached - 2) for y in self.draft.inputs]
            read += [(steps.start, name) for name in self.draft.parameters]
            nudges = (
                {
                    **given,
                    (step, name): self.columns[name][step] + sign * _NUDGE * self.reaches[name],
                }
                for step, name in read
                if step in steps
                and name in self.reaches
                and type(self.columns[name][step]) is float
                for sign in (1, -1)
            )
            tried = ((x, *self._followed(steps, x)) for x in nudges)
            if not (better := next((x for x in tried if x[1] > reached), None)):
                break
            given, reached, values = better
        return values

    def _read(self, step: int, name: str, given: Mapping[tuple[int, str], Any]) -> Any:
        logged = unshared(self.columns[name][step])
        if name not in self.reaches:
            return logged
        if (step, name) in given and type(logged) is float:
            return blurred(logged, self.reaches[name]).at(given[step, name])
        return blurred(logged, self.reaches[name])

    def _followed(self, steps: range, given: _Values) -> tuple[int, _Values]:
        """The first step at which the draft and the run part, and the draft's reals until then."""
        log, draft = self.log, self.draft
        values: _Values = {}
        assert log.state is not None
        arguments = {name: self._read(steps.start, name, given) for name in draft.parameters}
        start = ProgramPoint(log.state_names[log.state[steps.start]])
        if draft.resumable and start in draft.main.nodes:
            visits = self.interpreter.visits(draft.entry, start, arguments)
        else:
            visits = self.interpreter.run(arguments)
        reached = steps.start
        with suppress(Beyond, Raised, Unexplained):
            for step, frame in zip(steps, visits, strict=False):
                if frame.point.state != log.state_names[log.state[step]] or frame.point.role == END:
                    break
                variables, own = frame.variables, {}
                variables |= {name: self._read(step, name, given) for name in draft.inputs}
                for name in (*self._names.get(frame.function, ()), RETURN):
                    value = frame.result if name == RETURN else variables.get(name, UNSET)
                    if value is HOLE and name != RETURN:
                        variables[name] = self._read(step, name, given)
                    elif value is not UNSET and (logged := self.columns[name][step]) is not UNSET:
                        value = narrowed(value, logged, self.reaches.get(name, 0))
                        if name != RETURN:
                            variables[name] = value
                        if name in self.reaches:
                            own[step, name] = plain(value)
                values |= own
                reached = step + 1
        return reached, values
