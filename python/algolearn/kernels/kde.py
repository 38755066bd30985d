"""The Gaussian kernel density estimate.

Fitting whitens the points once, in float64. What is left for the kernels is a log-sum-exp of
squared distances, which needs no matrix of all pairs.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algolearn import _kernels
from algolearn.errors import InputError
from algolearn.kernels import arrays, cpu, sums
from algolearn.kernels.arrays import Array, Doubles
from algolearn.kernels.bandwidth import bandwidth_factors, check_bandwidth
from algolearn.kernels.integers import ExactArray
from algolearn.kernels.leave_one_out import leave_one_out
from algolearn.kernels.mixture import COPIES, Mixture, Operands
from algolearn.kernels.weights import Weights
from algolearn.kernels.whitening import whiten
from algolearn.limits import check_count, check_memory, thread_count

if TYPE_CHECKING:
    from torch import Tensor

# A table is taken for SciPy's layout only if it has this many columns, and so many for each row.
_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO = 10, 5


class GaussianKDE:
    """A Gaussian kernel density estimate with a full covariance matrix, or a batch of them.

    `points` has shape (n, d), or (b, n, d) for b estimates; (n,) means d = 1. Unlike in SciPy, a
    point is a row. The kernel's covariance is the data's times the square of a factor, which
    `bandwidth` gives as a number or by a rule: "silverman" or "scott" as in SciPy, or "loo" for the
    factor with the best leave-one-out likelihood. `weights` has shape (n,) or (b, n).
    `threads` defaults to all cores, and has no effect on the result.

    If the points span only a subspace, the estimate is a density on that subspace and zero off it.

    Attributes, which gain a first axis in a batch:
        factor: the bandwidth factor.
        rank: the dimension of the subspace that the points span.
        distinct: the number of distinct points of positive weight, which sets the cost of a query.
    """

    def __init__(
        self,
        points: ArrayLike | Tensor,
        bandwidth: str | float = "silverman",
        weights: ArrayLike | Tensor | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        check_bandwidth(bandwidth)
        threads = thread_count(threads)
        given = arrays.constant_array(points, "points")
        self._names = _column_names(points)
        if not 1 <= given.ndim <= 3:
            raise InputError(
                f"the points must have shape (n, d) or (b, n, d), not {tuple(given.shape)}"
            )
        if given.ndim == 2:
            _check_layout(*given.shape)
        self._batched, self._single = given.ndim == 3, arrays.is_single(given)
        self._device = points.device if arrays.is_tensor(points) else None
        batch = len(given) if self._batched else 1
        rows, width = (len(given), 1) if given.ndim == 1 else given.shape[-2:]
        check_memory(8 * batch * rows * (width + 8), "a density estimate of these points")
        self._batch, self._width = batch, width
        exact = ExactArray.of(given, "points", (batch, rows, width))
        # Folding must not change the bandwidth, so the effective size comes from all rows.
        weighting = Weights.of(weights, batch, rows)
        exact, shares, counts, self._places = _fold(exact, weighting.shares, threads)
        self._row_shares = None if weights is None else weighting.shares
        # Folding drops the rows of no weight, but they too have a leave-one-out density.
        self._rows = given.copy() if weights is not None and not weighting.shares.all() else None
        origin = np.zeros((batch, 1, width))
        if not arrays.is_floating(given):
            origin = exact.take(shares.argmax(axis=1, keepdims=True)).rounded * exact.integral
        try:
            with np.errstate(all="raise", under="ignore"):
                self._points = exact.minus(origin)
                with cpu.serial_blas(self._points.size * width):
                    resolution = arrays.resolution(given)
                    whitening = whiten(self._points, shares, weighting.correction, resolution)
                    white = (self._points - whitening.mean) @ whitening.forward
                sizes, rank = weighting.effective_size, whitening.rank
                factor = np.array(bandwidth_factors(bandwidth, white, shares, sizes, rank, threads))
                unit = sums.BASE_TWO / factor[:, None, None]
                forward = whitening.forward * unit
                white *= unit
                tables = sums.point_tables(white, shares)
        except (FloatingPointError, OverflowError):
            raise InputError(
                "the points, weights or bandwidth are so extreme that float64 overflows"
            ) from None

        log_norm = whitening.log_volume + rank * np.log(factor * math.sqrt(2 * math.pi))
        operands = Operands(
            tables,
            counts,
            origin,
            whitening.mean,
            forward,
            unit[..., 0],
            log_norm[:, None],
            whitening.subspace,
        )
        self._mixture, self._backward = Mixture(operands, shares, threads), whitening.backward
        self.factor, self.rank, self.distinct = map(self._unbatch, (factor, rank, counts))

    @property
    def covariance(self) -> Doubles:
        """The kernel's covariance matrix."""
        root = self._kernel_root()
        covariance: Doubles = self._unbatch(root.mT @ root)
        return covariance

    @overload
    def logpdf(self, queries: Tensor) -> Tensor: ...
    @overload
    def logpdf(self, queries: ArrayLike) -> NDArray[np.floating[Any]]: ...
    def logpdf(self, queries: Array) -> Array:
        """The log density at each row of `queries`, which has shape (m, d) or (b, m, d).

        A single query of shape (d,) gives a single number, but where d = 1, (m,) means m queries.
        A batch of estimates may share (m, d) queries, and one estimate takes batches of queries.
        The result is an array or a tensor as the queries are, and on their device. It is float32
        if both points and queries are, and otherwise float64. A tensor's result can be
        differentiated once with respect to the queries.
        """
        given = arrays.real_array(queries, "queries")
        if self._names:
            self._check_names(queries)
        single = self._single and arrays.is_single(given)
        stacked = self._stacked(given)
        if arrays.is_tensor(stacked):
            return self._unbatch(_fused_logpdf(stacked, self._mixture.number, self._batch, single))
        return self._unbatch(self._mixture.log_density(stacked, single)[0])

    @overload
    def pdf(self, queries: Tensor) -> Tensor: ...
    @overload
    def pdf(self, queries: ArrayLike) -> NDArray[np.floating[Any]]: ...
    def pdf(self, queries: Array) -> Array:
        """The density at each row of `queries`; see `logpdf`."""
        log_density = self.logpdf(queries)
        if arrays.is_tensor(log_density):
            return log_density.exp()
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(log_density)

    __call__ = pdf

    def loo_logpdf(self) -> Array:
        """The leave-one-out log density at each row of the points, in their kind and precision.

        That is the density of the other rows, under the kernel that was fitted to all of them.
        """
        places = self._places
        shares = (
            np.ones(places.shape) / places.shape[1]
            if self._row_shares is None
            else self._row_shares
        )
        result = np.empty(places.shape)
        if self._rows is not None:
            result[:] = self.logpdf(self._rows)
        for member, used in enumerate(places >= 0):
            result[member, used] = leave_one_out(
                self._mixture, member, places[member, used], shares[member, used]
            )
        return self._like_the_points(result)

    def resample(self, size: int, seed: int | np.random.Generator | None = None) -> Array:
        """Draw `size` rows from each estimate, of the kind and on the device of the points.

        Without a seed, each call gives fresh draws.
        """
        size = check_count(size, "size", least=0)
        batch, capacity, width = self._points.shape
        check_memory(8 * COPIES * batch * size * width, f"drawing {size:,} rows")
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError):
            raise InputError(
                f"the seed must be a whole number of at least 0, not {seed!r}"
            ) from None
        chosen = np.stack([rng.choice(capacity, size, p=shares) for shares in self._mixture.shares])
        root = self._kernel_root()
        with cpu.serial_blas(batch * size * width * width):
            draws = rng.standard_normal((batch, size, root.shape[1])) @ root
        draws += np.take_along_axis(self._points, chosen[..., None], axis=1)
        draws += self._mixture.host.origin
        return self._like_the_points(draws)

    def _like_the_points(self, values: Doubles) -> Array:
        return arrays.to_device(arrays.cast(self._unbatch(values), self._single), self._device)

    def _unbatch(self, values: Array) -> Array:
        return values if self._batched else values[0]

    def _kernel_root(self) -> Doubles:
        return self._backward * np.reshape(self.factor, (-1, 1, 1))

    def _check_names(self, queries: Any) -> None:
        names = _column_names(queries)
        # A row of a data frame has the names of the columns as its index.
        if hasattr(queries, "iloc") and queries.shape == (self._width,) and self._width > 1:
            names = list(queries.index) if set(queries.index) & set(self._names) else []
        if names and names != self._names:
            raise InputError(f"the queries have the columns {names}, but the points {self._names}")

    def _stacked(self, queries: Array) -> Array:
        """The queries as (b, ..., d), or as (1, ..., d) if they are for every estimate."""
        width = self._width
        if queries.ndim < 2 and width == 1:
            queries = queries[..., None]
        shape = tuple(queries.shape)
        if not 1 <= len(shape) <= 3:
            raise InputError(
                f"the queries must have shape ({width},), (m, {width}) or (b, m, {width}), "
                f"not {shape}"
            )
        if shape[-1] != width:
            advice = "; a query is a row, so pass queries.T" if shape[:-1] == (width,) else ""
            raise InputError(
                f"the queries have {shape[-1]} columns, but the points have {width}{advice}"
            )
        if not self._batched or len(shape) < 3:
            return queries[None]
        if shape[0] != self._batch:
            raise InputError(
                f"there are {shape[0]} batches of queries, but {self._batch} of points"
            )
        return queries


def _fused_logpdf(queries: Tensor, mixture: int, batch: int, single: bool) -> Tensor:
    if arrays.library_of(queries).compiler.is_compiling():
        from algolearn.kernels.compiled import fused_logpdf
    else:
        from algolearn.kernels.density_operator import fused_logpdf
    values: Tensor = fused_logpdf(queries, mixture, batch, single)
    return values


def _column_names(values: Any) -> list[Any]:
    """Those of a data frame. Other values have none."""
    return list(getattr(values, "columns", ()))


def _check_layout(rows: int, width: int) -> None:
    """So few points span a small part of the space, and the density is zero on all the rest."""
    if width >= max(_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO * rows):
        raise InputError(
            f"the points have shape ({rows}, {width}), which looks like SciPy's (d, n). Here a "
            f"point is a row, so pass points.T. If you do mean {rows} point(s) in {width} "
            "dimensions, pass points[None], a batch of one"
        )


def _fold(
    points: ExactArray, shares: Doubles, threads: int
) -> tuple[ExactArray, Doubles, NDArray[np.int64], NDArray[np.int64]]:
    """Distinct points, their shares, their count, and the point that each row went into.

    Copies of no weight even out a batch.
    """
    firsts, folded, counts, places = _kernels.fold_rows(points.keys(), shares, threads)
    batch, rows, width = points.rounded.shape
    sizes = counts.tolist()
    capacity = max(sizes)
    check_memory(
        8 * COPIES * batch * (capacity + width) * (width + 2),
        f"a density estimate of {batch * capacity:,} distinct points in {width:,} dimensions",
    )
    if min(sizes) < rows:
        points, folded = points.take(firsts[:, :capacity]), folded[:, :capacity].copy()
    return points, folded, counts, places
