"""The pairwise contrastive loss. One native pass gives both the loss and its gradient."""

# torch leaves Function.apply without annotations.
# mypy: allow-untyped-calls

import math
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from algolearn import _kernels
from algolearn.errors import InputError
from algolearn.kernels import cpu, cuda
from algolearn.kernels.arrays import check_device, has_tangent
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
    at d = 0 has no gradient. It can be differentiated once with respect to `z`, in reverse or
    forward mode, and mapped by `torch.vmap`.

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
    codes = _label_codes(labels, rows).to(z.device, torch.int64)
    if rows < 2:
        return z[:0].sum()  # Zero, but part of the graph, so that backward() works.
    check_memory(
        _COPIES * (rows + _PADDING) * width * z.element_size(), "the contrastive loss of these rows"
    )
    with_gradient = z.requires_grad and torch.is_grad_enabled()
    # The copy leaves the caller free to change z in place before the backward pass.
    z = z.clone(memory_format=torch.contiguous_format)
    loss: Tensor
    if torch._C._are_functorch_transforms_active() or has_tangent(z):
        loss = _FusedLoss.apply(z, codes, margin, eps, with_gradient)[0]
    else:
        loss = _ReverseOnlyLoss.apply(z, codes, margin, eps, with_gradient)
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
    """Gives the loss and its gradient, which is empty unless it is asked for."""

    @staticmethod
    def forward(
        z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
    ) -> tuple[Tensor, Tensor]:
        loss, gradient = torch.ops.algolearn.contrastive_loss(z, codes, margin, eps, with_gradient)
        return loss, gradient

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        z, codes, ctx.margin, ctx.eps, ctx.with_gradient = inputs
        ctx.mark_non_differentiable(output[1])
        ctx.save_for_backward(z, codes, output[1])
        ctx.save_for_forward(z, codes, output[1])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        z, gradient = _point_and_gradient(ctx)
        # The guard takes as long as a small batch, and a plain backward pass has no need of it.
        if torch.is_grad_enabled() or has_tangent(z):
            gradient = _NoDerivative.apply(gradient, z)
        return upstream * gradient, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: object) -> tuple[Tensor, None]:
        z, gradient = _point_and_gradient(ctx)
        # torch hides this product from an outer forward pass, so the tangent is guarded too.
        return (tangent * _NoDerivative.apply(gradient, z, tangent)).sum(), None

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], z: Tensor, codes: Tensor, *options: Any
    ) -> tuple[tuple[Tensor, ...], tuple[int, int]]:
        members = (
            [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
            for tensor, axis in zip((z, codes), in_dims, strict=False)
        )
        results = [_FusedLoss.apply(*member, *options) for member in zip(*members, strict=True)]
        return tuple(torch.stack(own) for own in zip(*results, strict=True)), (0, 0)


class _ReverseOnlyLoss(torch.autograd.Function):
    """The loss for plain training. The form that torch.func needs costs half as much again on a
    small batch."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
    ) -> Tensor:
        loss, gradient = _FusedLoss.forward(z, codes, margin, eps, with_gradient)
        ctx.with_gradient = with_gradient
        ctx.save_for_backward(z, codes, gradient)
        return loss

    backward = staticmethod(_FusedLoss.backward)


def _point_and_gradient(ctx: Any) -> tuple[Tensor, Tensor]:
    z, codes, gradient = ctx.saved_tensors
    # In forward mode and under torch.vmap, z does not show that a derivative will be wanted.
    if not ctx.with_gradient:
        gradient = _FusedLoss.apply(z.detach(), codes, ctx.margin, ctx.eps, True)[1]
    return z, gradient


class _NoDerivative(torch.autograd.Function):
    """Passes a gradient on, and refuses to differentiate it with respect to its sources.

    torch's once_differentiable would let a second derivative come out as zero, in silence.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise InputError("contrastive_loss has no second derivative")

    jvp = backward


# As an operator, the native call shows in traced graphs, such as that of torch.func.linearize.
_OPERATOR = "algolearn::contrastive_loss"
torch.library.define(
    _OPERATOR,
    "(Tensor z, Tensor codes, float margin, float eps, bool with_gradient) -> (Tensor, Tensor)",
)


def _loss_and_gradient(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    gradient = z.new_empty(z.shape if with_gradient else 0)
    return _evaluate(z, codes, margin, eps, gradient if with_gradient else None), gradient


def _shapes(
    z: Tensor, codes: Tensor, margin: float, eps: float, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    return z.new_empty(()), z.new_empty(z.shape if with_gradient else 0)


torch.library.impl(_OPERATOR, "default", _loss_and_gradient)
torch.library.register_fake(_OPERATOR, _shapes)


def _evaluate(
    z: Tensor, codes: Tensor, margin: float, eps: float, gradient: Tensor | None
) -> Tensor:
    z, codes = z.detach().contiguous(), codes.contiguous()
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
    return labels
