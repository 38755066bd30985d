"""The Gaussian kernel density estimate.

Fitting whitens the points once, in float64. What is left for the kernels is a log-sum-exp of
squared distances, which needs no matrix of all pairs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algolearn import _kernels
from algolearn.errors import InputError
from algolearn.kernels import arrays, cpu, cuda
from algolearn.kernels.arrays import Array, Doubles
from algolearn.kernels.integers import Table
from algolearn.kernels.weights import Weights
from algolearn.kernels.whitening import Subspace, whiten
from algolearn.limits import check_count, check_memory, thread_count

if TYPE_CHECKING:
    from torch import Tensor

# Under this scale, exp(-distance² / 2) is 2^-distance², which is what the kernels compute.
_BASE_TWO = math.sqrt(math.log2(math.e) / 2)
# Rounding a whitened coordinate beyond this to float32 would cost more than 1e-4 in the result.
_SINGLE_RANGE = 1024
# At most this many float64 copies of the points or the queries exist at once.
_COPIES = 6
# A table is taken for SciPy's layout only if it has this many columns, and so many for each row.
_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO = 10, 5


@dataclass(frozen=True)
class _Operands:
    """What `logpdf` needs, on one device and for one precision."""

    tables: Array  # (b, distinct points, r + 2), as cpp/kernels/kde.hpp describes them
    counts: Array  # (b,)
    origin: Array  # (b, 1, d): near the points in columns of integers, and 0 in the others
    mean: Array  # (b, 1, d), measured from the origin
    forward: Array  # (b, d, r)
    unit: Array  # (b, 1): one standard deviation of the data, after `forward`
    log_norm: Array  # (b, 1)
    subspace: Subspace | None

    def to(self, device: object) -> _Operands:
        def move(record: Any, **done: object) -> Any:
            fields = {k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)}
            return replace(
                record, **{k: arrays.to_device(v, device) for k, v in fields.items()}, **done
            )

        moved: _Operands = move(self, subspace=self.subspace and move(self.subspace))
        return moved


class GaussianKDE:
    """A Gaussian kernel density estimate with a full covariance matrix, or a batch of them.

    `points` has shape (n, d), or (b, n, d) for b estimates; (n,) means d = 1. Unlike in SciPy, a
    point is a row. The kernel's covariance is the data's times the square of a factor, which
    `bandwidth` gives as "silverman", "scott" or a number. `weights` has shape (n,) or (b, n).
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
        _check_bandwidth(bandwidth)
        self._threads = thread_count(threads)
        given = arrays.real_array(points, "points")
        self._names = list(getattr(points, "columns", ()))
        if not 1 <= given.ndim <= 3:
            raise InputError(
                f"the points must have shape (n, d) or (b, n, d), not {tuple(given.shape)}"
            )
        if given.ndim == 2:
            _check_layout(*given.shape)
        self._batched, self._single = given.ndim == 3, arrays.is_single(given)
        self._device = given.device if arrays.is_tensor(given) else None
        batch, rows, width = (1, *given.shape, 1)[:3] if given.ndim < 3 else given.shape
        check_memory(8 * batch * rows * (width + 8), "a density estimate of these points")
        table = Table.of(given, "points", (batch, rows, width), None)
        # Folding must not change the bandwidth, so the effective size comes from all rows.
        weighting = Weights.of(weights, batch, rows)
        table, self._shares, counts = _fold(table, weighting.shares, self._threads)
        origin = table.take(self._shares.argmax(axis=1, keepdims=True)).rounded * table.integral
        try:
            with cpu.serial_blas(), np.errstate(all="raise", under="ignore"):
                self._points = table.minus(origin)
                resolution = arrays.resolution(given)
                whitening = whiten(self._points, self._shares, weighting.correction, resolution)
                factor = _factor(bandwidth, weighting.effective_size, whitening.rank)
                unit = _BASE_TWO / factor[:, None]
                forward = whitening.forward * unit[..., None]
                tables = _tables((self._points - whitening.mean) @ forward, self._shares)
                if not np.isfinite(tables).all():
                    raise FloatingPointError
        except FloatingPointError:
            raise InputError(
                "the points, weights or bandwidth are so extreme that float64 overflows"
            ) from None

        log_norm = whitening.log_volume + whitening.rank * np.log(factor * math.sqrt(2 * math.pi))
        self._host = _Operands(
            tables,
            counts,
            origin,
            whitening.mean,
            forward,
            unit,
            log_norm[:, None],
            whitening.subspace,
        )
        self._operands: dict[tuple[object, bool], _Operands] = {(None, False): self._host}
        self._fits_single = bool(abs(tables[..., :-2]).max() <= _SINGLE_RANGE)
        self._backward = whitening.backward
        self.factor, self.rank, self.distinct = map(self._unbatch, (factor, whitening.rank, counts))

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

        A batch of estimates may share (m, d) queries, and one estimate takes batches of queries.
        The result is an array or a tensor as the queries are, and on their device. It is float32
        if both points and queries are, and otherwise float64.
        """
        return arrays.cast(*self._log_density(queries))

    @overload
    def pdf(self, queries: Tensor) -> Tensor: ...
    @overload
    def pdf(self, queries: ArrayLike) -> NDArray[np.floating[Any]]: ...
    def pdf(self, queries: Array) -> Array:
        """The density at each row of `queries`; see `logpdf`."""
        log_density, single = self._log_density(queries)
        with np.errstate(over="ignore", under="ignore"):
            return arrays.cast(arrays.library_of(log_density).exp(log_density), single)

    def resample(self, size: int, seed: int | np.random.Generator | None = None) -> Array:
        """Draw `size` rows from each estimate, of the kind and on the device of the points.

        Without a seed, each call gives fresh draws.
        """
        size = check_count(size, "size", least=0)
        batch, capacity, width = self._points.shape
        check_memory(8 * _COPIES * batch * size * width, f"drawing {size:,} rows")
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError):
            raise InputError(
                f"the seed must be a whole number of at least 0, not {seed!r}"
            ) from None
        chosen = np.stack([rng.choice(capacity, size, p=shares) for shares in self._shares])
        root = self._kernel_root()
        with cpu.serial_blas():
            draws = rng.standard_normal((batch, size, root.shape[1])) @ root
        draws += np.take_along_axis(self._points, chosen[..., None], axis=1)
        draws += self._host.origin
        return arrays.to_device(arrays.cast(self._unbatch(draws), self._single), self._device)

    def _unbatch(self, values: Array) -> Array:
        return values if self._batched else values[0]

    def _kernel_root(self) -> Doubles:
        return self._backward * np.reshape(self.factor, (-1, 1, 1))

    def _log_density(self, queries: Array) -> tuple[Array, bool]:
        """The result in float64, and whether the caller is owed float32."""
        given = arrays.real_array(queries, "queries")
        if self._names and (names := list(getattr(queries, "columns", self._names))) != self._names:
            raise InputError(f"the queries have the columns {names}, but the points {self._names}")
        shape = self._result_shape(tuple(given.shape))
        batch, _, width = self._points.shape
        check_memory(8 * _COPIES * math.prod(shape) * width, "the density of these queries")
        single = self._single and arrays.is_single(given)
        device = given.device if arrays.is_tensor(given) else None
        on_cuda = device is not None and cuda.holds(given)
        members = batch if self._batched and given.ndim == 3 else 1
        table = Table.of(given, "queries", (members, -1, width), device if on_cuda else None)
        in_single = single and self._fits_single
        operands = self._operands_for(device if on_cuda else None, in_single)

        # A query so far out that it overflows here gets -inf from the kernel.
        with cpu.serial_blas(), np.errstate(all="ignore"):
            deviations = table.minus(operands.origin, operands.mean)
            white = deviations @ operands.forward
            off = None
            if operands.subspace:
                reach = (white * white).sum(-1) ** 0.5 / operands.unit
                inexact = arrays.library_of(white).where(table.integral, deviations, table.rounded)
                spacing = arrays.resolution(given) * abs(inexact)
                off = operands.subspace.excludes(deviations, operands.mean, reach, spacing)
        inputs = operands.tables, operands.counts, arrays.cast(white, in_single)
        if on_cuda:
            log_sums: Array = cuda.kde_log_sums(*inputs)
        else:
            log_sums = _kernels.kde_log_sums(*inputs, cpu.instruction_set(), self._threads)
        if off is not None:
            log_sums = arrays.library_of(log_sums).where(off, -math.inf, log_sums)
        return arrays.to_device((log_sums - operands.log_norm).reshape(shape), device), single

    def _result_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batch, _, width = self._points.shape
        if len(shape) == 1 and width == 1:
            shape = (*shape, 1)
        if len(shape) not in (2, 3):
            raise InputError(
                f"the queries must have shape (m, {width}) or (b, m, {width}), not {shape}"
            )
        if shape[-1] != width:
            advice = "; a query is a row, so pass queries.T" if shape[:-1] == (width,) else ""
            raise InputError(
                f"the queries have {shape[-1]} columns, but the points have {width}{advice}"
            )
        if not self._batched:
            return shape[:-1]
        if len(shape) == 3 and shape[0] != batch:
            raise InputError(f"there are {shape[0]} batches of queries, but {batch} of points")
        return batch, shape[-2]

    def _operands_for(self, device: object, single: bool) -> _Operands:
        if (device, single) not in self._operands:
            tables = self._host.tables
            if single:
                # |p|² must be that of the rounded coordinates.
                rounded = tables[..., :-2].astype(np.float32).astype(np.float64)
                tables = _tables(rounded, self._shares).astype(np.float32)
            self._operands[device, single] = replace(self._host, tables=tables).to(device)
        return self._operands[device, single]


def _check_layout(rows: int, width: int) -> None:
    """So few points span a small part of the space, and the density is zero on all the rest."""
    if width >= max(_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO * rows):
        raise InputError(
            f"the points have shape ({rows}, {width}), which looks like SciPy's (d, n). Here a "
            f"point is a row, so pass points.T. If you do mean {rows} point(s) in {width} "
            "dimensions, pass points[None], a batch of one"
        )


def _check_bandwidth(bandwidth: object) -> None:
    if isinstance(bandwidth, str):
        valid = bandwidth in ("silverman", "scott")
    else:
        valid = bool(
            isinstance(bandwidth, int | float | np.integer | np.floating)
            and 0 < bandwidth < math.inf
        )
    if not valid:
        raise InputError(
            f'the bandwidth must be "silverman", "scott" or a positive number, not {bandwidth!r}'
        )


def _factor(bandwidth: str | float, size: Doubles, rank: NDArray[np.int64]) -> Doubles:
    if not isinstance(bandwidth, str):
        return np.full_like(size, bandwidth)
    if bandwidth == "silverman":
        size = size * (rank + 2) / 4
    return size ** (-1 / (rank + 4))


def _fold(points: Table, shares: Doubles, threads: int) -> tuple[Table, Doubles, NDArray[np.int64]]:
    """Distinct points, their shares and their count. Copies of no weight even out a batch."""
    firsts, folded, counts = _kernels.fold_rows(points.keys(), shares, threads)
    batch, _, width = points.rounded.shape
    capacity = int(counts.max())
    check_memory(
        8 * _COPIES * batch * (capacity + width) * (width + 2),
        f"a density estimate of {batch * capacity:,} distinct points in {width:,} dimensions",
    )
    used = np.arange(capacity) < counts[:, None]
    rows = np.where(used, firsts[:, :capacity], firsts[:, :1])
    return points.take(rows), np.where(used, folded[:, :capacity], 0), counts


def _tables(white: Doubles, shares: Doubles) -> Doubles:
    log_shares = np.log2(np.where(shares > 0, shares, 1))
    biases = log_shares - np.einsum("bnr,bnr->bn", white, white)
    return np.concatenate([white, log_shares[..., None], biases[..., None]], axis=-1)
