"""The loop that every search runs: propose from a few rows, check on all, and add those that fail.

It says why it stopped.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from algolearn.rows import Indices
from algolearn.synthesis.terms.effort import Stop
from algolearn.synthesis.terms.examples import subsample

Proposal = TypeVar("Proposal")
# So many proposals of one batch may fail before their rows are added.
_MOST_FAILURES = 4


@dataclass
class Refinement:
    """`rows` gains up to `more` for each proposal that fails, in each of up to `rounds` rounds.

    The new rows go first, since a proposer may look at the first rows only.
    """

    rows: Indices
    more: int
    rounds: int
    stop: Stop = Stop.OUT_OF_BUDGET

    def fitting(
        self,
        propose: Callable[[Indices], Iterable[Iterable[Proposal]]],
        misses: Callable[[Proposal], Indices],
    ) -> Iterator[Proposal]:
        """The proposals that miss no row. They come in batches, each checked before the next."""
        for _ in range(self.rounds):
            self.stop = Stop.OUT_OF_BUDGET
            failures: list[Indices] = []
            for batch in propose(self.rows):
                for proposal in batch:
                    if not len(wrong := misses(proposal)):
                        self.stop = Stop.FOUND
                        yield proposal
                    elif len(new := np.setdiff1d(wrong, self.rows)):
                        failures.append(subsample(new, self.more))
                    if len(failures) == _MOST_FAILURES:
                        break
                if failures:
                    break
            else:
                self.stop = Stop.FOUND if self.stop is Stop.FOUND else Stop.NONE_EXISTS
                return
            self.rows = np.concatenate([np.unique(np.concatenate(failures)), self.rows])

    def first(
        self, propose: Callable[[Indices], Proposal | None], misses: Callable[[Proposal], Indices]
    ) -> Proposal | None:
        """For a search that makes one proposal a round, or none."""

        def batches(rows: Indices) -> list[list[Proposal]]:
            return [] if (proposal := propose(rows)) is None else [[proposal]]

        return next(self.fitting(batches, misses), None)
