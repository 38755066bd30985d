"""The rule of one state, with what the traces do and do not show about it."""

from dataclasses import dataclass, field

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Predicate
from algolearn.rows import Indices, Mask
from algolearn.synthesis.evaluation import truth


@dataclass(frozen=True)
class Rule:
    """The first case that holds gives the class, and `otherwise` does if none holds."""

    cases: tuple[tuple[Predicate, int], ...]
    otherwise: int
    # Whether the cases are the leaves of a decision tree, because no short formula fits.
    tree: bool = False
    # The training rows that it gets wrong, and those that any rule must: the same features went
    # another way more often.
    errors: int = 0
    conflicts: int = 0
    # For a case's position, other formulas of its size that fit the training rows as well.
    rivals: tuple[tuple[int, Predicate], ...] = ()
    # While it is fitted: the class that stands for the end of a run, if the state has one.
    end: int | None = field(default=None, compare=False)

    def choose(self, features: Features) -> Indices:
        chosen = np.full(len(features), self.otherwise)
        for formula, label in reversed(self.cases):
            chosen[truth(formula, features)] = label
        return chosen

    def faults(self, features: Features, classes: Indices) -> tuple[Mask, Mask]:
        """The rows that it gets wrong, and those where a run stops that it would let go on.

        The latter were cut off, and are no decisions. A tree is too rough to tell that.
        """
        differ = self.choose(features) != classes
        cut = differ & (classes == (None if self.tree else self.end))
        return differ & ~cut, cut
