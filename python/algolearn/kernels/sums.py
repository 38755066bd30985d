"""The sums at the heart of a Gaussian density estimate, from the CPU kernel or the CUDA one.

Points and queries arrive scaled so that the kernel is 2^-distance².
"""

import math
from collections.abc import Callable

import numpy as np

from algolearn import _kernels
from algolearn.kernels import arrays, cpu, cuda
from algolearn.kernels.arrays import Array, Doubles

# Under this scale, exp(-distance² / 2) is 2^-distance².
BASE_TWO = math.sqrt(math.log2(math.e) / 2)


def point_tables(points: Array, shares: Doubles) -> Array:
    """The tables of cpp/kernels/kde.hpp for (b, n, r) points, in their precision."""
    return _kernels.kde_tables(np.ascontiguousarray(points), shares)


def log_sums(
    tables: Array,
    counts: Array,
    queries: Array,
    threads: int,
    *,
    with_gradient: bool = False,
    checkpoint: Callable[[], None] | None = None,
) -> tuple[Array, Array | None]:
    """ln Σ share · 2^-distance² for each of the (b, m, r) queries, and its gradient, in float64.

    Tensors go to the CUDA kernel and arrays to the CPU's, which calls `checkpoint` now and then.
    """
    if arrays.is_tensor(queries):
        return cuda.kde_log_sums(tables, counts, queries, with_gradient)
    gradient = np.empty(queries.shape) if with_gradient else None
    values = _kernels.kde_log_sums(
        tables, counts, queries, gradient, False, cpu.instruction_set(), threads, checkpoint
    )
    return values, gradient


def leave_one_out_log_sums(table: Doubles, threads: int) -> Doubles:
    """The same for each point of one table, over the other points."""
    counts, points = np.array([len(table)]), np.ascontiguousarray(table[None, :, :-2])
    values: Doubles = _kernels.kde_log_sums(
        table[None], counts, points, None, True, cpu.instruction_set(), threads, None
    )[0]
    return values
