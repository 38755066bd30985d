"""A caller's own optimizer, in the place of the method's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from torch import Tensor
from torch.optim import Optimizer

from algolearn.errors import InputError
from algolearn.methods.method import Method

# An optimizer, or what makes one from a list of weights, such as its class.
OwnOptimizer: TypeAlias = Optimizer | Callable[[list[Tensor]], Optimizer]


@contextmanager
def optimizer_maker(
    own: OwnOptimizer | None, method: Method, replace_lr: bool
) -> Iterator[Callable[[list[Tensor], float], Optimizer]]:
    """What gives each phase its optimizer. One that the caller made gets its rates back."""
    if own is None:
        yield method.make_optimizer
        return
    groups = own.param_groups if isinstance(own, Optimizer) else []
    settings = [dict(group) for group in groups]

    def restore() -> None:
        for group, original in zip(groups, settings, strict=True):
            group.clear()
            group.update(original)

    def make(parameters: list[Tensor], lr: float) -> Optimizer:
        restore()
        optimizer = own(parameters) if callable(own) else own
        if not isinstance(optimizer, Optimizer):
            raise InputError(
                "optimizer must be a torch optimizer, its class, or a function that makes one "
                f"from a list of weights, not {own!r}"
            )
        if not any(set(group["params"]) & set(parameters) for group in optimizer.param_groups):
            raise InputError("the optimizer holds none of the weights that this network trains")
        # A method may also set the rate of one phase itself.
        if replace_lr or lr != method.default_lr:
            for group in optimizer.param_groups:
                group["lr"] = lr
        return optimizer

    try:
        yield make
    finally:
        restore()
