"""Runs the CUDA kernels on torch tensors, on their device and its current stream."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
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


def holds(tensor: Tensor) -> bool:
    return tensor.is_cuda


def runs_on(device: torch.device) -> bool:
    return device.type == "cuda" and describe() != "not built"


def describe() -> str:
    try:
        return f"built by {native_module().BUILD}"
    except BackendError:
        return "not built"


def native_module() -> ModuleType:
    try:
        return importlib.import_module("algolearn._kernels_cuda")
    except ImportError as error:
        raise BackendError(
            "this build of algolearn has no CUDA kernels. Move the tensors to the CPU, or put nvcc "
            "on the PATH and rebuild in the source folder: "
            "pip install . -Ccmake.define.ALGOLEARN_CUDA=ON"
        ) from error


def kde_log_sums(tables: Tensor, counts: Tensor, queries: Tensor) -> Tensor:
    """The CPU kernel's counterpart. All tensors are contiguous and on one device."""
    batch, query_count, width = queries.shape
    capacity = tables.shape[1]
    splits = max(_splits(batch * query_count, capacity // _MIN_POINTS), capacity // _MAX_POINTS)
    shares = _doubles(queries, splits, batch, query_count)
    addresses = [tensor.data_ptr() for tensor in (tables, counts, queries, shares)]
    _launch("kde", queries, *addresses, batch, capacity, query_count, width, splits)
    return shares[0] if splits == 1 else shares.logsumexp(0)


def contrastive_loss(
    z: Tensor, codes: Tensor, margin: float, eps: float, gradient: Tensor | None
) -> Tensor:
    """Return the loss and fill `gradient`. All tensors are contiguous and on one device."""
    import torch

    rows, width = z.shape
    splits = _splits(rows, rows // _MIN_LOSS_ROWS)
    losses = _doubles(z, splits, rows)
    shares = None if gradient is None else z.new_zeros((splits, rows, width))
    addresses = [
        0 if tensor is None else tensor.data_ptr() for tensor in (z, codes, losses, shares)
    ]
    _launch("loss", z, *addresses, rows, width, margin, eps, splits)
    if shares is not None:
        torch.sum(shares, 0, out=gradient)
    return losses.sum().to(z.dtype)


@contextmanager
def current_stream(tensor: Tensor) -> Iterator[tuple[int, int]]:
    """Make the tensor's device current, and give its number and the handle of its stream."""
    import torch

    with torch.cuda.device(tensor.device):
        yield tensor.device.index, torch.cuda.current_stream().cuda_stream


def _launch(kernel: str, operand: Tensor, *arguments: float) -> None:
    function = getattr(native_module(), f"{kernel}_float{8 * operand.element_size()}")
    with current_stream(operand) as (device, stream):
        try:
            function(*arguments, device, stream)
        except RuntimeError as error:
            raise BackendError(
                f"the CUDA kernel did not start on {operand.device}: {error}"
            ) from None


def _splits(rows: int, most: int) -> int:
    return max(1, min(_BUSY_ROWS // rows, most))


def _doubles(neighbour: Tensor, *shape: int) -> Tensor:
    import torch

    return neighbour.new_empty(shape, dtype=torch.float64)
