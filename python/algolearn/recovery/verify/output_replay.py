"""Runs a transducer on logged inputs, on its own memory, and compares its outputs with the log's.

The program keeps all the digits of its reals, as the original did, and only the comparison allows
for the log's rounding. So rounding does not add up along a run.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from algolearn.recovery.infer.memory.table import Table
from algolearn.recovery.transducer import Row, Transducer

# In units of the last decimal: half for the rounding, and a little for constants that are known
# only from rounded rows.
ALLOWANCE = 0.6
# Reals with all their digits may differ by this share, as sums in another order do.
_RELATIVE = 1e-9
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
                row = next((k for k, pair in pairs if not self.agree(*pair)), len(given))
                if row < len(logged):
                    yield start + row

    def replays(self, program: Transducer, first: int | None = None) -> bool:
        return next(self.departures(program, first), None) is None

    def first_errors(self, program: Transducer) -> Iterator[float]:
        """By how much the numbers of each run's first row are off, in sum."""
        for _, given, logged in self.runs(program, 1):
            pairs = zip(given[0], logged[0], strict=True) if given else [(math.nan, 0)]
            yield sum(x - y for x, y in pairs if {type(x), type(y)} <= {int, float})
