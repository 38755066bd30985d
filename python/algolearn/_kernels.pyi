from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

BINS: int

def instruction_sets() -> list[str]: ...
def fold_rows(
    points: NDArray[np.float64], weights: NDArray[np.float64], threads: int, /
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64], NDArray[np.int64]]: ...
def standardize(
    points: NDArray[np.float64], shares: NDArray[np.float64], corrections: NDArray[np.float64], /
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def fit_tree(
    bins: NDArray[np.uint8],
    slopes: NDArray[np.float64],
    curvatures: NDArray[np.float64],
    depth: int,
    ridge: float,
    /,
) -> NDArray[np.float64]: ...
def contrastive_loss(
    z: NDArray[np.floating[Any]],
    labels: NDArray[np.int64],
    margin: float,
    eps: float,
    gradient: NDArray[np.floating[Any]] | None,
    instruction_set: str,
    threads: int,
) -> NDArray[np.floating[Any]]: ...
def kde_tables(
    points: NDArray[np.floating[Any]], shares: NDArray[np.float64]
) -> NDArray[np.floating[Any]]: ...
def kde_log_sums(
    tables: NDArray[np.floating[Any]],
    counts: NDArray[np.int64],
    queries: NDArray[np.floating[Any]],
    gradients: NDArray[np.float64] | None,
    leave_one_out: bool,
    instruction_set: str,
    threads: int,
    checkpoint: Callable[[], None] | None,
) -> NDArray[np.float64]: ...
