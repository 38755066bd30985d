"""A job as a worker gets it, and how the worker does it."""

import gc
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias
from warnings import catch_warnings

from algolearn.errors import AlgolearnError
from algolearn.sweeps.store import Job, JobOutcome
from algolearn.version import __version__

# Thread limits hold for a whole process, so the threads of a Dask worker must take turns.
_TURN = threading.Lock()


class Task(NamedTuple):
    """A job, and the call `function(context, job.plan)` that does it."""

    job: Job
    function: Callable[[Any, dict[str, Any]], dict[str, Any]]
    context: Any


# Runs the tasks, and gives each outcome as soon as it is there.
Workers: TypeAlias = Callable[[Sequence[Task]], Iterator[tuple[Task, JobOutcome]]]
DIED = JobOutcome(None, "its worker died, perhaps for lack of memory")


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
        result, problem, start = None, None, time.process_time()
        try:
            result = function(context, plan)
        except AlgolearnError as error:
            problem = str(error)
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            # Other workers share the device, and need the memory that this job has used.
            gc.collect()
            torch.cuda.empty_cache()
        return JobOutcome(result, problem, versions, time.process_time() - start)
