"""Holds a draft against a log with no states, change by change: silent steps cannot be compared."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from algolearn.recovery.frames import END, Point
from algolearn.recovery.replay import Raised, Runner, Unexplained, unshared
from algolearn.synthesis.terms.examples import same
from algolearn.traces.log import UNSET, Log

# The program may take this many steps, most of them silent, for each logged one.
_STEPS_FOR_A_STEP = 20


class Changes:
    def __init__(self, log: Log) -> None:
        self._log, self._logged = log, cache(self._of_run)
        self._names = {name: log.variables_of(k) for k, name in enumerate(log.function_names)}

    def _of_run(self, run: int) -> tuple[range, dict[str, list[Any]]]:
        """Each function's memory, wherever that is not as it last was."""
        log, memories = self._log, {name: list[Any]() for name in self._names}
        steps = range(*np.searchsorted(log.run, [run, run + 1]).tolist())
        for step in steps:
            function = log.function_names[log.function[step]]
            own = memories[function]
            memory = [log.variables[name][step] for name in self._names[function]]
            if not own or not same(own[-1], memory):
                own.append(memory)
        return steps, memories

    def visited(self, runner: Runner, run: int) -> set[tuple[str, Point]] | None:
        """The points that the program passes, if it makes the run's changes and ends as it does."""
        log, (steps, memories) = self._log, self._logged(run)
        arguments = {
            name: unshared(log.variables[name][steps[0]]) for name in runner.draft.parameters
        }
        reached, points = dict.fromkeys(memories, 0), set()
        result, exception, ended = UNSET, None, False
        try:
            with suppress(Unexplained):
                for visit in islice(runner.run(arguments), _STEPS_FOR_A_STEP * (len(steps) + 10)):
                    function = visit.function
                    own, count = memories.get(function, []), reached.get(function, 0)
                    memory = [
                        visit.variables.get(name, UNSET) for name in self._names.get(function, ())
                    ]
                    if not count or (memory != own[count - 1] and not same(memory, own[count - 1])):
                        if count == len(own) or not same(memory, own[count]):
                            break
                        reached[function] += 1
                    points.add((function, visit.point))
                    result = UNSET if visit.point.role == END else visit.result
                else:
                    ended = visit.point.is_exit
        except Raised as raised:
            result, exception, ended = UNSET, raised.args[0], True
        whole = all(reached[name] == len(own) for name, own in memories.items())
        alike = (
            ended and same(result, log.returned[steps[-1]]) and exception == log.raised[steps[-1]]
        )
        return points if whole and (alike or log.cut[run]) else None

    def rarely_reached(self, runner: Runner, runs: Iterable[int], least: int) -> list[Point]:
        counts = Counter(key for run in runs for key in self.visited(runner, run) or ())
        return [
            point for (_, point), count in counts.items() if count < least and not point.is_exit
        ]

    def failing(self, runner: Runner, runs: Iterable[int]) -> list[int]:
        return [run for run in runs if self.visited(runner, run) is None]
