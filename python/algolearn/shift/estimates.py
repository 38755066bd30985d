"""Distances from log odds, with their confidence intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from algolearn.kernels.arrays import Doubles
from algolearn.kernels.devices import DeviceLike, kernel_device
from algolearn.limits import check_choice, thread_count
from algolearn.rows import number_rows
from algolearn.shift.calibration import softplus
from algolearn.shift.coordinates import KernelSettings
from algolearn.shift.samples import Sample, pooled_columns
from algolearn.shift.search import MAX_DISTINCT_ROWS, held_out_log_odds
from algolearn.shift.unknown_runs import undecided_columns, without_columns

CONFIDENCE = 0.95
# A figure that shows no shift must rule out one that is larger by this much. Normal distributions
# that lie one standard deviation apart have this Jensen-Shannon distance.
_PLAIN_SHIFT = 0.4


@dataclass(frozen=True)
class Metric:
    """For any s, distance^power >= 1 - ½ E_a[loss(s)] - ½ E_b[loss(-s)].

    The two sides are equal where s is the true log ratio of the densities.
    """

    title: str
    loss: Callable[[Doubles], Doubles]
    power: int


METRICS = {
    "js": Metric("Jensen-Shannon distance", lambda s: softplus(-s) / math.log(2), 2),
    "hellinger": Metric("Hellinger distance", lambda s: np.exp(-s / 2), 2),
    "tv": Metric("Total variation distance", lambda s: 1 - np.sign(s), 1),
}
ESTIMATORS = ("kde", "frequency")


@dataclass(frozen=True)
class Estimate:
    """A distance, and a 95% interval for what the same estimator would give on more test rows.

    The distance is NaN if the rows neither show a shift nor rule out a plain one.
    """

    distance: float
    low: float
    high: float


def shown_distance(distance: float) -> str:
    return "?" if math.isnan(distance) else f"{distance:.2f}"


def _never_stop() -> None:
    pass


@dataclass(frozen=True)
class DistanceEstimator:
    """One way to measure the distance between samples.

    `checkpoint` is called often, and what it raises stops the measurement.
    """

    metric: str = "js"
    estimator: str = "kde"
    threads: int | None = None
    device: DeviceLike = "cpu"
    checkpoint: Callable[[], None] = _never_stop

    def __post_init__(self) -> None:
        check_choice("the metric", self.metric, METRICS)
        check_choice("the estimator", self.estimator, ESTIMATORS)
        thread_count(self.threads)
        kernel_device(self.device)

    @property
    def title(self) -> str:
        how = "at least" if self.estimator == "kde" else "by frequencies"
        return f"{METRICS[self.metric].title} ({how})"

    def between(self, a: Sample, b: Sample) -> Estimate:
        found = self._estimate(a, b)
        if found.low == 0 and found.high > found.distance + _PLAIN_SHIFT:
            return replace(found, distance=math.nan)
        return found

    def _estimate(self, a: Sample, b: Sample) -> Estimate:
        if undecided := undecided_columns(a, b):
            # The other columns give a lower bound, and nothing gives an upper one.
            a, b = (without_columns(sample, undecided) for sample in (a, b))
        if self.estimator == "kde":
            # The method is symmetric, and a fixed order makes its rounding so too.
            a, b = sorted((s.thinned(MAX_DISTINCT_ROWS) for s in (a, b)), key=_content)
            threads, device = thread_count(self.threads), kernel_device(self.device)
            odds = held_out_log_odds(a, b, KernelSettings(threads, device, self.checkpoint))
        else:
            odds = _frequency_log_odds(a, b)
        metric = METRICS[self.metric]
        mean_a, variance_a = _mean_and_variance(metric.loss(odds[0]), a)
        mean_b, variance_b = _mean_and_variance(metric.loss(-odds[1]), b)
        bound = 1 - (mean_a + mean_b) / 2
        quantile = stdtrit(min(a.runs, b.runs) - 1, (1 + CONFIDENCE) / 2)
        noise = quantile * math.sqrt(variance_a + variance_b) / 2
        # No loss in a sample does not mean that there is none, so allow for one more run's worth.
        margin = math.hypot(noise, quantile * math.hypot(1 / a.runs, 1 / b.runs) / 2)
        # Odds of zero give a bound of zero, so a worse one says no more than that.
        bound = max(bound, 0)
        # Blocks are few, and the root would make their noise look like a large distance.
        chance = bool(a.doubts.stretches or b.doubts.stretches) and bound < noise
        # If what was taken for copies are equal draws, each of them may tell its sample.
        hidden = 1 if undecided else (a.doubts.copies + b.doubts.copies) / 2
        figures = [0 if chance else bound, bound - margin, bound + margin + hidden]
        return Estimate(*(np.clip(figures, 0, 1) ** (1 / metric.power)).tolist())

    def within(self, sample: Sample) -> Estimate:
        """The noise floor: the distance between two halves of the runs."""
        return self._estimate(*sample.halves())


def _content(sample: Sample) -> list[bytes]:
    return [array.tobytes() for array in (*sample.columns, sample.category, sample.row, sample.run)]


def _frequency_log_odds(a: Sample, b: Sample) -> tuple[Doubles, Doubles]:
    """With these odds, the bound is exactly the distance between the two tables of frequencies."""
    category = np.concatenate([a.category, b.category])
    cells, examples = number_rows([category, *pooled_columns([a, b])])
    rows = cells[a.row], cells[b.row + len(a.category)]
    first, second = (np.bincount(own, minlength=len(examples)) / len(own) for own in rows)
    with np.errstate(divide="ignore"):
        odds = np.log(first) - np.log(second)
    return odds[rows[0]], odds[rows[1]]


def _mean_and_variance(losses: Doubles, sample: Sample) -> tuple[float, float]:
    """The variance is that of the mean, with the run as the independent unit."""
    mean, runs = float(losses.mean()), sample.runs
    shares = np.bincount(sample.run, losses - mean) / len(losses)
    return mean, float((shares * shares).sum()) * runs / max(runs - 1, 1)
