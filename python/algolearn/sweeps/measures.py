"""What the trials of a study are scored by: accuracy, or the loss where there are no classes."""

from collections.abc import Sequence
from typing import NamedTuple

from algolearn.reporting.table import Number
from algolearn.sweeps.statistics import mean_of


class Measure(NamedTuple):
    name: str
    # 1 if higher is better, and else -1.
    sign: int
    # How people read it.
    title: str
    scale: int
    style: str

    def entry(self, scores: Sequence[float]) -> Number | None:
        """The mean with its margin."""
        if not scores:
            return None
        return Number(*mean_of([self.scale * score for score in scores]), self.style)

    def worst(self, scores: Sequence[float]) -> float:
        return min(scores) if self.sign > 0 else max(scores)


ACCURACY = Measure("accuracy", 1, "accuracy (%)", 100, ".2f")
LOSS = Measure("loss", -1, "loss", 1, ".4f")
# Those of a user's own task. One decimal is usual there, and lets six domains fit on a page.
MEASURES = {measure.name: measure for measure in (ACCURACY._replace(style=".1f"), LOSS)}
