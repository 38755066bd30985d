"""The rounds of active learning, which are the same for a Python function and a compiled one.

A log alone shows only the branches that its inputs took. With the function at hand, each draft is
tried on made-up inputs, and the runs on which it fails join the log as counterexamples. So do runs
on either side of each threshold, and those that a guard would refuse, until nothing is left open.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from algolearn.recovery.ask.fuzzing import Arguments
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.result import Recovery, recovery_of
from algolearn.recovery.verify.findings import DiffersFromFunction
from algolearn.recovery.verify.trial import Trial
from algolearn.recovery.write.source import source_of
from algolearn.recovery.write.usage import usage_of
from algolearn.reporting.progress import announce

_ROUNDS = 10
_GATHERINGS = 2
_ROUNDS_FOR_GUARDS = 3
_STEPS_OF_ALL_ROUNDS = 1_500_000


class ActiveRecovery(ABC):
    """A subclass says how its kind of function is run, recorded and given new inputs."""

    def recover(self) -> Recovery:
        gatherings = openings = replayed = 0
        difference: Sequence[Arguments] = []
        for rounds in count(1):
            explanation = self._explained()
            if explanation.fitting.pending:
                return self._without_agreement(self._judged(explanation))
            replayed += (steps := len(explanation.split.log))
            # The last program is taken as it is, with any guards.
            is_last = rounds == _ROUNDS or replayed + steps > _STEPS_OF_ALL_ROUNDS
            source = source_of(explanation.draft, usage_of(explanation)).text
            announce(f"asking the function, round {rounds}")
            departs, pinned = self._probe(explanation, source, is_last)
            if departs and is_last:
                break
            if departs or pinned:
                continue
            if difference := self._differences(explanation, source):
                if is_last or not self._learn(difference):
                    break
                continue
            recovery = self._judged(explanation)
            if not is_last and openings < _ROUNDS_FOR_GUARDS and self._learn(self._open(recovery)):
                openings += 1
            elif recovery.verified:
                return self._with_agreement(recovery)
            elif not is_last and gatherings < _GATHERINGS and self._gather():
                gatherings += 1
            else:
                return self._without_agreement(recovery)
        differs = DiffersFromFunction(difference[0] if difference and not departs else None)
        return self._without_agreement(self._judged(explanation).with_findings(differs))

    @abstractmethod
    def _explained(self) -> LogExplanation:
        """Of the runs so far."""

    @abstractmethod
    def _probe(self, explanation: LogExplanation, source: str, is_last: bool) -> tuple[bool, bool]:
        """Whether it added runs that depart from the draft, and runs that pin a threshold down."""

    @abstractmethod
    def _differences(self, explanation: LogExplanation, source: str) -> Sequence[Arguments]:
        """Inputs on which the program comes out otherwise than the function, the simplest first."""

    @abstractmethod
    def _learn(self, arguments: Sequence[Arguments]) -> bool:
        """Adds runs on those that are new, and says whether there were any."""

    @abstractmethod
    def _open(self, recovery: Recovery) -> Sequence[Arguments]:
        """Inputs whose runs would settle what the verdict leaves open."""

    @abstractmethod
    def _gather(self) -> bool:
        """Adds runs of any kind, for a verdict that lacks evidence."""

    @abstractmethod
    def _with_agreement(self, recovery: Recovery) -> Recovery:
        """With what the function was asked in all."""

    def _judged(self, explanation: LogExplanation) -> Recovery:
        return recovery_of(Trial.of(explanation))

    def _without_agreement(self, recovery: Recovery) -> Recovery:
        return recovery


def with_lessons(split: LogSplit, lessons: Sequence[int]) -> LogSplit:
    """The runs that were chosen for what they teach are never held out."""
    taught = split.groups(np.isin(split.log.run, lessons))
    return replace(split, held_out=split.held_out & ~np.isin(split.group[split.unit], taught))
