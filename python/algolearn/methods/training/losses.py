"""The loss of a batch: the default, and a caller's own brought to one number."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from algolearn.errors import InputError

# Takes whatever the network returns, and the target.
Loss: TypeAlias = Callable[[Any, Any], Tensor]

# Class probabilities that were rounded to half precision still sum to 1 within this.
_ROUNDING = 0.02


def default_loss(output: Any, target: Any) -> Tensor:
    """Cross-entropy, but not on the outputs and targets for which PyTorch's gives nonsense."""
    remedy = "so pass loss=, a function of the output and the target"
    for name, value in (("network's output", output), ("target", target)):
        if not isinstance(value, Tensor):
            raise InputError(
                f"the {name} is a {type(value).__name__}, but the default loss, cross-entropy, "
                f"takes a tensor, {remedy}"
            )
    if output.ndim < 2 or output.shape[1] < 2:
        raise InputError(
            "the network gives one number a row, but the default loss, cross-entropy, takes a "
            f"logit for each class, {remedy}, such as binary_cross_entropy_with_logits or mse_loss"
        )
    if not target.is_floating_point():
        return cross_entropy(output, target.long())
    if target.shape != output.shape or not are_probabilities(target):
        raise InputError(
            "the targets are real numbers, but the default loss, cross-entropy, takes integer "
            "class numbers or a probability for each class: convert them, or pass loss="
        )
    return cross_entropy(output, target)


def are_probabilities(target: Tensor) -> bool:
    """Whether the second dimension holds a distribution over classes."""
    total = target.sum(1, dtype=torch.float32)
    return bool((target >= 0).all() and ((total - 1).abs() < _ROUNDING).all())


def reduced(loss: Loss) -> Loss:
    """The loss as one number: the mean, if it gives one for each row or element."""

    def mean(output: Any, target: Any) -> Tensor:
        value = loss(output, target)
        if not isinstance(value, Tensor):
            raise InputError(f"the loss must return a tensor, not a {type(value).__name__}")
        return value.mean() if value.ndim else value

    return mean
