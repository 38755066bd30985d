"""Runs a transducer on logged inputs, on its own memory, and compares its outputs with the log's.

The program keeps all the digits of its reals, as the original did, and only the comparison allows
for the log's rounding. So rounding does not add up along a run.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.recovery.infer.memory.table import Table
from algolearn.recovery.transducer import Row, Transducer
from algolearn.synthesis.terms.rounding import ALLOWANCE

# Reals with all their digits may differ by this share, as sums in another order do.
_RELATIVE = 1e-9
# With rounded inputs: so many runs are made, and an output may be off by so many of their spreads.
_JITTERED_RUNS, _SPREADS = 24, 3
# What a wrong program may raise.
FAULTS = (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, NameError)


def is_close(given: Any, logged: Any, tolerance: float) -> bool:
    if given == logged:
        return True
    if type(given) is list is type(logged) and len(given) == len(logged):
        return all(is_close(x, y, tolerance) for x, y in zip(given, logged, strict=True))
    if type(logged) is not float or type(given) not in (int, float):
        return False
    return math.isclose(given, logged, rel_tol=_RELATIVE, abs_tol=tolerance or _RELATIVE)


def answers(run: Callable[[Iterable[Any]], Iterator[Any]], rows: Iterable[Any]) -> list[Any]:
    """What a run yields until it ends, fails or refuses."""
    given: list[Any] = []
    try:
        for row in run(rows):
            given.append(row)
    except (NotImplementedError, *FAULTS):
        pass
    return given


@dataclass(frozen=True)
class OutputReplay:
    """Compares the `shown` variables. The `given` ones are taken from the log."""

    table: Table
    given: Sequence[str]
    shown: Sequence[str]

    @cached_property
    def _rows(self) -> tuple[list[Row], list[Row]]:
        return self.table.rows(self.given), self.table.rows(self.shown)

    @property
    def inputs_by_run(self) -> list[list[Row]]:
        return [self._rows[0][start:stop] for start, stop in self.table.responses.bounds]

    @cached_property
    def tolerances(self) -> list[float]:
        series = (self.table[x] for x in self.shown)
        return [
            ALLOWANCE / 10**x.decimals if x.rounded and x.decimals is not None else 0
            for x in series
        ]

    def agree(self, given: Row, logged: Row) -> bool:
        return given == logged or all(map(is_close, given, logged, self.tolerances))

    def runs(
        self, program: Transducer, first: int | None = None
    ) -> Iterator[tuple[int, list[Row], list[Row]]]:
        """For each run, or its `first` rows: where it starts, the answers, and the logged ones."""
        run, (inputs, outputs) = program.runner(self.given, self.shown), self._rows
        for start, stop in self.table.responses.bounds:
            rows = slice(start, stop if first is None else min(stop, start + first))
            yield start, answers(run, inputs[rows]), outputs[rows]

    def departures(self, program: Transducer, first: int | None = None) -> Iterator[int]:
        """The row at which each run goes wrong, of those that do."""
        for start, given, logged in self.runs(program, first):
            if given != logged:
                pairs = enumerate(zip(given, logged, strict=False))
                wrong: Iterable[int] = (k for k, pair in pairs if not self.agree(*pair))
                if self._jitter.any():
                    wrong = self._beyond_jitter(program, start, given, list(wrong))
                if (row := next(iter(wrong), len(given))) < len(logged):
                    yield start + row

    @cached_property
    def _jitter(self) -> NDArray[np.float64]:
        """For each given variable that is a rounded input, half a unit of its last decimal."""
        series = (self.table[x] for x in self.given)
        is_input = self.table.inputs.__contains__
        return np.array(
            [0.5 / 10 ** (x.decimals or 0) * (x.rounded and is_input(x.name)) for x in series]
        )

    def _beyond_jitter(
        self, program: Transducer, start: int, given: list[Row], wrong: list[int]
    ) -> Iterator[int]:
        """What the inputs' lost digits add up to shows when the run is made with others."""
        run, (inputs, outputs) = program.runner(self.given, self.shown), self._rows
        rng, rows = np.random.default_rng(0), inputs[start : start + len(given)]
        others = []
        for _ in range(_JITTERED_RUNS if wrong else 0):
            shifts = (self._jitter * rng.choice([-1, 1], (len(rows), len(self.given)))).tolist()
            pairs = zip(rows, shifts, strict=True)
            others.append(
                answers(run, ([x + y if y else x for x, y in zip(*z, strict=True)] for z in pairs))
            )
        for row in wrong:
            for k, (own, logged) in enumerate(zip(given[row], outputs[start + row], strict=True)):
                moves = [x[row][k] - own for x in others if len(x) > row and type(logged) is float]
                spread = math.hypot(*moves) / math.sqrt(_JITTERED_RUNS)
                if not is_close(own, logged, self.tolerances[k] + _SPREADS * spread):
                    yield row

    def replays(self, program: Transducer, first: int | None = None) -> bool:
        return next(self.departures(program, first), None) is None

    def first_errors(self, program: Transducer) -> Iterator[float]:
        """By how much the numbers of each run's first row are off, in sum."""
        for _, given, logged in self.runs(program, 1):
            pairs = zip(given[0], logged[0], strict=True) if given else [(math.nan, 0)]
            yield sum(x - y for x, y in pairs if {type(x), type(y)} <= {int, float})
