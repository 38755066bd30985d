"""Runs the CUDA kernels on torch tensors, on their device and its current stream."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from algolearn.errors import BackendError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# So many rows at once keep the largest devices busy. Fewer rows each get several blocks.
_BUSY_ROWS = 1 << 18
# A block needs this many partners for its rows, to be worth its start and its output.
_MIN_PARTNERS = 256
# One thread merges a row's shares.
_MAX_SPLITS = 256
# Over more partners than this, a thread's float32 sum would drift.
_MAX_PARTNERS = 1 << 20


@cache
def runs_on(device: torch.device) -> bool:
    """Whether the CUDA kernels run on this device. Where they do not, the CPU's do its work."""
    module = native_module() if device.type == "cuda" else None
    if module is None:
        return False
    with current_stream(device) as (index, _):
        obstacle = module.find_obstacle(index)
    if obstacle:
        warnings.warn(
            f"algolearn's CUDA kernels cannot run on {device}: {obstacle}. "
            "Density estimates and the contrastive loss will run on the CPU instead",
            RuntimeWarning,
            stacklevel=2,
        )
    return not obstacle


def describe() -> str:
    module = native_module()
    if module is None:
        return "not built"
    obstacle = module.find_obstacle(0)
    state = f"cannot run on cuda:0: {obstacle}" if obstacle else "runs on cuda:0"
    return f"built by {module.BUILD}; {state}"


def native_module() -> ModuleType | None:
    """None in a build without nvcc, such as a wheel."""
    try:
        return importlib.import_module("algolearn._kernels_cuda")
    except ModuleNotFoundError:
        return None


def kde_log_sums(
    tables: Tensor,
    counts: Tensor,
    queries: Tensor,
    with_gradient: bool,
    fit: tuple[Tensor, Tensor, Tensor, Tensor] | None = None,
    single: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The CPU kernel's counterpart. All tensors are contiguous and on one device.

    Given the `fit`'s origin, mean, forward map and log norm, it takes (b, m, d) or (1, m, d)
    queries as they are, and gives their log densities, in float32 if `single`. It then raises a
    ValueError if a query is not finite. The gradient is with respect to the whitened queries.
    """
    import torch

    batch, capacity, columns = tables.shape
    _, count, _ = shape = queries.shape
    values = tables.new_empty((batch, count), dtype=torch.float32 if single else torch.float64)
    gradient = None
    if with_gradient:
        gradient = tables.new_empty((batch, count, columns - 2), dtype=torch.float64)
    _launch(
        "kde",
        tables,
        *(tables.data_ptr(), counts.data_ptr(), batch, capacity, columns - 2),
        *(queries.data_ptr(), queries.element_size(), *shape),
        *map(_address, fit or [None] * 4),
        *(values.data_ptr(), values.element_size(), _address(gradient)),
        _splits(batch * count, capacity),
    )
    return values, gradient


def contrastive_loss(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient or an empty tensor. Both inputs are contiguous, on one device."""
    rows, width = z.shape
    loss, gradient = z.new_empty(()), z.new_empty((rows, width) if with_gradient else 0)
    inputs = z.data_ptr(), codes.data_ptr(), rows, width, margin, eps
    outputs = loss.data_ptr(), gradient.data_ptr() if with_gradient else 0
    _launch("loss", z, *inputs, *outputs, _splits(rows, rows))
    return loss, gradient


@contextmanager
def current_stream(device: torch.device) -> Iterator[tuple[int, int]]:
    """Make the device current, and give its number and the handle of its stream."""
    import torch

    with torch.cuda.device(device.index):
        yield device.index, torch.cuda.current_stream(device.index).cuda_stream


def _launch(kernel: str, operand: Tensor, *arguments: float) -> None:
    """Calls an entry point of cuda/launches.hpp, first to ask how much workspace it needs."""
    function = getattr(native_module(), f"{kernel}_float{8 * operand.element_size()}")
    workspace = operand.new_empty(function(*arguments, 0, 0, 0) // operand.element_size())
    with current_stream(operand.device) as (device, stream):
        try:
            function(*arguments, workspace.data_ptr(), device, stream)
        except RuntimeError as error:
            raise BackendError(
                f"the CUDA kernel did not start on {operand.device}: {error}"
            ) from None


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _splits(rows: int, partners: int) -> int:
    wanted = min(_BUSY_ROWS // rows, partners // _MIN_PARTNERS, _MAX_SPLITS)
    return max(1, wanted, partners // _MAX_PARTNERS)
