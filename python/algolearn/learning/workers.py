"""The processes that share the trainings of one `learn`."""

import multiprocessing
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any

import loky

from algolearn.errors import TrainingError
from algolearn.learning.processes import JobQueue, T, open_queue
from algolearn.limits import MAX_BYTES
from algolearn.models.encoders import MAX_COMPARISONS
from algolearn.models.rules.model import RULES
from algolearn.traces import Traces

# The length of `DEFAULT_METHODS`, which cannot be imported without PyTorch.
_DEFAULT_NETWORKS = 5
# A worker holds the encoded rows as it got them, by domain, joined, and without their repeats.
_COPIES = 4


def start_workers(
    workers: int | None, methods: Any, train: Traces, device: str
) -> AbstractContextManager[JobQueue]:
    """Start the processes besides this one. They load PyTorch while this one does."""
    networks = _DEFAULT_NETWORKS
    if methods is not None:
        networks = len({x for x in methods if isinstance(x, str)} - {RULES})
    row = MAX_COMPARISONS + 4 * len(train.feature_names)
    fitting = MAX_BYTES // (_COPIES * row * max(len(train), 1))
    count = min(workers or min(loky.cpu_count(), fitting), networks)
    # A daemon, such as a worker of Dask or of multiprocessing, may start no process.
    if str(device) != "cpu" or multiprocessing.current_process().daemon:
        count = 1
    return open_queue(count - 1, "algolearn.learning.networks")


def result_of(method: str, future: Future[T]) -> T:
    try:
        return future.result()
    except loky.BrokenProcessPool as error:
        raise TrainingError(
            f"the process that trained {method} died, perhaps for lack of memory; "
            "with workers=1 or --workers 1 no other process is used"
        ) from error
