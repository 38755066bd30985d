"""Makes a native kernel differentiable once, in every mode that PyTorch has.

Each kernel gives its values and their gradient in one pass, so both modes come down to a product
with that gradient.
"""

# torch leaves Function.apply without annotations.
# mypy: allow-untyped-calls

from typing import Any, NoReturn, Protocol

import torch
from torch import Tensor

from algolearn.errors import InputError
from algolearn.kernels.arrays import has_tangent


class Kernel(Protocol):
    """A function of a tensor x, and of other tensors that have no derivative."""

    @property
    def name(self) -> str: ...

    def compute(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and their gradient or an empty tensor.

        The gradient has the axes of the values, and then those of the part of x that each value
        depends on. x broadcasts to that shape.
        """

    def evaluate(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        """As `compute`, by way of an operator, which shows in traced graphs."""

    def map(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        """As `evaluate`, along one more first axis of every tensor, by way of `differentiable`."""


def values_of(kernel: Kernel, x: Tensor, *others: Tensor) -> Tensor:
    """The kernel's values, by the quickest way that serves whatever is following x."""
    with_gradient = x.requires_grad and torch.is_grad_enabled()
    if _is_transformed(x):
        return differentiable(kernel, with_gradient, x, *others)[0]
    if not with_gradient:
        return kernel.compute(False, x, *others)[0]
    values: Tensor = _Plain.apply(kernel, x, *others)
    return values


def differentiable(
    kernel: Kernel, with_gradient: bool, x: Tensor, *others: Tensor
) -> tuple[Tensor, Tensor]:
    """`kernel.evaluate` under any transform. Without `with_gradient`, a derivative costs a pass."""
    # The copy leaves the caller free to change x in place before the backward pass.
    values, gradient = _Fused.apply(kernel, with_gradient, x.clone(), *others)
    return values, gradient


def _is_transformed(x: Tensor) -> bool:
    """Whether anything but plain autograd is following x, and so must see the operator."""
    return (
        type(x) not in (Tensor, torch.nn.Parameter)
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
        or has_tangent(x)
    )


def _pull_back(name: str, upstream: Tensor, gradient: Tensor, x: Tensor) -> Tensor:
    # The guard takes as long as a small batch, and a plain backward pass has no need of it.
    if torch.is_grad_enabled() or has_tangent(x):
        gradient = _NoDerivative.apply(name, gradient, x)
    if upstream.ndim == 0:
        return upstream * gradient
    upstream = upstream.reshape(upstream.shape + (1,) * (gradient.ndim - upstream.ndim))
    return (upstream * gradient).sum_to_size(x.shape)


class _Plain(torch.autograd.Function):
    """For plain training. On a small batch, the general form takes twice as long."""

    @staticmethod
    def forward(ctx: Any, kernel: Kernel, x: Tensor, *others: Tensor) -> Tensor:
        values, gradient = kernel.compute(True, x, *others)
        ctx.save_for_backward(gradient)
        # Only its place in the graph is needed, so the caller may change it in place.
        ctx.x, ctx.kernel_name, ctx.others = x, kernel.name, len(others)
        # A function's result that is a view could not be changed in place.
        return values.detach()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        slope = _pull_back(ctx.kernel_name, upstream, ctx.saved_tensors[0], ctx.x)
        return None, slope, *[None] * ctx.others


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(kernel: Kernel, with_gradient: bool, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return kernel.evaluate(with_gradient, *inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.kernel, ctx.with_gradient, *tensors = inputs
        values, gradient = output
        ctx.value_axes = values.ndim
        ctx.mark_non_differentiable(gradient)
        ctx.save_for_backward(gradient, *tensors)
        ctx.save_for_forward(gradient, *tensors)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradient, x, *others = _saved_tensors(ctx)
        return None, None, _pull_back(ctx.kernel.name, upstream, gradient, x), *[None] * len(others)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> tuple[Tensor, None]:
        (gradient, x, *_), tangent = _saved_tensors(ctx), tangents[2]
        # torch hides this product from an outer forward pass, so the tangent is guarded too.
        gradient = _NoDerivative.apply(ctx.kernel.name, gradient, x, tangent)
        return (tangent * gradient).sum(tuple(range(ctx.value_axes, gradient.ndim))), None

    @staticmethod
    def vmap(
        info: Any,
        in_dims: tuple[int | None, ...],
        kernel: Kernel,
        with_gradient: bool,
        *inputs: Tensor,
    ) -> tuple[tuple[Tensor, Tensor], tuple[int, int | None]]:
        stacks = [
            tensor.expand(info.batch_size, *tensor.shape)
            if axis is None
            else tensor.movedim(axis, 0)
            for tensor, axis in zip(inputs, in_dims[2:], strict=True)
        ]
        values, gradient = kernel.map(with_gradient, *stacks)
        return (values, gradient), (0, 0 if with_gradient else None)


def _saved_tensors(ctx: Any) -> tuple[Tensor, ...]:
    gradient, x, *others = ctx.saved_tensors
    # In forward mode and under torch.vmap, x does not show that a derivative will be wanted.
    if not ctx.with_gradient:
        gradient = _Fused.apply(ctx.kernel, True, x.detach(), *others)[1]
    return gradient, x, *others


class _NoDerivative(torch.autograd.Function):
    """Passes a gradient on, and refuses to differentiate it with respect to its sources.

    torch's once_differentiable would let a second derivative come out as zero, in silence.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(name: str, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.kernel_name = inputs[0]

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise InputError(f"{ctx.kernel_name} has no second derivative")

    jvp = backward
