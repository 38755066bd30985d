"""Worker processes, which start afresh, use one thread each, and end with their parent.

None is forked: a fork of a process that has run PyTorch or a notebook's threads may hang.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from multiprocessing import resource_tracker
from typing import Any, TypeVar

import loky

J = TypeVar("J")
T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


@contextmanager
def open_queue(count: int, module: str | None = None) -> Iterator["JobQueue"]:
    queue = JobQueue(count, module)
    with warnings.catch_warnings():
        # loky takes a worker's move to a larger source for a leak. Its restart loses no job.
        warnings.filterwarnings("ignore", "A worker was restarted")
        try:
            queue.start()
            yield queue
        finally:
            queue.stop()


class JobQueue:
    """Jobs for `count` workers, each of which takes the next one whenever it is free.

    A worker is an executor of its own, so that a crash fails one job, with BrokenProcessPool, and
    spares the others. Workers start as jobs need them, or at once if they are to import a `module`,
    which may take seconds. The caller need not wait for that: if it can cancel a job's future, no
    worker has begun the job, and the caller may do it itself.
    """

    def __init__(self, count: int, module: str | None = None) -> None:
        self._count, self._module = count, module
        self._lock = threading.Lock()
        # Each thread waits for the job of one worker.
        self._threads: ThreadPoolExecutor | None = None
        self._processes: list[Any] = []
        self._idle: list[Any] = []

    def start(self) -> None:
        if self._count > 0:
            self._threads = ThreadPoolExecutor(self._count)
            if self._module is not None:
                for begun in [
                    self._begin(partial(_load, self._module)) for _ in range(self._count)
                ]:
                    self._threads.submit(self._result, begun)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        if self._threads is None:
            return Future()
        return self._threads.submit(lambda: self._result(self._begin(job)))

    def stop(self) -> None:
        """End the workers at once, and give up all jobs."""
        with self._lock:
            threads, self._threads = self._threads, None
        if threads is not None:
            threads.shutdown(wait=False, cancel_futures=True)
            while self._processes:
                self._processes.pop().shutdown(kill_workers=True)
            threads.shutdown()
            self._idle.clear()

    def _begin(self, job: Callable[[], T]) -> tuple[Any, Future[T]]:
        with self._lock:
            if self._threads is None:
                raise CancelledError
            if self._idle:
                return (process := self._idle.pop()), process.submit(job)
            with _safe_path():
                # Unlike multiprocessing, loky does not run the caller's script again in a worker.
                process = loky.ProcessPoolExecutor(
                    1, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
                )
                self._processes.append(process)
                # Starting this later would lift the mask.
                resource_tracker.ensure_running()
                # The worker inherits the mask, so Ctrl-C cannot reach it before it ignores that.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
                try:
                    return process, process.submit(job)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _result(self, begun: tuple[Any, Future[Any]]) -> Any:
        process, future = begun
        if not has_died(future):
            self._idle.append(process)
        return future.result()


def has_died(future: Future[Any]) -> bool:
    """Whether the job's worker ended before the job did. It waits for the job."""
    return isinstance(future.exception(), loky.BrokenProcessPool)


def retrying(
    run: Callable[[Sequence[J]], Iterator[tuple[J, T]]],
    jobs: Sequence[J],
    is_suspect: Callable[[T], bool],
) -> Iterator[tuple[J, T]]:
    """A job whose worker died, or that found its device's memory full, runs once more, alone.

    The others may have taken the memory, and Dask blames a death on jobs that only waited.
    """
    suspects = []
    for job, outcome in run(jobs):
        if is_suspect(outcome):
            suspects.append(job)
        else:
            yield job, outcome
    for job in suspects:
        yield from run([job])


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
