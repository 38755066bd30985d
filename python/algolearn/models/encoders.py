"""Encoders: what a network sees of a row's features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.models.pairs import informative_pairs, with_constants
from algolearn.models.splits import Cut, deciding_splits, rows_by_state
from algolearn.traces.columns import Features, Indices

# No encoder itself: fitting tries the others on held-out training rows, and keeps one.
AUTO = "auto"
DEFAULT_ENCODER = AUTO

MAX_COMPARISONS = 512
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Comparison:
    """The sign of x - y for pairs of features, 0 and 1 (thesis 7.2), taken on exact values."""

    name: ClassVar[str] = "comparison"
    pairs: Indices

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Comparison":
        return cls(informative_pairs(features, states, classes, MAX_COMPARISONS))

    def __call__(self, features: Features) -> NDArray[Any]:
        signs = np.empty((len(features), len(self.pairs)), np.int8)
        for start in range(0, len(features), _CHUNK):
            values = with_constants(features[start : start + _CHUNK])
            left, right = values[:, self.pairs[:, 0]], values[:, self.pairs[:, 1]]
            np.subtract(left > right, left < right, signs[start : start + _CHUNK], dtype=np.int8)
        return signs


@dataclass(frozen=True, eq=False)
class Threshold:
    """The comparisons, of pairs or with a number, that a decision tree finds to matter."""

    name: ClassVar[str] = "threshold"
    pairs: Indices
    columns: Indices
    # Each of `columns` is compared with its limit plus its remainder, which is what a float
    # loses of a large integer.
    limits: NDArray[np.float64]
    remainders: Indices

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Threshold":
        comparison = Comparison.fit(features, states, classes)
        compared: set[int] = set()
        found: set[Cut] = set()
        for rows in rows_by_state(states):
            own = features[rows]
            places, cuts = deciding_splits(comparison(own), own, classes[rows])
            compared.update(places)
            found.update(cuts)
        if not compared and not found:
            # A network needs some input, even if no feature tells the rows apart.
            compared.add(0)
        cuts = sorted(found)
        return cls(
            comparison.pairs[sorted(compared)],
            np.array([column for column, _ in cuts], np.int64),
            np.array([limit for _, limit in cuts], np.float64),
            np.array([int(limit) - int(float(limit)) for _, limit in cuts], np.int64),
        )

    def __call__(self, features: Features) -> NDArray[Any]:
        sides = np.empty((len(features), len(self.columns)), np.int8)
        cuts = zip(self.columns, self.limits.tolist(), self.remainders.tolist(), strict=True)
        for place, (column, limit, remainder) in enumerate(cuts):
            exact = int(limit) + remainder if limit.is_integer() else limit
            sides[:, place] = np.where(features[:, column] > exact, 1, -1)
        return np.concatenate([Comparison(self.pairs)(features), sides], axis=1)


@dataclass(frozen=True, eq=False)
class Standardized:
    """Each feature less its mean, over its standard deviation."""

    name: ClassVar[str] = "standardized"
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Standardized":
        values = features.astype(np.float64)
        varies = values.min(axis=0) < values.max(axis=0)
        return cls(values.mean(axis=0), np.where(varies, values.std(axis=0), 1.0))

    def __call__(self, features: Features) -> NDArray[Any]:
        return ((features.astype(np.float64) - self.mean) / self.scale).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Mixed(Threshold):
    """What `Threshold` gives, and then what `Standardized` gives."""

    name: ClassVar[str] = "mixed"
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Mixed":
        signs = Threshold.fit(features, states, classes)
        values = Standardized.fit(features, states, classes)
        return cls(**vars(signs), **vars(values))

    def __call__(self, features: Features) -> NDArray[Any]:
        values = Standardized(self.mean, self.scale)(features)
        return np.concatenate([super().__call__(features), values], axis=1)


@dataclass(frozen=True, eq=False)
class Raw:
    """The thesis's set-up: features as they are, the state as a number, and no mask."""

    name: ClassVar[str] = "raw"

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Raw":
        return cls()

    def __call__(self, features: Features) -> NDArray[Any]:
        return features.astype(np.float32)


Encoder = Comparison | Threshold | Standardized | Mixed | Raw
ENCODER_TYPES: dict[str, type[Encoder]] = {
    kind.name: kind for kind in (Comparison, Threshold, Standardized, Mixed, Raw)
}
ENCODERS = (AUTO, *ENCODER_TYPES)


def encoder_type(name: str) -> type[Encoder] | None:
    """The encoder of this name, or None for "auto", which leaves the choice to the data."""
    if name not in ENCODERS:
        raise InputError(f"unknown encoder {name!r}; choose from {', '.join(ENCODERS)}")
    return ENCODER_TYPES.get(name)
