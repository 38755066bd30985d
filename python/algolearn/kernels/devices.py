"""Turns the name of a device into one that has proved usable."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from algolearn.errors import BackendError
from algolearn.kernels import cuda

if TYPE_CHECKING:
    import torch

DeviceLike: TypeAlias = "str | torch.device"


def as_device(device: DeviceLike) -> torch.device:
    """The torch device of this name, once it has proved usable."""
    import torch

    try:
        probe = torch.zeros(1, device=device)
        # The meta device makes tensors, but they hold no values.
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise BackendError(f"PyTorch cannot use the device {str(device)!r}: {reason}") from error
    # If the CUDA kernels cannot run there, this says why now, and not halfway through the work.
    cuda.runs_on(probe.device)
    return probe.device


def kernel_device(device: DeviceLike) -> torch.device | None:
    """The device if the CUDA kernels run on it, and None if the CPU kernels do its work."""
    if device == "cpu":  # torch takes seconds to import.
        return None
    usable = as_device(device)
    return usable if cuda.runs_on(usable) else None
