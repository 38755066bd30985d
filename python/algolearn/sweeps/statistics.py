"""What trials are scored by, means with their intervals, and corrected paired tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from algolearn.reporting.table import Number

# Intervals cover with probability 1 - LEVEL, and a family of tests errs with at most LEVEL.
LEVEL = 0.05
# Scores that differ by less are the same but for rounding.
_ROUNDING = 1e-12


class Mean(NamedTuple):
    """Student's interval is `value` ± `margin`. One number alone has no margin."""

    value: float
    margin: float | None


class Paired(NamedTuple):
    """A mean difference, and its two-sided p-value before and after Holm's correction."""

    difference: Mean
    p: float | None
    corrected: float | None

    def verdict(self, higher_is_better: bool = True) -> str:
        if self.corrected is None:
            return "no test"
        if self.corrected >= LEVEL:
            return "within noise"
        return "better" if (self.difference.value > 0) == higher_is_better else "worse"


class Measure(NamedTuple):
    """Accuracy, or the loss where there are no classes."""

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


def mean_of(values: Sequence[float]) -> Mean:
    if not _measures_noise(values):
        return Mean(float(sum(values) / len(values)), None)
    quantile = float(stdtrit(len(values) - 1, 1 - LEVEL / 2))
    return Mean(float(np.mean(values)), quantile * _standard_error(values))


def paired_tests(family: Sequence[Sequence[float]]) -> list[Paired]:
    """Student's test on each list of paired differences."""
    raw = [_p_value(differences) for differences in family]
    corrected = holm([1.0 if p is None else p for p in raw])
    return [
        Paired(mean_of(differences), p, None if p is None else adjusted)
        for differences, p, adjusted in zip(family, raw, corrected, strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which holds however the tests depend on each other."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return [min(float(p), 1.0) for p in np.maximum.accumulate(scaled)[np.argsort(order)]]


def _measures_noise(values: Sequence[float]) -> bool:
    """A loss on a test domain may be infinite."""
    return len(values) > 1 and all(map(math.isfinite, values))


def _standard_error(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1)) / math.sqrt(len(values))


def _p_value(differences: Sequence[float]) -> float | None:
    if not _measures_noise(differences):
        return None
    mean, error = abs(float(np.mean(differences))), _standard_error(differences)
    if error < _ROUNDING:
        # Repeats that do not vary give no measure of the noise.
        return 1.0 if mean < _ROUNDING else None
    return float(2 * stdtr(len(differences) - 1, -mean / error))
