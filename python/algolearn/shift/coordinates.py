"""The coordinates that two samples share, and the ratio of their kernel density estimates there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from algolearn import _kernels
from algolearn.kernels import arrays, sums
from algolearn.kernels.arrays import Doubles
from algolearn.rows import Column, Indices, number_rows
from algolearn.shift.samples import Sample, pooled_columns, scaled

# A direction with less variance than this holds only rounding errors.
_FLAT = 1e-10
# Ranks bend a linear relation between columns a little, and whitening must not magnify the bend.
_RANK_RIDGE = 0.01
# Categories lie so far apart on an axis of their own that a kernel of one is below the least
# density at any other. So all are equally far apart, whatever their numbers.
_CATEGORY_GAP, _LEAST_LOG_DENSITY = 32, -700

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class KernelSettings:
    """Where the kernel runs, and how the work is stopped."""

    threads: int
    device: object  # A torch device for the CUDA kernel, or None for the CPU's.
    checkpoint: Callable[[], None]  # Called often. What it raises stops the work.


@dataclass(frozen=True)
class View:
    """Some of the columns, as ranks or as they are, with or without the category."""

    columns: tuple[int, ...]
    category: bool = False
    ranked: bool = True

    def __or__(self, other: "View") -> "View":
        return View(tuple(sorted({*self.columns, *other.columns})), self.category or other.category)


@dataclass(frozen=True)
class Part:
    """Some rows of one sample, as places in Coordinates and weights that sum to 1."""

    places: Indices
    weights: Doubles

    @classmethod
    def of(cls, places: Indices) -> "Part":
        counts = np.bincount(places)
        distinct = np.flatnonzero(counts)
        return cls(distinct, counts[distinct] / len(places))


PartPair = tuple[Part, Part]  # Of the first sample and of the second.


def places_of(parts: PartPair) -> Indices:
    return np.concatenate([part.places for part in parts])


def signed_weights(parts: PartPair) -> Doubles:
    return np.concatenate([parts[0].weights, -parts[1].weights])


class Coordinates:
    """The distinct rows of one sample and then of the other, less the constant columns.

    The ranked columns are followed by one more, a row's distance from the centre. It shows a small
    change of spread in every column, which a kernel estimate in all of them is too noisy to see.
    Nothing here depends on which sample a row is from, so it may be computed from all rows.
    """

    def __init__(self, a: Sample, b: Sample, settings: KernelSettings) -> None:
        self._settings, self.checkpoint = settings, settings.checkpoint
        self._category = np.concatenate([a.category, b.category])
        self.has_categories = bool(np.ptp(self._category))
        weights = np.concatenate([np.bincount(s.row) / (2 * len(s.row)) for s in (a, b)])
        columns = [column for column in pooled_columns([a, b]) if column.min() < column.max()]
        self.width = len(columns)
        # For trees: each column's bin, and last the category's, which goes by its frequency.
        self.bins = np.empty((len(weights), self.width + 1), np.uint8)
        frequent = np.argsort(-np.bincount(self._category, weights).round(12), kind="stable")
        self.bins[:, -1] = np.minimum(np.argsort(frequent), _kernels.BINS - 1)[self._category]
        self._tables: dict[bool, Doubles] = {}
        self._covariances: dict[bool, Doubles] = {}
        for ranked in (True, False):
            table = np.empty((self.width, len(weights)))
            for j, column in enumerate(columns):
                settings.checkpoint()
                values = column
                if ranked:
                    values, self.bins[:, j] = _scores_and_bins(column, weights)
                table[j] = _standardized(values, weights)
            self._store(ranked, table, weights)
        white = self.whitening(View(tuple(range(self.width)))).T @ self._tables[True]
        radius = np.linalg.norm(white, axis=0)
        self._store(True, np.vstack([self._tables[True], radius - radius @ weights]), weights)

    def _store(self, ranked: bool, table: Doubles, weights: Doubles) -> None:
        self._settings.checkpoint()
        self._tables[ranked], self._covariances[ranked] = table, table * weights @ table.T

    def correlation(self, part: Part) -> Doubles:
        """The correlations between the ranked columns within these rows."""
        covariance = self._moments(part)[1]
        spread = np.sqrt(np.diag(covariance) + _RANK_RIDGE)
        correlation: Doubles = covariance / np.outer(spread, spread)
        return correlation

    def normal_log_ratios(self, parts: PartPair) -> list[Doubles]:
        """At each place, up to a constant, for normal distributions of the parts' ranked columns.

        The two differ in their means, in their overall spread, or in everything. The simpler
        ratios are less noisy. The second is known only up to a factor.
        """
        table, ridge = self._tables[True][: self.width], _RANK_RIDGE * np.eye(self.width)
        (mean_a, own_a), (mean_b, own_b) = map(self._moments, parts)
        a, b, both = (np.linalg.inv(own + ridge) for own in (own_a, own_b, (own_a + own_b) / 2))
        squares = np.einsum("dn,dn->n", (b - a) / 2 @ table, table)
        radius = self._tables[True][-1]
        return [
            both @ (mean_a - mean_b) @ table,
            np.sign(radius[places_of(parts)] @ signed_weights(parts)) * radius,
            (a @ mean_a - b @ mean_b) @ table + squares,
        ]

    def _moments(self, part: Part) -> tuple[Doubles, Doubles]:
        table = self._tables[True][: self.width].take(part.places, axis=1)
        mean = table @ part.weights
        table -= mean[:, None]
        return mean, table * part.weights @ table.T

    def whitening(self, view: View) -> Doubles:
        """The map from the view's columns onto their span, with unit covariance there."""
        columns = np.array(view.columns, np.int64)
        variances, axes = np.linalg.eigh(self._covariances[view.ranked][np.ix_(columns, columns)])
        kept = variances > _FLAT
        ridge = _RANK_RIDGE if view.ranked else 0
        whitening: Doubles = axes[:, kept] / np.sqrt(variances[kept] + ridge)
        return whitening

    def points(self, view: View, whitening: Doubles, places: Indices) -> Singles:
        """Whitened coordinates, and last the category's."""
        self._settings.checkpoint()
        columns = [self._tables[view.ranked][j].take(places) for j in view.columns]
        table = np.reshape(columns, (-1, len(places)))
        points = np.empty((len(places), whitening.shape[1] + 1), np.float32)
        # With few columns, the product is too small to be worth waking the threads of BLAS.
        points[:, :-1] = np.einsum("dr,dn->rn", whitening, table, optimize=len(table) > 32).T
        points[:, -1] = self._category[places] * _CATEGORY_GAP if view.category else 0
        return points

    def log_density(
        self, points: Singles, weights: Doubles, queries: Singles, bandwidth: float
    ) -> Doubles:
        """The log of a kernel density estimate, up to a constant that the bandwidth fixes.

        GaussianKDE would shape the kernel by each sample's own covariance, which may be singular
        where the other sample has rows. So this calls its native kernel directly.
        """
        settings = self._settings
        settings.checkpoint()
        scale = np.full(points.shape[1], sums.BASE_TWO / bandwidth, np.float32)
        scale[-1] = 1
        tables = sums.point_tables((points * scale)[None], weights[None])
        operands = tables, np.array([len(points)]), (queries * scale)[None]
        tables, counts, queries = (arrays.to_device(own, settings.device) for own in operands)
        log_sums, _ = sums.log_sums(
            tables, counts, queries, settings.threads, checkpoint=settings.checkpoint
        )
        floored: Doubles = np.maximum(arrays.to_numpy(log_sums)[0], _LEAST_LOG_DENSITY)
        return floored


def _scores_and_bins(column: Column, weights: Doubles) -> tuple[Doubles, NDArray[Any]]:
    """Ranks, spread out as a normal distribution, and their bins.

    Units and outliers have no effect on either.
    """
    rank = number_rows([column])[0]
    mass = np.bincount(rank, weights)
    scores = ndtri(np.cumsum(mass) - mass / 2)
    return scores[rank], rank if len(mass) <= _kernels.BINS else binned(scores, 1)[rank]


def binned(deviations: Doubles, spread: float) -> NDArray[np.uint8]:
    """Bins that would hold like shares of a normal distribution, but smaller ones in its tails."""
    shares = deviations / np.sqrt(deviations**2 + (2 * spread**2 or 1))
    bins: NDArray[np.uint8] = ((_kernels.BINS - 1) / 2 * (shares + 1)).astype(np.uint8)
    return bins


def _standardized(column: Column, weights: Doubles) -> Doubles:
    values = scaled(column)
    values -= values[0]
    values -= (values * weights).sum()
    return values / (math.sqrt((values * values * weights).sum()) or 1)
