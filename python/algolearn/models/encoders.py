"""Encoders: what a network sees of a row's features."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import Features, comparable
from algolearn.models.thresholds import Cut, deciding_splits, rows_by_state
from algolearn.rows import Indices
from algolearn.synthesis.rules.pairs import informative_pairs, narrowed, with_constants

# No encoder itself: fitting tries the others on held-out training rows, and keeps one.
AUTO = "auto"
DEFAULT_ENCODER = AUTO

MAX_COMPARISONS = 512
_CHUNK = 4096
# What stands for the sign of x - y if either is NaN, so that they are in no order.
_UNORDERED = 2
# What stands for infinity in a feature that had none in training.
_FAR = 1e6


@dataclass(frozen=True, eq=False)
class Comparison:
    """The sign of x - y for pairs of features, 0 and 1 (thesis 7.2), taken on exact values.

    A feature that is not always finite is also paired with itself, which gives the sign of its
    infinity, or else 0.
    """

    name: ClassVar[str] = "comparison"
    pairs: Indices

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Comparison":
        pairs = informative_pairs(comparable(features), states, classes, MAX_COMPARISONS)
        special = _non_finite_columns(features)
        return cls(np.concatenate([pairs, np.column_stack([special, special])]))

    def __call__(self, features: Features) -> NDArray[Any]:
        signs = np.empty((len(features), len(self.pairs)), np.int8)
        alone = self.pairs[:, 0] == self.pairs[:, 1]
        for start in range(0, len(features), _CHUNK):
            values = with_constants(features[start : start + _CHUNK])
            ordered, part = comparable(values), signs[start : start + _CHUNK]
            columns = narrowed(ordered.T)
            left, right = columns[self.pairs[:, 0]], columns[self.pairs[:, 1]]
            part[:] = np.subtract(left > right, left < right, dtype=np.int8).T
            reals = left[alone].T.astype(np.float64)
            part[:, alone] = np.where(np.isinf(reals), np.sign(reals), 0)
            if ordered is not values:
                part[(values != values)[:, self.pairs].any(axis=2)] = _UNORDERED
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
            np.array([_remainder(limit) for _, limit in cuts], np.int64),
        )

    def __call__(self, features: Features) -> NDArray[Any]:
        sides = np.empty((len(features), len(self.columns)), np.int8)
        cuts = zip(self.columns, self.limits.tolist(), self.remainders.tolist(), strict=True)
        for place, (column, limit, remainder) in enumerate(cuts):
            exact = int(limit) + remainder if limit.is_integer() else limit
            values = features[:, column]
            sides[:, place] = np.where(comparable(values) > exact, 1, -1)
            sides[values != values, place] = _UNORDERED
        return np.concatenate([Comparison(self.pairs)(features), sides], axis=1)


def _remainder(limit: float) -> int:
    return int(limit) - int(float(limit)) if math.isfinite(limit) else 0


def _no_columns() -> Indices:
    return np.zeros(0, np.int64)


def _non_finite_columns(features: Features) -> Indices:
    return np.flatnonzero(~np.isfinite(features.astype(np.float64)).all(axis=0))


def _finite_inputs(values: NDArray[np.float64], flagged: Indices) -> NDArray[np.float32]:
    """In the `flagged` columns inf, -inf and NaN become 0, and each has an input that marks it."""
    special = values[:, flagged]
    finite = np.nan_to_num(values, posinf=_FAR, neginf=-_FAR)
    finite[:, flagged] = np.where(np.isfinite(special), special, 0)
    marks = np.isposinf(special), np.isneginf(special), np.isnan(special)
    return np.concatenate([finite, *marks], axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Standardized:
    """Each feature less its mean, over its standard deviation. Both are of its finite values."""

    name: ClassVar[str] = "standardized"
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    flagged: Indices = field(default_factory=_no_columns)

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Standardized":
        values = features.astype(np.float64)
        finite = np.isfinite(values)
        # A column with no finite value counts as one of zeros.
        values, finite = np.where(finite, values, 0), finite | ~finite.any(axis=0)
        least = values.min(axis=0, where=finite, initial=np.inf)
        varies = least < values.max(axis=0, where=finite, initial=-np.inf)
        scale = np.where(varies, values.std(axis=0, where=finite), 1.0)
        return cls(values.mean(axis=0, where=finite), scale, _non_finite_columns(features))

    def __call__(self, features: Features) -> NDArray[Any]:
        return _finite_inputs((features.astype(np.float64) - self.mean) / self.scale, self.flagged)


@dataclass(frozen=True, eq=False)
class Mixed(Threshold):
    """What `Threshold` gives, and then what `Standardized` gives."""

    name: ClassVar[str] = "mixed"
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    flagged: Indices = field(default_factory=_no_columns)

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Mixed":
        rows = features, states, classes
        return cls.of(Threshold.fit(*rows), Standardized.fit(*rows))

    @classmethod
    def of(cls, signs: "Encoder", values: "Encoder") -> "Mixed":
        return cls(**vars(signs), **vars(values))

    def __call__(self, features: Features) -> NDArray[Any]:
        values = Standardized(self.mean, self.scale, self.flagged)(features)
        return np.concatenate([super().__call__(features), values], axis=1)


@dataclass(frozen=True, eq=False)
class Raw:
    """The thesis's set-up: features as they are, the state as a number, and no mask."""

    name: ClassVar[str] = "raw"
    flagged: Indices = field(default_factory=_no_columns)

    @classmethod
    def fit(cls, features: Features, states: Indices, classes: Indices) -> "Raw":
        return cls(_non_finite_columns(features))

    def __call__(self, features: Features) -> NDArray[Any]:
        return _finite_inputs(features.astype(np.float64), self.flagged)


Encoder = Comparison | Threshold | Standardized | Mixed | Raw
ENCODER_TYPES: dict[str, type[Encoder]] = {
    kind.name: kind for kind in (Comparison, Threshold, Standardized, Mixed, Raw)
}
# Those that give nothing but signs, and so have finitely many outputs.
SIGN_ENCODERS = (Comparison, Threshold)
ENCODERS = (AUTO, *ENCODER_TYPES)


def encoder_type(name: str) -> type[Encoder] | None:
    """The encoder of this name, or None for "auto", which leaves the choice to the data."""
    if name not in ENCODERS:
        raise InputError(f"unknown encoder {name!r}; choose from {', '.join(ENCODERS)}")
    return ENCODER_TYPES.get(name)
