"""The linear map under which a Gaussian kernel becomes a function of distance alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.kernels.arrays import Array, Doubles

# The data counts as flat in a direction if its spread there, in standard deviations of the
# columns, is no more than rounding explains. Below the first bound the SVD cannot tell. Above the
# second, spread is real even if it is near the last digit, as with large integers in float32.
_MIN_FLATNESS, _MAX_FLATNESS = 1e-12, 1e-4
# A column that was computed from others has been rounded a few times.
_ROUNDINGS = 4


@dataclass(frozen=True)
class Subspace:
    """Tells whether a point lies in the affine span of singular data. Arrays or tensors."""

    normals: Array  # (b, d, k): directions off the span, in units of its thickness
    constant: Array  # (b, 1, d): whether a column holds one value only
    resolution: float

    def excludes(self, deviations: Array, mean: Array, reach: Array, spacing: Array) -> Array:
        """`spacing` is that of the numbers that each deviation from the mean was rounded to.

        `reach` is each point's Mahalanobis distance from the mean. The span was estimated from
        rounded points, so its thickness grows with that distance.
        """
        slack = 1 + reach[..., None] + spacing @ abs(self.normals)
        moved = (2 * abs(deviations) > spacing) & (
            2 * abs(deviations) > self.resolution * abs(mean)
        )
        return (abs(deviations @ self.normals) > slack).any(-1) | (moved & self.constant).any(-1)


@dataclass(frozen=True)
class Whitening:
    """For each of b weighted samples in d dimensions. The largest rank among them is r."""

    mean: Doubles  # (b, 1, d)
    forward: Doubles  # (b, d, r): deviations times this have unit covariance
    backward: Doubles  # (b, r, d): unit noise times this has the sample's covariance
    rank: NDArray[np.int64]  # (b,); past its rank, a sample's maps are zero
    log_volume: Doubles  # (b,): half the log of the product of the non-zero eigenvalues
    subspace: Subspace | None  # None if every sample has full rank


def whiten(points: Doubles, weights: Doubles, correction: Doubles, resolution: float) -> Whitening:
    """The covariance is the weighted mean square over `correction`. Weights sum to 1."""
    width = points.shape[-1]
    weights = weights[:, :, None]
    # Starting from a point of the sample, a constant column comes out as exact zeros. Starting
    # from the heaviest, that point's tiny deviation is not lost if its weight is nearly 1.
    start = np.take_along_axis(points, weights.argmax(axis=1, keepdims=True), axis=1)
    deviations = points - start
    offset = np.einsum("bni,bnd->bid", weights, deviations)
    deviations -= offset
    mean = start + offset
    # A sample of one point has no correction, and no deviations either.
    weights = weights / np.where(correction > 0, correction, 1)[:, None, None]

    # Standardize, so that the unit of a column has no say in the rank. Two steps keep the squares
    # of huge and tiny values in range.
    peak = abs(deviations).max(axis=1, keepdims=True)
    constant = peak == 0
    peak[constant] = 1
    deviations /= peak
    spread = np.sqrt(np.einsum("bni,bnd,bnd->bid", weights, deviations, deviations))
    spread[spread == 0] = 1
    deviations /= spread
    scale = peak * spread

    # The SVD of the data resolves directions that its covariance matrix would square away.
    _, singular, axes = np.linalg.svd(np.linalg.qr(np.sqrt(weights) * deviations, mode="r"))
    singular = np.pad(singular, [(0, 0), (0, width - singular.shape[1])])
    noise = _ROUNDINGS * resolution * np.hypot(mean / scale, 1) * ~constant
    flatness = np.clip((abs(axes) * noise).sum(-1), _MIN_FLATNESS, _MAX_FLATNESS)
    flat = singular <= flatness
    rank = width - flat.sum(-1)

    lengths = np.where(flat, 1, singular)
    log_volume = np.log(lengths).sum(-1) + np.log(scale).sum((1, 2))
    subspace = None
    varying = axes * ~constant
    if flat.any():
        # Noise in a column that takes no part in a dependence would be magnified by a small scale.
        null = _select(flat, axes * (abs(axes) > flatness[..., None]))
        log_volume += _log_volume(null / scale, width - rank)
        residuals = abs(deviations @ varying.mT).max(axis=1)
        normals = varying / (2 * np.maximum(flatness, residuals))[..., None]
        subspace = Subspace((_select(flat, normals) / scale).mT, constant, resolution)
    forward = _select(~flat, varying / lengths[..., None]) / scale
    backward = _select(~flat, varying * lengths[..., None]) * scale
    return Whitening(mean, np.ascontiguousarray(forward.mT), backward, rank, log_volume, subspace)


def _select(chosen: NDArray[np.bool_], rows: Doubles) -> Doubles:
    """The chosen rows of each matrix, then rows of zeros up to a common count of at least one."""
    order = np.argsort(~chosen, axis=1, kind="stable")[:, : max(1, chosen.sum(1).max()), None]
    return np.take_along_axis(rows * chosen[..., None], order, axis=1)


def _log_volume(rows: Doubles, counts: NDArray[Any]) -> Doubles:
    """The log of the volume that the first `counts` rows of each matrix span.

    Undoing the standardization D stretches the span by det(D) times this volume of the null
    directions under D⁻¹, which is Jacobi's identity for complementary minors.
    """
    # Householder's method is accurate on entries of very different size if the largest come first.
    order = np.argsort(-abs(rows).max(axis=1, keepdims=True), axis=2)
    triangle = np.linalg.qr(np.take_along_axis(rows, order, axis=2).mT, mode="r")
    sides = abs(np.diagonal(triangle, axis1=1, axis2=2))
    used = np.arange(sides.shape[1]) < counts[:, None]
    volumes: Doubles = np.log(np.where(used, sides, 1)).sum(-1)
    return volumes
