"""Adam for weights of any precision."""

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer


def widened(values: Tensor) -> Tensor:
    """The same tensor, unless it has less than single precision."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def adam(parameters: list[Tensor], lr: float) -> Optimizer:
    """Adam whose moments have at least single precision: in half, a squared gradient is often 0."""
    copies = [widened(weight).detach() if weight.itemsize < 4 else weight for weight in parameters]
    narrow = [pair for pair in zip(parameters, copies, strict=True) if pair[0] is not pair[1]]
    # On small networks the unfused update takes as long as the backward pass. The fused one reads
    # real numbers in the order of memory.
    fused = all(weight.is_floating_point() and weight.is_contiguous() for weight in copies)
    optimizer = Adam(copies, lr, fused=fused)

    @torch.no_grad()
    def read_weights(*_: object) -> None:
        for weight, copy in narrow:
            # A copy keeps the steps too small for its weight, unless a method has moved that.
            copy.copy_(torch.where(copy.to(weight.dtype) == weight, copy, weight))
            copy.grad = None if weight.grad is None else widened(weight.grad)

    @torch.no_grad()
    def write_weights(*_: object) -> None:
        for weight, copy in narrow:
            weight.copy_(copy)

    if narrow:
        optimizer.register_step_pre_hook(read_weights)
        optimizer.register_step_post_hook(write_weights)
    return optimizer
