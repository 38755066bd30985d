"""Empirical risk minimization."""

from dataclasses import dataclass

from algolearn.methods.method import Method
from algolearn.methods.training.loop import Objective, Terms, Training


@dataclass
class ERM(Method):
    """Descend on the mean loss of all rows, whichever domain they come from."""

    def step(self, training: Training, objective: Objective | None = None) -> Terms:
        terms = (objective or training.objective)(training.draw())
        training.descend(terms["loss"])
        return terms
