"""A fitted density estimate, as the weighted normals that the kernels sum."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from algolearn.errors import InputError
from algolearn.kernels import arrays, cpu, cuda, sums
from algolearn.kernels.arrays import Array, Doubles
from algolearn.kernels.integers import ExactArray
from algolearn.kernels.whitening import Subspace
from algolearn.limits import check_memory

# At most this many float64 copies of the points or the queries exist at once.
COPIES = 6
# Rounding a whitened coordinate beyond this to float32 would cost more than 1e-4 in the result.
_SINGLE_RANGE = 1024

_NUMBERS = itertools.count()
_MIXTURES: WeakValueDictionary[int, Mixture] = WeakValueDictionary()


@dataclass
class Operands:
    """What the log density needs, on one device and for one precision."""

    tables: Array  # (b, distinct points, r + 2), as cpp/kernels/kde.hpp describes them
    counts: Array  # (b,)
    origin: Array  # (b, 1, d): near the points in columns of integers, and 0 in the others
    mean: Array  # (b, 1, d), measured from the origin
    forward: Array  # (b, d, r)
    unit: Array  # (b, 1): one standard deviation of the data, after `forward`
    log_norm: Array  # (b, 1)
    subspace: Subspace | None

    def to(self, device: object) -> Operands:
        subspace = self.subspace
        if subspace is not None:
            subspace = replace(subspace, **_arrays_on(device, subspace))
        return replace(self, subspace=subspace, **_arrays_on(device, self))


def _arrays_on(device: object, record: Operands | Subspace) -> dict[str, Array]:
    return {
        name: arrays.to_device(np.ascontiguousarray(value), device)
        for name, value in vars(record).items()
        if isinstance(value, np.ndarray)
    }


class Mixture:
    """A batch of b estimates. While it lives, `find` gives it for its `number`."""

    def __init__(self, host: Operands, shares: Doubles, threads: int) -> None:
        self.host, self.shares, self.threads = host, shares, threads
        self._operands: dict[tuple[object, bool], Operands] = {(None, False): host}
        self.number = next(_NUMBERS)
        _MIXTURES[self.number] = self

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy needs a number of its own.
        return Mixture, (self.host, self.shares, self.threads)

    @staticmethod
    def find(number: int) -> Mixture:
        try:
            return _MIXTURES[number]
        except KeyError:
            raise InputError(
                "this graph was traced with a GaussianKDE that no longer exists"
            ) from None

    def log_density(
        self, queries: Array, single: bool, with_gradient: bool = False
    ) -> tuple[Array, Array | None]:
        """The log density and its gradient, in float32 if `single`.

        `queries` has shape (b, ..., d), or (1, ..., d) if the estimates share them. The results are
        tensors if the CUDA kernels ran, and otherwise arrays.
        """
        _, *axes, width = queries.shape
        shape = len(self.shares), *axes
        check_memory(8 * COPIES * math.prod(shape) * width, "the density of these queries")
        device = None
        if arrays.is_tensor(queries):
            if cuda.runs_on(queries.device):
                device = queries.device
            else:
                queries = arrays.to_numpy(queries)
        operands = self._operands_for(device, single and self._fits_single)
        if device and operands.subspace is None and arrays.is_floating(queries):
            values, gradient = _in_one_cuda_call(operands, queries, single, with_gradient)
        else:
            values, gradient = self._step_by_step(operands, queries, with_gradient)
        values = arrays.cast(values, single).reshape(shape)
        if gradient is None:
            return values, None
        with np.errstate(all="ignore"), cpu.serial_blas(math.prod(shape) * width * width):
            gradient = gradient @ operands.forward.mT
            if operands.subspace:
                # A step along the gradient must stay on the span.
                gradient = gradient @ operands.subspace.basis @ operands.subspace.basis.mT
        return values, arrays.cast(gradient, single).reshape(*shape, width)

    def _step_by_step(
        self, operands: Operands, queries: Array, with_gradient: bool
    ) -> tuple[Array, Array | None]:
        """The (b, m) log densities, and their gradient with respect to the whitened queries."""
        members, *axes, width = queries.shape
        given = _as_given(queries)
        exact = ExactArray.of(given, "queries", (members, -1, width))
        # A query so far out that it overflows here gets -inf from the kernel.
        with np.errstate(all="ignore"):
            with cpu.serial_blas(len(self.shares) * math.prod(axes) * width * width):
                deviations = exact.minus(operands.origin, operands.mean)
                white = deviations @ operands.forward
                off = _off_the_span(operands, exact, arrays.resolution(given), deviations, white)
            white = arrays.cast(white, arrays.is_single(operands.tables))
            log_sums, gradient = sums.log_sums(
                operands.tables, operands.counts, white, self.threads, with_gradient=with_gradient
            )
            if off is not None:
                library = arrays.library_of(log_sums)
                log_sums = library.where(off, -math.inf, log_sums)
                gradient = library.where(off[..., None], 0, gradient) if with_gradient else None
            return log_sums - operands.log_norm, gradient

    @cached_property
    def _fits_single(self) -> bool:
        return bool(abs(self.host.tables[..., :-2]).max() <= _SINGLE_RANGE)

    def _operands_for(self, device: object, single: bool) -> Operands:
        if (device, single) not in self._operands:
            tables = self.host.tables
            if single:
                tables = sums.point_tables(tables[..., :-2].astype(np.float32), self.shares)
            operands = replace(self.host, tables=tables)
            self._operands[device, single] = operands if device is None else operands.to(device)
        return self._operands[device, single]


def _as_given(queries: Array) -> Array:
    """Without the axis that only says that the estimates share them, for an error's index."""
    return queries[0] if len(queries) == 1 else queries


def _in_one_cuda_call(
    operands: Operands, queries: Array, single: bool, with_gradient: bool
) -> tuple[Array, Array | None]:
    """As `Mixture._step_by_step`, where each step on a GPU would cost more than a small sum."""
    rows = arrays.cast(queries, arrays.is_single(queries))
    rows = rows.view(len(rows), -1, rows.shape[-1])
    fit = operands.origin, operands.mean, operands.forward, operands.log_norm
    try:
        return cuda.kde_log_sums(operands.tables, operands.counts, rows, with_gradient, fit, single)
    except ValueError:
        arrays.finite_doubles(_as_given(queries), "queries")  # names the query
        raise


def _off_the_span(
    operands: Operands, queries: ExactArray, resolution: float, deviations: Array, white: Array
) -> Array | None:
    """For each query, whether it leaves the span of singular points. None for other points."""
    if operands.subspace is None:
        return None
    reach = (white * white).sum(-1) ** 0.5 / operands.unit
    inexact = arrays.library_of(white).where(queries.integral, deviations, queries.rounded)
    return operands.subspace.excludes(deviations, operands.mean, reach, resolution * abs(inexact))
