from typing import Any

import numpy as np
from numpy.typing import NDArray

def instruction_sets() -> list[str]: ...
def fold_rows(
    points: NDArray[np.float64], weights: NDArray[np.float64], threads: int, /
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]: ...
def contrastive_loss(
    z: NDArray[np.floating[Any]],
    labels: NDArray[np.int64],
    margin: float,
    eps: float,
    gradient: NDArray[np.floating[Any]] | None,
    instruction_set: str,
    threads: int,
) -> float: ...
def kde_log_sums(
    tables: NDArray[np.floating[Any]],
    counts: NDArray[np.int64],
    queries: NDArray[np.floating[Any]],
    instruction_set: str,
    threads: int,
) -> NDArray[np.float64]: ...
