"""Adam for weights of any precision."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer
from torch.optim.adam import adam as update


class _FusedAdam(Adam):
    """PyTorch's fused Adam, less the hooks for its compiler, whose import takes over a second."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            self._update(group)
        return loss

    @torch.no_grad()
    def _update(self, group: dict[str, Any]) -> None:
        weights = [weight for weight in group["params"] if weight.grad is not None]
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state["step"] = weight.new_zeros((), dtype=torch.float32)
                state["exp_avg"], state["exp_avg_sq"] = (torch.zeros_like(weight) for _ in range(2))
        update(
            params=weights,
            grads=[weight.grad for weight in weights],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in ("lr", "weight_decay", "eps", "maximize")},
            amsgrad=False,
            fused=True,
        )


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
    optimizer = (_FusedAdam if fused else Adam)(copies, lr, fused=fused)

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
