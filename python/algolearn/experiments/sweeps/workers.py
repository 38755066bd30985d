"""Where jobs run: in local processes, or on a Dask cluster."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

import loky

from algolearn.errors import InputError
from algolearn.experiments.processes import one_process, quiet_restarts
from algolearn.experiments.sweeps.cluster import cluster
from algolearn.experiments.sweeps.store import Job, JobOutcome
from algolearn.experiments.sweeps.tasks import Task, Workers, execute
from algolearn.limits import MAX_THREADS, check_count

# A worker may die through no fault of its job.
_ATTEMPTS = 2


@contextmanager
def open_workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """`count` local processes (by default one for each core), or the cluster of a scheduler."""
    if scheduler is not None:
        if count is not None:
            raise InputError("give a number of local workers or a scheduler, not both")
        with cluster(scheduler) as workers:
            yield workers
        return
    count = loky.cpu_count() if count is None else check_count(count, "workers")
    processes = _Processes(min(count, MAX_THREADS))
    try:
        with quiet_restarts():
            yield processes.run
    finally:
        processes.close()


class _Processes:
    """A pool for each process, so that a crash points at one job and spares the others."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[Any] = []
        self._busy: dict[Future[JobOutcome], tuple[Any, Task, int]] = {}

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Job, JobOutcome]]:
        waiting = deque((task, 1) for task in tasks)
        while waiting or self._busy:
            while waiting and len(self._busy) < self._count:
                task, attempt = waiting.popleft()
                pool = self._idle.pop() if self._idle else one_process()
                try:
                    future = pool.submit(execute, task.function, task.context, task.job.plan)
                except loky.BrokenProcessPool as error:
                    future = Future()
                    future.set_exception(error)
                self._busy[future] = pool, task, attempt
            for future in wait(self._busy, return_when=FIRST_COMPLETED).done:
                pool, task, attempt = self._busy.pop(future)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    self._idle.append(pool)
                    yield task.job, future.result()
                    continue
                pool.shutdown(kill_workers=True)
                if attempt < _ATTEMPTS:
                    waiting.appendleft((task, attempt + 1))
                else:
                    yield task.job, JobOutcome(None, "its worker died, perhaps for lack of memory")

    def close(self) -> None:
        for pool in [*self._idle, *(pool for pool, _, _ in self._busy.values())]:
            pool.shutdown(kill_workers=True)
