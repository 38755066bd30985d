"""The contrastive loss as an operator of PyTorch, over the CPU kernel and the CUDA one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from algolearn import _kernels
from algolearn.kernels import cpu, cuda
from algolearn.kernels.derivatives import differentiable, values_of

_NAME = "contrastive_loss"


def fused_loss(z: Tensor, codes: Tensor, margin: float, eps: float) -> Tensor:
    """`z` is float32 or float64 and has at least two rows. `codes` are int64, on any device."""
    return values_of(_Loss(margin, eps), z, codes)


@dataclass(frozen=True)
class _Loss:
    margin: float
    eps: float
    name: str = _NAME

    def compute(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        return _evaluate(x, others[0], self.margin, self.eps, with_gradient)

    def evaluate(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        operator = torch.ops.algolearn.contrastive_loss
        loss, gradient = operator(x, *others, self.margin, self.eps, with_gradient)
        return loss, gradient

    def map(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        results = [
            differentiable(self, with_gradient, *own) for own in zip(x, *others, strict=True)
        ]
        losses, gradients = zip(*results, strict=True)
        return torch.stack(losses), torch.stack(gradients)


def _evaluate(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    device = z.device
    if cuda.runs_on(device):
        codes = codes.to(device).contiguous()
        return cuda.contrastive_loss(z.contiguous(), codes, margin, eps, with_gradient)
    rows = np.ascontiguousarray(z.numpy(force=True))
    gradient = np.empty(rows.shape if with_gradient else 0, rows.dtype)
    loss = _kernels.contrastive_loss(
        rows,
        codes.numpy(force=True),
        margin,
        eps,
        gradient if with_gradient else None,
        cpu.instruction_set(),
        torch.get_num_threads(),
    )
    results = torch.from_numpy(loss), torch.from_numpy(gradient)
    return results if z.is_cpu else (results[0].to(device), results[1].to(device))


def _shapes(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    return z.new_empty(()), z.new_empty(z.shape if with_gradient else 0)


# As an operator, the native call shows in traced graphs, such as those of torch.compile.
_OPERATOR = f"algolearn::{_NAME}"
torch.library.define(
    _OPERATOR,
    "(Tensor z, Tensor codes, float margin, float eps, bool with_gradient) -> (Tensor, Tensor)",
)
torch.library.impl(_OPERATOR, "default", _evaluate)
torch.library.register_fake(_OPERATOR, _shapes)
