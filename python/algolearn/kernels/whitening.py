"""The linear map under which a Gaussian kernel becomes a function of distance alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn import _kernels
from algolearn.kernels.arrays import Array, Doubles

# The data counts as flat in a direction if its spread there, in standard deviations of the
# columns, is no more than rounding explains. Below the first bound the SVD cannot tell. Above the
# second, spread is real even if it is near the last digit, as with large integers in float32.
_MIN_FLATNESS, _MAX_FLATNESS = 1e-12, 1e-4
# A column that was computed from others has been rounded a few times.
_ROUNDINGS = 4
# The covariance matrix gives enough digits while the inverse variances of the standardized data, in
# all directions together, stay below this.
_MAX_PRECISION = 1e5


@dataclass(frozen=True)
class Subspace:
    """Tells whether a point lies in the affine span of singular data. Arrays or tensors."""

    normals: Array  # (b, d, k): directions off the span, in units of its thickness
    basis: Array  # (b, d, r): orthonormal directions along the span, and then zeros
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
    # Standardize, so that the unit of a column has no say in the rank.
    mean, scale, deviations, weighted = _kernels.standardize(points, weights, correction)
    if regular := _by_cholesky(mean, scale, weighted):
        return regular
    return _by_svd(mean, scale, deviations, weighted, resolution)


def _by_cholesky(mean: Doubles, scale: Doubles, weighted: Doubles) -> Whitening | None:
    """Many times as fast as the SVD. None unless every sample is far from singular."""
    batch, rows, width = weighted.shape
    if rows <= width:
        return None
    try:
        root = np.linalg.cholesky(weighted.mT @ weighted).mT
        inverse = np.linalg.inv(root)
    except np.linalg.LinAlgError:
        return None
    if not all(np.vdot(own, own) <= _MAX_PRECISION for own in inverse):
        return None
    backward = root * scale
    log_volume = np.log(backward.diagonal(0, 1, 2)).sum(-1)
    return Whitening(mean, inverse / scale.mT, backward, np.full(batch, width), log_volume, None)


def _by_svd(
    mean: Doubles, scale: Doubles, deviations: Doubles, weighted: Doubles, resolution: float
) -> Whitening:
    """The SVD of the data resolves directions that its covariance matrix would square away."""
    width = deviations.shape[-1]
    constant = (deviations == 0).all(axis=1, keepdims=True)
    _, singular, axes = np.linalg.svd(np.linalg.qr(weighted, mode="r"))
    singular = np.pad(singular, [(0, 0), (0, width - singular.shape[1])])
    noise = _ROUNDINGS * resolution * np.hypot(mean / scale, 1) * ~constant
    flatness = np.clip((abs(axes) * noise).sum(-1), _MIN_FLATNESS, _MAX_FLATNESS)
    flat = singular <= flatness
    rank = width - flat.sum(-1)

    lengths = np.where(flat, 1, singular)
    log_volume = np.log(lengths).sum(-1) + np.log(scale).sum((1, 2))
    subspace = None
    varying = axes * ~constant
    forward = _select(~flat, varying / lengths[..., None]) / scale
    backward = _select(~flat, varying * lengths[..., None]) * scale
    if flat.any():
        # Noise in a column that takes no part in a dependence would be magnified by a small scale.
        null = _select(flat, axes * (abs(axes) > flatness[..., None]))
        log_volume += _log_volume(null / scale, width - rank)
        residuals = abs(deviations @ varying.mT).max(axis=1)
        normals = varying / (2 * np.maximum(flatness, residuals))[..., None]
        basis = np.linalg.qr(backward.mT)[0] * backward.any(-1, keepdims=True).mT * ~constant.mT
        subspace = Subspace((_select(flat, normals) / scale).mT, basis, constant, resolution)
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
