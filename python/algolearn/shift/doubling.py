"""Doubling the sample until the estimate settles (thesis 5.29 and 5.30)."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Label
from algolearn.kernels.devices import DeviceLike
from algolearn.limits import check_count
from algolearn.machine.program import Program
from algolearn.reporting.progress import Progress
from algolearn.sampling.inputs import named_domains, specialize_for
from algolearn.sampling.sampler import sample
from algolearn.seeds import seed_or_fresh
from algolearn.shift.domains import check_domain_count
from algolearn.shift.estimates import DistanceEstimator
from algolearn.shift.matrix import DistanceMatrix, domain_samples, matrix_between
from algolearn.shift.samples import MIN_RUNS
from algolearn.traces import Traces


@dataclass(frozen=True)
class Step:
    """One size of sample.

    `errors` holds each domain's mean distance between successive independent samples (5.29).
    `change` is the furthest that a distance between two domains moved since the size before, or
    None at the first size. `seconds` is the mean time that sampling all domains took.
    """

    rows: int
    errors: dict[Label, float]
    change: float | None
    seconds: float
    matrix: DistanceMatrix

    @property
    def error(self) -> float:
        """The largest of `errors` (5.30)."""
        return float(np.max(list(self.errors.values())))


@dataclass(frozen=True)
class Settling:
    """`traces` are those of the last step. `settled` is False if `max_rows` came first."""

    steps: tuple[Step, ...]
    settled: bool
    traces: Traces

    @property
    def matrix(self) -> DistanceMatrix:
        return self.steps[-1].matrix


def settle(
    program: Program,
    domains: Any = None,
    *,
    tolerance: float = 0.03,
    rows: int = 1024,
    max_rows: int = 65_536,
    repeats: int = 5,
    metric: str = "js",
    estimator: str = "kde",
    seed: int | None = None,
    threads: int | None = None,
    device: DeviceLike = "cpu",
    progress: Progress | None = None,
) -> Settling:
    """Double `rows` until both the error and the change of a step are within `tolerance`.

    `domains` is as for `sample`, and each size draws `repeats` samples of each. The thesis looks at
    the error alone. But a lower bound between equal distributions is near 0 at any size, so it
    takes the change to show that the distances have stopped growing. With no `seed`, each call
    draws fresh rows.
    """
    distance_estimator = DistanceEstimator(metric, estimator, threads, device)
    if not isinstance(tolerance, Real) or not 0 <= tolerance <= 1:
        raise InputError(f"the tolerance must lie between 0 and 1, not {tolerance!r}")
    steps, seed = [], seed_or_fresh(seed)
    sizes = doublings(program, domains, distance_estimator, rows, max_rows, repeats, seed, progress)
    for step, traces in sizes:
        steps.append(step)
        if step.change is not None and step.change <= tolerance and step.error <= tolerance:
            return Settling(tuple(steps), True, traces)
    return Settling(tuple(steps), False, traces)


def doublings(
    program: Program,
    domains: Any,
    distance_estimator: DistanceEstimator,
    rows: int,
    max_rows: int,
    repeats: int,
    seed: int,
    progress: Progress | None = None,
) -> Iterator[tuple[Step, Traces]]:
    """A step for each size, with the traces that its matrix is of."""
    rows, repeats = check_count(rows, "rows", MIN_RUNS), check_count(repeats, "repeats", 2)
    max_rows = check_count(max_rows, "max_rows", rows)
    program = specialize_for(program, domains)
    named = named_domains(program, domains)
    check_domain_count(len(named))
    rng, before = np.random.default_rng(check_count(seed, "seed", 0)), None
    while rows <= max_rows:
        drawn, seconds = [], 0.0
        for fresh in rng.integers(2**62, size=repeats).tolist():
            start = time.perf_counter()
            traces = sample(program, named, rows, fresh, distance_estimator.threads)
            seconds += (time.perf_counter() - start) / repeats
            drawn.append(domain_samples(traces, "features", seed))
        errors = {
            name: fmean(
                distance_estimator.between(a[name], b[name]).distance for a, b in pairwise(drawn)
            )
            for name in drawn[0]
        }
        matrix = matrix_between(drawn[-1], distance_estimator, progress)
        change = None if before is None else float(np.triu(abs(matrix.distance - before), 1).max())
        yield Step(rows, errors, change, seconds, matrix), traces
        rows, before = 2 * rows, matrix.distance
