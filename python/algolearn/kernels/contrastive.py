"""The pairwise contrastive loss. One native pass gives both the loss and its gradient."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from algolearn import _kernels
from algolearn.errors import InputError
from algolearn.kernels import cpu, cuda
from algolearn.kernels.arrays import check_device
from algolearn.limits import check_memory

# The CPU kernel keeps one blocked copy of z, and up to 16 partial gradients, padded to 256 rows.
_COPIES = 18
_PADDING = 256


def contrastive_loss(
    z: Tensor, labels: Tensor | ArrayLike, margin: float = 1.5, eps: float = 0.0
) -> Tensor:
    """Pull rows of `z` with equal labels together, and push the others `margin` apart.

    The result is the mean over pairs i < j, with d = sqrt(|z_i - z_j|² + eps), of d² where the
    labels agree and max(0, margin - d)² where they differ. Fewer than two rows give 0, and a pair
    at d = 0 has no gradient. It can be differentiated once with respect to `z`.

    `z` has shape (n, d), and lies on the CPU or a CUDA device. Half precision is computed and
    returned as float32. `labels` holds n numbers or names, which are only compared for equality.
    """
    margin, eps = _non_negative("margin", margin), _non_negative("eps", eps)
    if not isinstance(z, Tensor):
        raise InputError(f"z must be a torch tensor, not {type(z).__name__}")
    if z.ndim != 2 or z.shape[1] == 0:
        raise InputError(f"z must have shape (rows, width >= 1), not {tuple(z.shape)}")
    if not z.is_floating_point():
        raise InputError(f"z must hold floating-point numbers, not {z.dtype}")
    check_device(z, "z")
    if z.dtype not in (torch.float32, torch.float64):
        z = z.float()
    rows, width = z.shape
    codes = _label_codes(labels, rows).to(z.device, torch.int64).contiguous()
    if rows < 2:
        return z[:0].sum()  # Zero, but part of the graph, so that backward() works.
    check_memory(
        _COPIES * (rows + _PADDING) * width * z.element_size(), "the contrastive loss of these rows"
    )
    if not (z.requires_grad and torch.is_grad_enabled()):
        return _evaluate(z, codes, margin, eps, None)
    loss: Tensor = _FusedLoss.apply(z, codes, margin, eps)  # type: ignore[no-untyped-call]
    return loss


class ContrastiveLoss(torch.nn.Module):
    """`contrastive_loss` as a module."""

    def __init__(self, margin: float = 1.5, eps: float = 0.0) -> None:
        super().__init__()
        self.margin = _non_negative("margin", margin)
        self.eps = _non_negative("eps", eps)

    def forward(self, z: Tensor, labels: Tensor | ArrayLike) -> Tensor:
        return contrastive_loss(z, labels, self.margin, self.eps)

    def extra_repr(self) -> str:
        return f"margin={self.margin}, eps={self.eps}"


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, codes: Tensor, margin: float, eps: float) -> Tensor:
        gradient = z.new_empty(z.shape)
        loss = _evaluate(z, codes, margin, eps, gradient)
        ctx.save_for_backward(gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        # torch's once_differentiable would let a second derivative come out as zero, in silence.
        if torch.is_grad_enabled():
            raise InputError("contrastive_loss has no second derivative: drop create_graph=True")
        return upstream * ctx.saved_tensors[0], None, None, None


def _evaluate(
    z: Tensor, codes: Tensor, margin: float, eps: float, gradient: Tensor | None
) -> Tensor:
    z = z.detach().contiguous()
    if cuda.holds(z):
        return cuda.contrastive_loss(z, codes, margin, eps, gradient)
    loss = _kernels.contrastive_loss(
        z.numpy(),
        codes.numpy(),
        margin,
        eps,
        None if gradient is None else gradient.numpy(),
        cpu.instruction_set(),
        torch.get_num_threads(),
    )
    return z.new_tensor(loss)


def _non_negative(name: str, value: float) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def _label_codes(labels: Tensor | ArrayLike, rows: int) -> Tensor:
    """Integers that are equal just where the labels are."""
    if isinstance(labels, Tensor) and (labels.is_floating_point() or labels.is_complex()):
        labels = labels.detach().to(torch.promote_types(labels.dtype, torch.float64)).cpu().numpy()
    if not isinstance(labels, Tensor):
        try:
            values = np.asarray(labels)
            if values.dtype.kind == "U":  # NumPy has turned any numbers among them into names.
                values = np.asarray(labels, dtype=object)
            codes = np.unique(values, return_inverse=True)[1].reshape(values.shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"the labels must be all numbers or all names: {error}") from None
        if np.any(values != values):
            raise InputError("the labels contain NaN")
        labels = torch.from_numpy(codes)
    if labels.shape != (rows,):
        raise InputError(
            f"z has {rows} rows, so the labels need shape ({rows},), not {tuple(labels.shape)}"
        )
    return labels
