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
_MIN_POINTS, _MIN_LOSS_ROWS = 2048, 512
# Over more points than this, a thread's float32 sum would drift.
_MAX_POINTS = 1 << 20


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
    tables: Tensor, counts: Tensor, queries: Tensor, with_gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """The CPU kernel's counterpart. All tensors are contiguous and on one device."""
    batch, query_count, width = queries.shape
    capacity = tables.shape[1]
    splits = max(_splits(batch * query_count, capacity // _MIN_POINTS), capacity // _MAX_POINTS)
    shares = _doubles(queries, splits, batch, query_count)
    gradients = queries.new_zeros((splits, *queries.shape)) if with_gradient else None
    addresses = map(_address, (tables, counts, queries, shares, gradients))
    _launch("kde", queries, *addresses, batch, capacity, query_count, width, splits)
    log_sums = shares[0] if splits == 1 else shares.logsumexp(0)
    if gradients is None:
        return log_sums, None
    # Where every share is -inf, the softmax is NaN and the gradient is zero.
    return log_sums, (shares.softmax(0).nan_to_num()[..., None] * gradients).sum(0)


def contrastive_loss(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient or an empty tensor. Both inputs are contiguous, on one device."""
    rows, width = z.shape
    splits = _splits(rows, rows // _MIN_LOSS_ROWS)
    losses = _doubles(z, splits, rows)
    shares = z.new_zeros((splits, rows, width)) if with_gradient else None
    _launch("loss", z, *map(_address, (z, codes, losses, shares)), rows, width, margin, eps, splits)
    return losses.sum().to(z.dtype), z.new_empty(0) if shares is None else shares.sum(0)


@contextmanager
def current_stream(device: torch.device) -> Iterator[tuple[int, int]]:
    """Make the device current, and give its number and the handle of its stream."""
    import torch

    with torch.cuda.device(device):
        yield device.index, torch.cuda.current_stream().cuda_stream


def _launch(kernel: str, operand: Tensor, *arguments: float) -> None:
    function = getattr(native_module(), f"{kernel}_float{8 * operand.element_size()}")
    with current_stream(operand.device) as (device, stream):
        try:
            function(*arguments, device, stream)
        except RuntimeError as error:
            raise BackendError(
                f"the CUDA kernel did not start on {operand.device}: {error}"
            ) from None


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _splits(rows: int, most: int) -> int:
    return max(1, min(_BUSY_ROWS // rows, most))


def _doubles(neighbour: Tensor, *shape: int) -> Tensor:
    import torch

    return neighbour.new_empty(shape, dtype=torch.float64)
