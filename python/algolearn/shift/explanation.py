"""Which features and which states have shifted most between two domains."""

from dataclasses import dataclass

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Label
from algolearn.kernels.devices import DeviceLike
from algolearn.reporting.progress import Progress
from algolearn.rows import Indices
from algolearn.shift.domains import GroupedTraces, check_comparable, rows_of
from algolearn.shift.estimates import DistanceEstimator, Estimate
from algolearn.shift.samples import MIN_RUNS, check_size
from algolearn.traces import Traces


@dataclass(frozen=True)
class StateShift:
    """The state's share of each domain's rows, and the distance between the features there.

    There is no estimate if a domain has too few runs that visit the state.
    """

    shares: tuple[float, float]
    estimate: Estimate | None


@dataclass(frozen=True)
class Explanation:
    """Each feature by itself, and each state. Both start with the most shifted."""

    domains: tuple[Label, Label]
    features: dict[str, Estimate]
    states: dict[Label, StateShift]


def explain(
    traces: Traces,
    a: Label,
    b: Label,
    *,
    metric: str = "js",
    estimator: str = "kde",
    seed: int = 0,
    threads: int | None = None,
    device: DeviceLike = "cpu",
    progress: Progress | None = None,
) -> Explanation:
    """Rank the features and the states by how far they shift from domain `a` to domain `b`."""
    distance_estimator = DistanceEstimator(metric, estimator, threads, device)
    check_comparable(traces)
    rows = rows_of(traces, a), rows_of(traces, b)
    if a == b:
        raise InputError(f"there is no shift between domain {a!r} and itself")
    grouped = GroupedTraces.of(traces)
    for name, own in zip((a, b), rows, strict=True):
        check_size(grouped.sample(own, range(0), seed), f"domain {name!r}")
    width = len(traces.feature_names)
    labels = [traces.state[own] for own in rows]
    visited = np.unique(np.concatenate(labels)).tolist()
    features: dict[str, Estimate] = {}
    states: dict[Label, StateShift] = {}

    def measure(first: Indices, second: Indices, columns: range) -> Estimate | None:
        if progress:
            progress(len(features) + len(states), width + len(visited))
        samples = [grouped.sample(own, columns, seed) for own in (first, second)]
        if min(sample.runs for sample in samples) < MIN_RUNS:
            return None
        return distance_estimator.between(*samples)

    for j, feature in enumerate(traces.feature_names):
        if estimate := measure(*rows, range(j, j + 1)):
            features[feature] = estimate
    for state in visited:
        first, second = (own[at == state] for own, at in zip(rows, labels, strict=True))
        shares = len(first) / len(rows[0]), len(second) / len(rows[1])
        states[state] = StateShift(shares, measure(first, second, range(width)))
    return Explanation(
        (a, b),
        dict(sorted(features.items(), key=lambda item: -_least(item[1]))),
        dict(sorted(states.items(), key=lambda item: -_rank(item[1]))),
    )


def _rank(shift: StateShift) -> float:
    """A state that one domain hardly visits has shifted by as much as its share has."""
    first, second = shift.shares
    return max(abs(first - second), _least(shift.estimate))


def _least(estimate: Estimate | None) -> float:
    return float(np.nan_to_num(estimate.distance)) if estimate else 0
