"""Workers that share one accelerator."""

from collections.abc import Iterator, Sequence

import loky
import torch

from algolearn.errors import BackendError
from algolearn.experiments.sweeps.store import Job, JobOutcome
from algolearn.experiments.sweeps.tasks import Task, Workers
from algolearn.methods import as_device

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


def run_sharing(
    run: Workers, tasks: Sequence[Task], device: str
) -> Iterator[tuple[Job, JobOutcome]]:
    """A job that found the device's memory full runs once more, with the device to itself."""
    by_id, crowded = {task.job.id: task for task in tasks}, []
    for job, outcome in run(tasks):
        if (outcome.error or "").startswith(torch.cuda.OutOfMemoryError.__name__):
            crowded.append(by_id[job.id])
        else:
            yield job, _noted(outcome, device)
    for task in crowded:
        for job, outcome in run([task]):
            yield job, _noted(outcome, device)


def _noted(outcome: JobOutcome, device: str) -> JobOutcome:
    if outcome.versions is None or device == "cpu":
        return outcome
    return outcome._replace(versions=outcome.versions | {"device": device})
