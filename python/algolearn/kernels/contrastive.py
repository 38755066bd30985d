"""The pairwise contrastive loss. One native pass gives both the loss and its gradient."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from algolearn.errors import InputError
from algolearn.kernels import loss_operator
from algolearn.kernels.arrays import check_device
from algolearn.limits import check_memory

# The CPU kernel keeps three copies of z and up to 16 partial gradients, all of them padded.
_COPIES = 19
_MORE_ROWS, _MORE_COLUMNS = 128, 8
_NUMBERS = (int, float, np.integer, np.floating)


def contrastive_loss(
    z: Tensor, labels: Tensor | ArrayLike, margin: float = 1.5, eps: float = 0.0
) -> Tensor:
    """Pull rows of `z` with equal labels together, and push the others `margin` apart.

    The result is the mean over pairs i < j, with d = sqrt(|z_i - z_j|² + eps), of d² where the
    labels agree and max(0, margin - d)² where they differ. Fewer than two rows give 0, and a pair
    at d = 0 has no gradient. It can be differentiated once with respect to `z`, in reverse or
    forward mode, mapped by `torch.vmap` and compiled by `torch.compile`.

    `z` has shape (n, d), and may lie on any device. Half precision is computed and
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
    codes = _label_codes(labels, rows)
    if rows < 2:
        return z[:0].sum()  # Zero, but part of the graph, so that backward() works.
    cells = _COPIES * (rows + _MORE_ROWS) * (width + _MORE_COLUMNS)
    check_memory(cells * z.element_size(), "the contrastive loss of these rows")
    if torch.compiler.is_compiling():
        from algolearn.kernels import compiled

        loss: Tensor = compiled.fused_loss(z, codes, margin, eps)
        return loss
    return loss_operator.fused_loss(z, codes, margin, eps)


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


def _non_negative(name: str, value: float) -> float:
    if not isinstance(value, _NUMBERS) or not 0 <= value < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def _label_codes(labels: Tensor | ArrayLike, rows: int) -> Tensor:
    """Integers that are equal just where the labels are."""
    if isinstance(labels, Tensor) and labels.is_floating_point():
        if labels.isnan().any():
            raise InputError("the labels contain NaN")
        labels = torch.unique(labels.detach().double(), return_inverse=True)[1]
    if isinstance(labels, Tensor) and labels.is_complex():
        labels = labels.tolist()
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
    return labels.long()
