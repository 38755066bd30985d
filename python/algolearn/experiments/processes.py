"""Worker processes, which start afresh, use one thread each, and end with their parent.

None is forked: a fork of a process that has run PyTorch or a notebook's threads may hang.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any, TypeVar

import loky

T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def one_process() -> Any:
    """An executor with a single worker, so that a crash points at one job and spares the others."""
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    return loky.ProcessPoolExecutor(
        1, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
    )


@contextmanager
def quiet_restarts() -> Iterator[None]:
    with warnings.catch_warnings():
        # loky takes a worker's move to a larger source for a leak. Its restart loses no job.
        warnings.filterwarnings("ignore", "A worker was restarted")
        yield


class JobQueue:
    """Jobs for `count` workers, each of which takes the next one whenever it is free.

    A worker first imports `module`, which may take seconds. The caller need not wait for that: if
    it can cancel a job's future, no worker has begun the job, and the caller may do it itself.
    """

    def __init__(self, count: int, module: str) -> None:
        self._count, self._module = count, module
        self._processes: list[Any] = []
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def start(self) -> None:
        self._jobs = SimpleQueue()
        for _ in range(self._count):
            with _safe_path():
                self._start_one()

    def _start_one(self) -> None:
        self._processes.append(process := one_process())
        # Starting this later would lift the mask.
        resource_tracker.ensure_running()
        # The worker inherits the mask, so Ctrl-C cannot reach it before it ignores that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            ready = process.submit(_load, self._module)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        threading.Thread(target=_serve, args=(process, ready, self._jobs), daemon=True).start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, job))
        return future

    def stop(self) -> None:
        """End the workers at once, and give up all jobs."""
        while self._processes:
            self._processes.pop().shutdown(kill_workers=True)
            self._jobs.put(None)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep a new Python from taking a `heapq.py` in the current folder for its own."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


def _serve(
    process: Any,
    ready: Future[None],
    jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None],
) -> None:
    if ready.exception():
        return
    for future, job in iter(jobs.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(process.submit(job).result())
            except Exception as error:
                future.set_exception(error)


def _load(module: str) -> None:
    # A library's objects last, and the collector would go through them again and again.
    gc.disable()
    import_module(module)
    gc.freeze()
    gc.enable()


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
