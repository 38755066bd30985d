"""Runs jobs on a Dask cluster. All that a job needs travels with it, so no disk is shared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from algolearn.errors import BackendError
from algolearn.sweeps.store import JobOutcome
from algolearn.sweeps.tasks import DIED, Task, Workers, execute


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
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
        yield partial(_run, client)


def _run(client: Any, tasks: Sequence[Task]) -> Iterator[tuple[Task, JobOutcome]]:
    from distributed import KilledWorker, as_completed

    contexts = {id(task.context): task.context for task in tasks}
    sent = {
        key: client.submit(partial(_same, value), pure=False) for key, value in contexts.items()
    }
    running = {}
    for task in tasks:
        call = partial(execute, task.function, plan=task.job.plan)
        future = client.submit(call, sent[id(task.context)], pure=False, priority=-task.job.id)
        running[future] = task
    for future in as_completed(running, loop=client.loop):
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = DIED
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
