"""Settles what a log's columns are, before any search.

A column may be a variable, the program counter, an input from outside, or something that the logger
added. The roles are worked out from the log that is learned from. Test runs, and runs that are
replayed later, are then read in the same way.

Only a date and time, a text that never changes, and the message of an exception are surely the
logger's. A number that only rises may be a clock or a balance, and a text that keeps changing may
be a message or the program's output. Such a column is explained like any other, or else is a gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from algolearn.files.object_columns import Objects, is_set, numbered
from algolearn.logs.log import Log
from algolearn.recovery.observe.log_steps import with_one_state
from algolearn.recovery.observe.program_counter import state_column, with_state
from algolearn.synthesis.costs import conditional_entropy


@dataclass(frozen=True)
class ColumnRoles:
    # The column that acts as the program counter.
    state: str | None = None
    # Those that the logger added.
    ignored: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    # Whether a row holds the input that led to it, and not the one that is about to be read.
    late_inputs: bool = False

    @classmethod
    def of(
        cls, log: Log, inputs: tuple[str, ...], variables: tuple[str, ...] = ()
    ) -> "ColumnRoles":
        """The `variables` are said to be just that, whatever they look like."""
        state = state_column(log, inputs, variables) if log.state is None else None
        if state:
            log = with_state(log, state)
        ignored = tuple(name for name in logger_columns(log) if name not in (*inputs, *variables))
        return cls(state, ignored, inputs, _has_late_inputs(log.without(*ignored), inputs))

    def applied(self, log: Log) -> Log:
        """The log with its state, with no ignored column, and with each input where it is read."""
        if self.state and log.state is None:
            log = with_state(log, self.state)
        log = log.without(*(name for name in self.ignored if name in log.variables))
        return _shifted(log, self.inputs) if self.late_inputs else log

    def state_variable(self, log: Log) -> str:
        """A step function's name for the state."""
        return self.state or ("<state>" if "state" in log.variables else "state")


def _has_late_inputs(log: Log, inputs: Sequence[str]) -> bool:
    """The order in which the inputs say more of what happens next is the likelier one."""
    if not inputs:
        return False
    if log.state is None:
        log = with_one_state(log)
    return _effect_bits(_shifted(log, inputs), inputs) < _effect_bits(log, inputs)


def _shifted(log: Log, inputs: Sequence[str]) -> Log:
    """Each row gets the inputs of the next one in its run."""
    steps = np.arange(len(log))
    following = np.where(log.last, steps, steps + 1)
    moved = {name: column[following] for name, column in log.variables.items() if name in inputs}
    return replace(log, variables={**log.variables, **moved})


def _effect_bits(log: Log, inputs: Sequence[str]) -> float:
    """The bits that it takes to say how each step changes things, given its state and inputs."""
    assert log.state is not None
    rows = np.flatnonzero(~log.last)
    memory = [column for name, column in log.variables.items() if name not in inputs]
    changed = (map(_direction, column[rows], column[rows + 1]) for column in memory)
    read = (map(repr, log.variables[name][rows]) for name in inputs)
    _, effects = numbered(list(zip(log.state[rows + 1].tolist(), *changed, strict=True)))
    _, causes = numbered(list(zip(log.state[rows].tolist(), *read, strict=True)))
    return conditional_entropy(effects, causes)


def _direction(old: object, new: object) -> int:
    """Whether a number falls, stays or rises, and whether any other value changes."""
    if isinstance(old, int | float) and isinstance(new, int | float):
        return (new > old) - (new < old)
    return int(old != new)


def logger_columns(log: Log) -> list[str]:
    # With no `return`, a level of "INFO" would be among the results.
    returns = is_set(log.returned).any()
    texts = {x: column for x, column in log.variables.items() if set(map(type, column)) == {str}}
    logged = [
        name
        for name, column in texts.items()
        if all(map(_is_time, column)) or not (returns or _varies(column))
    ]
    return list(dict.fromkeys([*logged, *error_messages(log)]))


def _is_time(text: str) -> bool:
    """As ISO 8601 has it."""
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return ":" in text


def _varies(column: Objects) -> bool:
    return bool((column != column[0]).any())


def error_messages(log: Log) -> list[str]:
    """The texts that are made just before an exception is raised, and at no other time."""
    raising = log.raised.astype(bool)
    if not raising.any():
        return []
    near = raising | np.roll(raising, -1)
    held = ((name, is_set(column)) for name, column in log.variables.items())
    return [
        x
        for x, rows in held
        if near[rows].all() and set(map(type, log.variables[x][rows])) == {str}
    ]
