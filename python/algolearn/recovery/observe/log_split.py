"""Splits a log into the steps that are learned from and those that are held out to check.

Steps of one run are not independent evidence, so they are counted and held out by the unit. A unit
is a run, or a stretch of one if the log has only a few long runs. Units that are alike fall on the
same side, since a copy of a run that was learned from checks nothing.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from algolearn.files.object_columns import is_set, numbered
from algolearn.logs.log import Log
from algolearn.recovery.observe.cuts import at_head
from algolearn.recovery.observe.log_steps import STRETCH_STEPS, run_bounds, stretch_starts
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import ENOUGH_RUNS

_HELD_OUT = 0.2
# A fit is dear, so each new one learns from at least one in so many of the held-out runs.
_PARTS = 3
# A few runs count by their stretches if they have at least this many each, on average.
_LEAST_STRETCHES = 10


@dataclass(frozen=True)
class LogSplit:
    """A log, and how its steps count as evidence.

    `unit` gives each step's unit of evidence, and `group` each unit's group. The units of a
    group are alike, so one says nothing beyond another.
    """

    log: Log
    unit: Indices
    group: Indices
    held_out: Mask
    # The steps that are never to be learned from.
    tests: Mask
    # Whether the states were inferred. A `for` loop is then not told from a `while` loop.
    inferred: bool = False
    # The variables that were inferred, and added to the log. They are no evidence.
    hidden: tuple[str, ...] = ()
    # A machine's runs begin anywhere, and its `inputs` come from outside.
    is_machine: bool = False
    inputs: tuple[str, ...] = ()
    state_variable: str = "state"
    # How many programs have been checked on held-out runs, with the one that is fitted now.
    attempts: int = 1
    # Whether it is of machine code, which has no `for` loops and no `nonlocal`.
    is_compiled: bool = False

    @classmethod
    def of(cls, log: Log, test: Log | None = None) -> "LogSplit":
        whole = Log.concatenate([log, test]) if test else log
        tests = np.arange(len(whole)) >= len(log)
        by_stretches = (
            len(log.run_names) < ENOUGH_RUNS
            and len(log) >= STRETCH_STEPS * _LEAST_STRETCHES * len(log.run_names)
            and not is_set(whole.returned[whole.depth == 0]).any()
        )
        unit = np.cumsum(stretch_starts(whole)) - 1 if by_stretches else whole.run
        firsts = np.flatnonzero(np.diff(unit, prepend=-1))
        lengths = np.diff(firsts, append=len(whole))
        keys, group = numbered([_key(whole, *x) for x in zip(firsts, lengths, strict=True)])
        # A test run that repeats one of the log's checks nothing.
        new_tests = np.setdiff1d(group[unit[tests]], group[unit[~tests]])
        if by_stretches:
            # Stretches are held out from the end of a run, so that the others keep their order.
            steps_left = run_bounds(whole)[whole.run + 1] - np.arange(len(whole))
            held_out = steps_left <= _HELD_OUT * np.bincount(whole.run)[whole.run]
        elif len(new_tests) < ENOUGH_RUNS <= len(keys):
            # A run that may lack its start would check nothing, so those are the last choice.
            early = np.isin(np.arange(len(keys)), group[at_head(whole)])
            # So is the shortest, which is often the only one of its kind, as an empty list is.
            early[group[lengths.argmin()]] = True
            order = np.lexsort((np.array([zlib.crc32(key.encode()) for key in keys]), early))
            held_out = np.isin(group[unit], order[: round(_HELD_OUT * len(keys))])
        else:
            held_out = tests
        return cls(whole, unit, group, held_out | tests, tests)

    @property
    def in_stretches(self) -> bool:
        return len(self.group) > len(self.log.run_names)

    def learning_from(self, failing: Sequence[int]) -> "LogSplit | None":
        """The split for the next fit, if the program fails at any held-out step of these.

        Held-out runs are gone through in a fixed order. All up to the first failure have then had a
        say in the search, so they join those that are learned from. The rest are still unseen.
        """
        group = self.group[self.unit]
        spare = self.held_out & ~self.tests
        order = np.random.default_rng(0).permutation(self.groups(spare))
        failed = np.flatnonzero(np.isin(order, [group[step] for step in failing if spare[step]]))
        if not len(failed):
            return None
        seen = np.isin(group, order[: max(failed[0] + 1, len(order) // _PARTS)])
        held_out = self.held_out & (~seen | self.tests)
        return replace(self, held_out=held_out, attempts=self.attempts + 1)

    def groups(self, steps: Mask) -> Indices:
        return np.unique(self.group[self.unit[steps]])


def _key(log: Log, first: np.integer, length: np.integer) -> str:
    """Units are of one group if they have the same length, first row and last row."""
    start = [column[first] for column in log.variables.values()]
    end = [column[first + length - 1] for column in log.variables.values()]
    return repr((length, start, end))
