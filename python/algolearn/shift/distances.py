"""The distance between two tables of numbers."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from algolearn.kernels.devices import DeviceLike
from algolearn.shift.estimates import DistanceEstimator, Estimate
from algolearn.shift.tables import array_samples


@dataclass(frozen=True)
class Comparison(Estimate):
    """`noise_floor` is the larger of the distances between the two halves of each sample."""

    noise_floor: float


def js_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
) -> float:
    """The Jensen-Shannon distance, in [0, 1], between the distributions behind two samples.

    The samples have shapes (n, d) and (m, d), or (n,) and (m,), with a row for each observation.
    Keep the rows in the order in which they arose: copies, and neighbours that depend on each
    other, are found and held out together. Up to sampling noise the result is a lower bound: the
    distributions are at least this far apart. `seed` only deals the rows into halves. `device`
    is the PyTorch device on which the density estimates run.
    """
    distance_estimator = DistanceEstimator(threads=threads, device=device)
    return distance_estimator.between(*array_samples(a, b, seed)).distance


def compare(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str = "js",
    estimator: str = "kde",
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
) -> Comparison:
    """As `js_distance`, with a 95% confidence interval and the noise floor.

    `metric` is "js", "hellinger" or "tv" (total variation). The estimator "frequency" counts equal
    rows. It suits discrete data with few distinct rows, and errs upwards, as its noise floor shows.
    """
    distance_estimator = DistanceEstimator(metric, estimator, threads, device)
    samples = array_samples(a, b, seed)
    floor = max(distance_estimator.within(sample).distance for sample in samples)
    return Comparison(**vars(distance_estimator.between(*samples)), noise_floor=floor)
