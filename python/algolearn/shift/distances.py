"""The distance between two tables of numbers."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from algolearn.errors import InputError
from algolearn.kernels.devices import DeviceLike
from algolearn.shift.estimates import DistanceEstimator, Estimate
from algolearn.shift.samples import MIN_RUNS, Sample
from algolearn.shift.tables import array_samples
from algolearn.shift.unknown_runs import undecided_columns

Groups = tuple[ArrayLike, ArrayLike] | str | None


@dataclass(frozen=True)
class Comparison(Estimate):
    """`noise_floor` is the larger of the distances between the two halves of each sample."""

    noise_floor: float


def js_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    groups: Groups = None,
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
) -> float:
    """The Jensen-Shannon distance, in [0, 1], between the distributions behind two samples.

    The samples have shapes (n, d) and (m, d), or (n,) and (m,), with a row for each observation.
    Up to sampling noise the result is a lower bound: the distributions are at least this far apart.
    Rows that neither show a shift nor rule out a plain one raise an `InputError`.

    `groups` says which rows depend on each other: a label for each row of `a` and of `b`, or the
    name of a column of two DataFrames. Without it, keep the rows in the order in which they arose.
    `seed` only deals the groups into halves. The density estimates run on PyTorch's `device`.
    """
    samples = array_samples(a, b, seed, groups)
    found = DistanceEstimator(threads=threads, device=device).between(*samples)
    if math.isnan(found.distance):
        raise InputError(
            f"cannot tell how far apart the samples are, which may be from 0 to {found.high:.2f}: "
            + _why_undecided(*samples)
        )
    return found.distance


def _why_undecided(a: Sample, b: Sample) -> str:
    advice = (
        "Say which rows belong together with groups=(labels_a, labels_b), or that none do with "
        f"groups=(range({len(a.row)}), range({len(b.row)}))"
    )
    if columns := undecided_columns(a, b):
        return (
            f"column {columns[0]} moves so slowly from row to row that it is worth fewer than "
            f"{MIN_RUNS} independent rows. {advice}"
        )
    if a.doubts.copies or b.doubts.copies:
        return f"their equal rows may be copies, or draws of discrete distributions. {advice}"
    return f"they have only {a.runs} and {b.runs} independent rows or groups of rows"


def compare(
    a: ArrayLike,
    b: ArrayLike,
    *,
    groups: Groups = None,
    metric: str = "js",
    estimator: str = "kde",
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
) -> Comparison:
    """As `js_distance`, with a 95% confidence interval and the noise floor.

    Where `js_distance` cannot tell, the distance is NaN, and the interval says what is known.
    `metric` is "js", "hellinger" or "tv" (total variation). The estimator "frequency" counts equal
    rows. It suits discrete data with few distinct rows, and errs upwards, as its noise floor shows.
    """
    distance_estimator = DistanceEstimator(metric, estimator, threads, device)
    samples = array_samples(a, b, seed, groups)
    floor = max(distance_estimator.within(sample).distance for sample in samples)
    return Comparison(**vars(distance_estimator.between(*samples)), noise_floor=floor)
