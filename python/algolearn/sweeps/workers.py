"""Runs the planned jobs of a result file, in local processes or on a Dask cluster.

Importing this loads no PyTorch, which a scheduler has no need of.
"""

import gc
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeAlias
from warnings import catch_warnings

import loky

from algolearn.errors import AlgolearnError, BackendError, InputError
from algolearn.learning.processes import JobQueue, has_died, open_queue, retrying
from algolearn.limits import MAX_THREADS, check_count
from algolearn.sweeps.store import Job, JobOutcome, Store
from algolearn.version import __version__

# Thread limits hold for a whole process, so the threads of a Dask worker must take turns.
_TURN = threading.Lock()

# Each process keeps a context of its own on the device, and their kernels take turns.
_SHARING = 4


class Call(NamedTuple):
    """A job as a worker gets it, which does it by `function(context, job.plan)`."""

    job: Job
    function: Callable[[Any, dict[str, Any]], dict[str, Any]]
    context: Any


# Runs the calls, and gives each outcome as soon as it is there.
Workers: TypeAlias = Callable[[Sequence[Call]], Iterator[tuple[Call, JobOutcome]]]
_DIED = JobOutcome(None, "its worker died, perhaps for lack of memory", crowded_out=True)


def execute(
    function: Callable[[Any, dict[str, Any]], dict[str, Any]], context: Any, plan: dict[str, Any]
) -> JobOutcome:
    """Do one job on one thread. Whatever goes wrong in it becomes its outcome."""
    import numpy
    import torch
    from threadpoolctl import threadpool_limits

    from algolearn.methods.training.history import DetailWarning

    versions = {
        "algolearn": __version__,
        "python": platform.python_version(),
        "numpy": numpy.__version__,
        "torch": str(torch.__version__),
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
    }
    with _TURN, threadpool_limits(1), catch_warnings(action="ignore", category=DetailWarning):
        torch.set_num_threads(1)
        result, problem, crowded_out, start = None, None, False, time.process_time()
        try:
            result = function(context, plan)
        except AlgolearnError as error:
            problem = str(error)
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            crowded_out = isinstance(error, torch.cuda.OutOfMemoryError)
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            # Other workers share the device, and need the memory that this job has used.
            gc.collect()
            torch.cuda.empty_cache()
        return JobOutcome(result, problem, versions, time.process_time() - start, crowded_out)


def usual_workers(device: str) -> int:
    cores: int = loky.cpu_count()
    return cores if device.partition(":")[0] == "cpu" else min(cores, _SHARING)


@contextmanager
def open_workers(
    count: int | None = None, scheduler: str | None = None, device: str = "cpu"
) -> Iterator[Workers]:
    """`count` local processes (by default as suits the device), or the cluster of a scheduler."""
    if scheduler is not None:
        if count is not None:
            raise InputError("give a number of local workers or a scheduler, not both")
        with _cluster(scheduler) as workers:
            yield workers
        return
    count = usual_workers(device) if count is None else check_count(count, "workers")
    with open_queue(min(count, MAX_THREADS)) as queue:
        yield partial(_run_locally, queue)


def finish_planned(
    store: Store, run: Workers, call_of: Callable[[Job], Call], device: str
) -> Iterator[int]:
    """Store the outcome of each planned job as it arrives, and give the count of finished jobs."""
    jobs = store.jobs()
    calls = [call_of(job) for job in jobs if job.status == "planned"]
    for done, (call, outcome) in enumerate(outcomes_of(run, calls), len(jobs) - len(calls) + 1):
        if outcome.versions is not None and device != "cpu":
            outcome.versions["device"] = device
        store.finish(call.job, outcome)
        yield done


def outcomes_of(run: Workers, calls: Sequence[Call]) -> Iterator[tuple[Call, JobOutcome]]:
    return retrying(run, calls, lambda outcome: outcome.crowded_out)


def _run_locally(queue: JobQueue, calls: Sequence[Call]) -> Iterator[tuple[Call, JobOutcome]]:
    running = {
        queue.submit(partial(execute, call.function, call.context, call.job.plan)): call
        for call in calls
    }
    for future in as_completed(running):
        yield running.pop(future), _DIED if has_died(future) else future.result()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    """All that a job needs travels with it, so no disk is shared."""
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise BackendError('a scheduler needs Dask: pip install "algolearn[dask]"') from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BackendError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    # Stored traces go inside the graph on purpose: scattered data would die with its worker.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield partial(_run_on_cluster, client)


def _run_on_cluster(client: Any, calls: Sequence[Call]) -> Iterator[tuple[Call, JobOutcome]]:
    import distributed

    contexts = {id(call.context): call.context for call in calls}
    sent = {
        key: client.submit(partial(_same, value), pure=False) for key, value in contexts.items()
    }
    running = {}
    for call in calls:
        work = partial(execute, call.function, plan=call.job.plan)
        future = client.submit(work, sent[id(call.context)], pure=False, priority=-call.job.id)
        running[future] = call
    for future in distributed.as_completed(running, loop=client.loop):
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            outcome = _DIED
        except Exception as error:
            # `execute` catches a job's own errors, so this is no result, and the job stays planned.
            raise BackendError(
                f"the cluster failed: {error!r}. The scheduler and all workers need this release "
                "of algolearn. Finished trials are stored; run the command again to go on"
            ) from error
        yield running.pop(future), outcome
        # Otherwise Dask would run the job again if the worker that holds its result died.
        future.release()


def _same(context: Any) -> Any:
    return context
