"""Explains the arguments of calls, and works out what each call did to the caller's variables.

A log shows values, and not which names share one list. So a list that is passed is taken to end up
as the callee left it, unless the caller's next step shows otherwise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from algolearn.ir.expressions import Term, Variable
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.updates import lies_within
from algolearn.recovery.observe.frames import Frames, FunctionRows
from algolearn.rows import Indices
from algolearn.synthesis.terms.building import literal, operands_of
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.terms.values import MUTABLE, same


@dataclass(frozen=True)
class LoggedCalls:
    """The rows of a caller from which one edge calls `callee`."""

    frames: Frames
    caller: FunctionRows
    rows: Indices
    callee: FunctionRows

    def _values(self, parameter: str, rows: Indices) -> list[Any]:
        callees = self.caller.callee[self.rows]
        return list(self.callee.columns[parameter][rows[callees]])

    def given(self, parameter: str) -> list[Any]:
        return self._values(parameter, self.frames.first_row)

    def left(self, parameter: str) -> list[Any]:
        return self._values(parameter, self.frames.last_row)

    def argument(self, solver: Solver, examples: Examples, parameter: str) -> Term | None:
        wanted = self.given(parameter)
        if self._is_global(parameter, wanted[0]):
            return literal(wanted[0])
        names = [name for name in examples.costs if examples.fits(Variable(name), wanted)]
        if parameter in names or (names and isinstance(wanted[0], MUTABLE)):
            return Variable(max(names, key=lambda x: (self._seen(x, parameter), x == parameter)))
        return solver.term(examples, wanted)

    def _is_global(self, name: str, value: Any) -> bool:
        """Whether both functions have it from the start, and it is always this constant."""
        if (
            name not in self.caller.parameters
            or (type(value) is int and value > 2)
            or isinstance(value, MUTABLE)
        ):
            return False
        return all(same(x, value) for x in self.caller.columns[name])

    def _seen(self, name: str, parameter: str) -> float:
        """The share of the calls that changed the parameter and left the variable alike, or -1."""
        caller = self.caller
        given = self.given(parameter)
        left = self.left(parameter)
        results = self.frames.returned[caller.callee[self.rows]]
        # Only the last call of a step is followed by a logged row.
        outcomes = [
            same(caller.columns[name][row + 2], new)
            for row, old, new, result in zip(self.rows.tolist(), given, left, results, strict=True)
            if old is not new and not caller.last[row + 1] and caller.callee[row + 1] < 0
            if not same(old, new) and (isinstance(new, MUTABLE) or not same(result, new))
        ]
        return float(np.mean(outcomes)) if outcomes else -1.0

    def shares(self, arguments: Mapping[str, Term | None]) -> set[str]:
        """The parameters other than containers whose new value the caller sees under their name."""
        return {
            name
            for name, argument in arguments.items()
            if argument == Variable(name)
            and not all(isinstance(x, MUTABLE) for x in self.given(name))
            if self._seen(name, name) > 0.8
        }

    def apply(
        self, examples: Examples, arguments: Mapping[str, Term | None], shared: set[str]
    ) -> None:
        """Write the call's effects into the rows that follow it within its step."""
        caller = self.caller
        for parameter, argument in arguments.items():
            indices: list[list[Any]] = []
            place = argument
            while operands := operands_of(place, "load_cell"):
                place = operands[0]
                indices = [examples.values(operands[1]), *indices]
            if not isinstance(place, Variable):
                continue
            name = place.name
            if not indices and 0 <= self._seen(name, parameter) < 0.5:
                continue
            column = caller.columns[name]
            rows = zip(
                self.rows.tolist(),
                self.given(parameter),
                self.left(parameter),
                *indices,
                strict=True,
            )
            for row, old, new, *path in rows:
                if (
                    old is not new
                    and new is not UNSET
                    and (parameter in shared or isinstance(old, MUTABLE))
                ):
                    self._write(name, row, _stored(column[row + 1], path, new))
                    if isinstance(old, MUTABLE) and not indices:
                        self._write_holders(row, (old, new))

    def _write(self, name: str, row: int, value: Any) -> None:
        steps = self.caller.step
        while row + 1 < len(steps) and steps[row + 1] == steps[row]:
            row += 1
            self.caller.columns[name][row] = value

    def _write_holders(self, row: int, change: tuple[Any, Any]) -> None:
        """A list that holds the argument changes with it, as the next logged row shows."""
        caller = self.caller
        if caller.last[row + 1] or caller.callee[row + 1] >= 0:
            return
        for other in caller.variables:
            old, new = caller.columns[other][row + 1 : row + 3]
            if old is not new and not same(old, change[0]) and lies_within(change, (old, new)):
                self._write(other, row, new)


def _stored(container: Any, path: list[Any], value: Any) -> Any:
    """A copy of the container with this value at the end of the path."""
    if not path:
        return value
    copy = list(container) if isinstance(container, tuple) else container.copy()
    copy[path[0]] = _stored(container[path[0]], path[1:], value)
    return type(container)(copy)
