"""Empirical risk minimization."""

from dataclasses import dataclass

from algolearn.methods.loop import Objective, Terms, Training
from algolearn.methods.method import Method


@dataclass
class ERM(Method):
    """Descend on the mean loss of all rows, whichever domain they come from."""

    def step(self, training: Training, objective: Objective | None = None) -> Terms:
        terms = (objective or training.objective)(training.draw())
        training.descend(terms["loss"])
        return terms
