"""Replays a log with no states, change by change.

A step that changes nothing may be in the log or not, so steps cannot be compared one by one. The
program agrees with a run if each function's memory goes through the same values in the same order,
and if it ends as the run does.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from algolearn.logs.log import UNSET, Log
from algolearn.recovery.observe.frames import END, ProgramPoint
from algolearn.recovery.verify.interpreter import DraftInterpreter, Raised, Unexplained
from algolearn.synthesis.terms.values import same, unshared

# The program may take this many steps, most of them silent, for each logged one.
_STEPS_FOR_A_STEP = 20


class ChangeReplayer:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._logged = cache(self._of_run)
        self._names = {name: log.variables_of(k) for k, name in enumerate(log.function_names)}

    def _of_run(self, run: int) -> tuple[range, dict[str, list[Any]]]:
        """Each function's memory, wherever that is not as it last was."""
        log = self._log
        memories: dict[str, list[Any]] = {name: [] for name in self._names}
        steps = range(*np.searchsorted(log.run, [run, run + 1]).tolist())
        for step in steps:
            function = log.function_names[log.function[step]]
            history = memories[function]
            memory = [log.variables[name][step] for name in self._names[function]]
            if not history or not same(history[-1], memory):
                history.append(memory)
        return steps, memories

    def visited(
        self, interpreter: DraftInterpreter, run: int
    ) -> set[tuple[str, ProgramPoint]] | None:
        """The points that the program passes, if it makes the run's changes and ends as it does."""
        log = self._log
        (steps, memories) = self._logged(run)
        arguments = {
            name: unshared(log.variables[name][steps[0]]) for name in interpreter.draft.parameters
        }
        matched = dict.fromkeys(memories, 0)
        points = set()
        result = UNSET
        exception = None
        ended = False
        try:
            with suppress(Unexplained):
                for visit in islice(
                    interpreter.run(arguments), _STEPS_FOR_A_STEP * (len(steps) + 10)
                ):
                    function = visit.function
                    history = memories.get(function, [])
                    count = matched.get(function, 0)
                    memory = [
                        visit.variables.get(name, UNSET) for name in self._names.get(function, ())
                    ]
                    if not count or (
                        memory != history[count - 1] and not same(memory, history[count - 1])
                    ):
                        if count == len(history) or not same(memory, history[count]):
                            break
                        matched[function] += 1
                    points.add((function, visit.point))
                    result = UNSET if visit.point.role == END else visit.result
                else:
                    ended = visit.point.is_exit
        except Raised as raised:
            result = UNSET
            exception = raised.name
            ended = True
        whole = all(matched[name] == len(history) for name, history in memories.items())
        alike = (
            ended and same(result, log.returned[steps[-1]]) and exception == log.raised[steps[-1]]
        )
        return points if whole and (alike or log.cut[run]) else None

    def follows(self, interpreter: DraftInterpreter, run: int) -> bool:
        return self.visited(interpreter, run) is not None

    def failing(self, interpreter: DraftInterpreter, runs: Iterable[int]) -> list[int]:
        return [run for run in runs if self.visited(interpreter, run) is None]
