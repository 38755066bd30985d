"""Shares the trainings of one `learn` between this process and its workers."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from typing import Any, Generic

import loky

from algolearn.errors import TrainingError
from algolearn.learning.processes import JobQueue, T, has_died, open_queue, retrying
from algolearn.limits import MAX_BYTES
from algolearn.models.encoders import MAX_COMPARISONS
from algolearn.models.rules.model import RULES
from algolearn.reporting.progress import Progress, Stages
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


class SharedTrainings(Generic[T]):
    """Trainings by their method's name. This process does those that no worker has begun."""

    def __init__(
        self, queue: JobQueue, stages: Stages, train_here: Callable[[str, Progress | None], T]
    ) -> None:
        self._queue, self._stages, self._train_here = queue, stages, train_here
        self._jobs: dict[str, Callable[[], T]] = {}
        self._futures: dict[str, Future[T]] = {}

    def offer(self, name: str, job: Callable[[], T]) -> None:
        """Let the next free worker begin it."""
        self._jobs[name], self._futures[name] = job, self._queue.submit(job)

    def results(self, names: Sequence[str]) -> Iterator[tuple[str, T]]:
        """Each soon after it is done. This process goes through the names in their order."""
        for name, future in retrying(self._run, names, has_died):
            if has_died(future):
                raise TrainingError(
                    f"the process that trained {name} died, perhaps for lack of memory; "
                    "with workers=1 or --workers 1 no other process is used"
                ) from future.exception()
            yield name, future.result()

    def _run(self, names: Sequence[str]) -> Iterator[tuple[str, Future[T]]]:
        waiting = {name: self._futures.pop(name) for name in names if name in self._futures}
        offered = set(waiting)
        for name in names:
            if name in self._jobs and name not in offered:
                # It has killed a worker, and could kill this process too.
                waiting[name] = self._queue.submit(self._jobs[name])
            elif name not in offered or (name in waiting and waiting[name].cancel()):
                waiting[name] = Future()
                with self._stages(f"training {name}") as progress:
                    waiting[name].set_result(self._train_here(name, progress))
            for done in [name for name, future in waiting.items() if future.done()]:
                yield done, waiting.pop(done)
        for name, future in waiting.items():
            with self._stages(f"training {name}"):
                wait([future])
            yield name, future
