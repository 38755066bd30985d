"""A caller's own optimizer, in the place of the method's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from torch import Tensor, optim
from torch.optim import Optimizer

from algolearn.errors import InputError
from algolearn.methods.method import Method

# An optimizer, or what makes one from a list of weights, such as its class.
OwnOptimizer: TypeAlias = Optimizer | Callable[[list[Tensor]], Optimizer]

# The optimizers whose weight decay is a term of the objective, unless they are told to decouple it.
_COUPLED = (
    *(optim.SGD, optim.ASGD, optim.RMSprop, optim.Adagrad, optim.Adadelta),
    *(optim.Adam, optim.Adamax, optim.NAdam, optim.RAdam),
)


@contextmanager
def optimizer_maker(
    own: OwnOptimizer | None, method: Method, replace_lr: bool, weight_decay: float | None
) -> Iterator[Callable[[list[Tensor], float], Optimizer]]:
    """What gives each phase its optimizer. One that the caller made gets its settings back."""
    if own is None:
        yield lambda weights, lr: _decaying_once(method.make_optimizer(weights, lr), weight_decay)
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
        return _decaying_once(optimizer, weight_decay)

    try:
        yield make
    finally:
        restore()


def _decaying_once(optimizer: Optimizer, weight_decay: float | None) -> Optimizer:
    """Put the caller's weight decay in the place of the optimizer's own.

    A term of the objective is left to the loop, since a method may scale it with the rest.
    """
    coupled = isinstance(optimizer, _COUPLED) and not isinstance(optimizer, optim.AdamW)
    for group in optimizer.param_groups:
        if weight_decay is not None and "weight_decay" in group:
            in_loop = coupled and not group.get("decoupled_weight_decay")
            group["weight_decay"] = 0.0 if in_loop else weight_decay
    return optimizer
