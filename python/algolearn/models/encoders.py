"""Encoders: what a network sees of a row's features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.models.pairs import informative_pairs, with_constants
from algolearn.traces.columns import Features, Indices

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
class Raw:
    """The thesis's set-up: features as they are, the state as a number, and no mask."""

    name: ClassVar[str] = "raw"

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Raw":
        return cls()

    def __call__(self, features: Features) -> NDArray[Any]:
        return features.astype(np.float32)


Encoder = Comparison | Standardized | Raw
ENCODERS: dict[str, type[Encoder]] = {kind.name: kind for kind in (Comparison, Standardized, Raw)}


def encoder_type(name: str) -> type[Encoder]:
    if name not in ENCODERS:
        raise InputError(f"unknown encoder {name!r}; choose from {', '.join(ENCODERS)}")
    return ENCODERS[name]
