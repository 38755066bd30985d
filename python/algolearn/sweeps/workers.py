"""Runs the planned jobs of a result file, in local processes or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from functools import partial

import loky
import torch

from algolearn.errors import BackendError, InputError
from algolearn.learning.processes import JobQueue, open_queue
from algolearn.limits import MAX_THREADS, check_count
from algolearn.methods import as_device
from algolearn.sweeps.cluster import cluster
from algolearn.sweeps.store import Job, JobOutcome, Store
from algolearn.sweeps.tasks import DIED, Task, Workers, execute

# Each process keeps a context of its own on the device, and their kernels take turns.
_SHARING = 4


def device_name(device: str | torch.device, local: bool) -> str:
    """A cluster's workers may have a device that this machine lacks."""
    if local:
        as_device(device)
    try:
        return str(torch.device(device))
    except RuntimeError as error:
        raise BackendError(f"PyTorch knows no device {device!r}: {error}") from error


def usual_workers(device: str) -> int:
    cores: int = loky.cpu_count()
    return cores if torch.device(device).type == "cpu" else min(cores, _SHARING)


@contextmanager
def open_workers(
    count: int | None = None, scheduler: str | None = None, device: str = "cpu"
) -> Iterator[Workers]:
    """`count` local processes (by default as suits the device), or the cluster of a scheduler."""
    if scheduler is not None:
        if count is not None:
            raise InputError("give a number of local workers or a scheduler, not both")
        with cluster(scheduler) as workers:
            yield workers
        return
    count = usual_workers(device) if count is None else check_count(count, "workers")
    with open_queue(min(count, MAX_THREADS)) as queue:
        yield partial(_run_locally, queue)


def finish_planned(
    store: Store, run: Workers, task_of: Callable[[Job], Task], device: str
) -> Iterator[int]:
    """Store the outcome of each planned job as it arrives, and give the count of finished jobs."""
    jobs = store.jobs()
    tasks = [task_of(job) for job in jobs if job.status == "planned"]
    for done, (task, outcome) in enumerate(retrying(run, tasks), len(jobs) - len(tasks) + 1):
        if outcome.versions is not None and device != "cpu":
            outcome.versions["device"] = device
        store.finish(task.job, outcome)
        yield done


def retrying(run: Workers, tasks: Sequence[Task]) -> Iterator[tuple[Task, JobOutcome]]:
    """A job whose worker died, or that found its device's memory full, runs once more, alone.

    The others may have taken the memory, and Dask blames a death on jobs that only waited.
    """
    suspects = []
    for task, outcome in run(tasks):
        if outcome is DIED or str(outcome.error).startswith(torch.cuda.OutOfMemoryError.__name__):
            suspects.append(task)
        else:
            yield task, outcome
    for task in suspects:
        yield from run([task])


def _run_locally(queue: JobQueue, tasks: Sequence[Task]) -> Iterator[tuple[Task, JobOutcome]]:
    running = {
        queue.submit(partial(execute, task.function, task.context, task.job.plan)): task
        for task in tasks
    }
    for future in as_completed(running):
        died = isinstance(future.exception(), loky.BrokenProcessPool)
        yield running.pop(future), DIED if died else future.result()
