"""The distances between all domains of traces."""

import math
import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Label
from algolearn.kernels.arrays import Doubles
from algolearn.kernels.devices import DeviceLike
from algolearn.limits import thread_count
from algolearn.reporting.progress import Progress
from algolearn.reporting.spreadsheets import write_csv
from algolearn.reporting.table import Number, Table
from algolearn.rows import number_rows
from algolearn.shift.domains import GroupedTraces, check_comparable, rows_of
from algolearn.shift.estimates import DistanceEstimator, Estimate
from algolearn.shift.samples import Sample, check_size
from algolearn.storage import PathLike
from algolearn.traces import Traces

# More threads than this only queue for the interpreter.
_MAX_WORKERS = 4


@dataclass(frozen=True)
class DistanceMatrix:
    """Symmetric matrices in the order of `domains`: the distances and their 95% intervals.

    The diagonal is the noise floor, the distance between two halves of a domain. A distance
    is NaN where the rows cannot tell, as in `Estimate`.
    """

    title: str
    domains: tuple[Label, ...]
    distance: Doubles
    low: Doubles
    high: Doubles

    def farthest(self) -> tuple[Label, Label]:
        """The two domains that are most surely far apart."""
        if len(self.domains) < 2:
            raise InputError("there is only one domain")
        rows, columns = np.triu_indices(len(self.domains), 1)
        pair = np.argmax(self.low[rows, columns])
        return self.domains[rows[pair]], self.domains[columns[pair]]

    def table(self) -> Table:
        """The distances, under the domains' numbers."""
        numbers = [str(number) for number in range(1, len(self.domains) + 1)]
        rows: list[list[str | Number]] = [
            [number, str(name), *("?" if math.isnan(x) else Number(x) for x in own.tolist())]
            for number, name, own in zip(numbers, self.domains, self.distance, strict=True)
        ]
        return Table(self.title, ["", "domain", *numbers], rows, labels=2)

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def write_csv(self, path: PathLike) -> None:
        """A row for each ordered pair of domains, with the distance and its interval."""
        figures = np.stack([self.distance, self.low, self.high], axis=-1).round(4)
        rows = (
            [a, b, *(None if math.isnan(x) else x for x in figures[i, j].tolist())]
            for i, a in enumerate(self.domains)
            for j, b in enumerate(self.domains)
        )
        write_csv(path, ["domain_a", "domain_b", "distance", "low", "high"], rows)


def distance_matrix(
    traces: Traces,
    of: str = "features",
    *,
    metric: str = "js",
    estimator: str = "kde",
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
    progress: Progress | None = None,
) -> DistanceMatrix:
    """The distance between each two domains, with the options of `compare`.

    `of` is "features", for the features together with the state (covariate shift), or "branches",
    for the pair of state and successor (label shift). Runs are held out whole. Where they are
    unknown, rows are grouped as in `js_distance`.
    """
    distance_estimator = DistanceEstimator(metric, estimator, threads, device)
    return matrix_between(domain_samples(traces, of, seed), distance_estimator, progress)


def matrix_between(
    samples: Mapping[Label, Sample],
    distance_estimator: DistanceEstimator,
    progress: Progress | None = None,
) -> DistanceMatrix:
    listed = list(samples.values())
    pairs = list(combinations_with_replacement(range(len(listed)), 2))
    figures = np.zeros((3, len(listed), len(listed)))
    stopped = threading.Event()

    def checkpoint() -> None:
        if stopped.is_set():
            raise CancelledError

    # Most calls of the kernel are too short to share out, so each thread takes whole pairs.
    alone = replace(distance_estimator, threads=1, checkpoint=checkpoint)

    def measure(pair: tuple[int, int]) -> Estimate:
        i, j = pair
        return alone.within(listed[i]) if i == j else alone.between(listed[i], listed[j])

    with ThreadPoolExecutor(min(thread_count(distance_estimator.threads), _MAX_WORKERS)) as pool:
        try:
            for done, estimate in enumerate(pool.map(measure, pairs)):
                i, j = pairs[done]
                figures[:, i, j] = figures[:, j, i] = astuple(estimate)
                if progress:
                    progress(done + 1, len(pairs))
        finally:
            # Ctrl-C reaches this thread only, and the pool waits for the pairs that have begun.
            stopped.set()
    return DistanceMatrix(distance_estimator.title, tuple(samples), *figures)


def domain_samples(traces: Traces, of: str, seed: int) -> dict[Label, Sample]:
    if of not in ("features", "branches"):
        raise InputError(f'a matrix is of "features" or of "branches", not of {of!r}')
    check_comparable(traces)
    labels = [traces.state] if of == "features" else [traces.state, traces.successor]
    category, grouped = number_rows(labels)[0], GroupedTraces.of(traces)
    features = range(len(traces.feature_names) if of == "features" else 0)
    return {
        name: check_size(
            grouped.sample(rows_of(traces, name), features, seed, category), f"domain {name!r}"
        )
        for name in traces.domains
    }
