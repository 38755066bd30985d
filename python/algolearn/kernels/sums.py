"""The sums at the heart of a Gaussian density estimate, from the CPU kernel or the CUDA one.

Points and queries arrive scaled so that the kernel is 2^-distance².
"""

import math

import numpy as np

from algolearn import _kernels
from algolearn.kernels import arrays, cpu, cuda
from algolearn.kernels.arrays import Array, Doubles

# Under this scale, exp(-distance² / 2) is 2^-distance².
BASE_TWO = math.sqrt(math.log2(math.e) / 2)


def point_tables(points: Array, shares: Doubles) -> Array:
    """The tables of cpp/kernels/kde.hpp for (b, n, r) points, in their precision."""
    batch, rows, width = points.shape
    tables = np.empty((batch, rows, width + 2), points.dtype)
    tables[..., :-2] = points
    tables[..., -2] = log_shares = np.log2(np.where(shares > 0, shares, 1))
    tables[..., -1] = log_shares - np.einsum("bnr,bnr->bn", points, points, dtype=np.float64)
    return tables


def log_sums(tables: Array, counts: Array, queries: Array, threads: int) -> Array:
    """ln Σ share · 2^-distance² for each query. Arrays go to the CPU, and tensors to CUDA."""
    if arrays.is_tensor(queries):
        return cuda.kde_log_sums(tables, counts, queries)
    return _kernels.kde_log_sums(tables, counts, queries, cpu.instruction_set(), threads)
