"""The optimizer of a training, be it Adam or the caller's own, and the cycles of its rate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, optim
from torch.optim import Adam, Optimizer
from torch.optim.lr_scheduler import OneCycleLR

from algolearn.errors import InputError

# Makes an optimizer from a list of weights and a rate.
OptimizerMaker: TypeAlias = Callable[[list[Tensor], float], Optimizer]
# An optimizer, or what makes one from a list of weights, such as its class.
OwnOptimizer: TypeAlias = Optimizer | Callable[[list[Tensor]], Optimizer]

# The optimizers whose weight decay is a term of the objective, unless they are told to decouple it.
_COUPLED = (
    *(optim.SGD, optim.ASGD, optim.RMSprop, optim.Adagrad, optim.Adadelta),
    *(optim.Adam, optim.Adamax, optim.NAdam, optim.RAdam),
)

SCHEDULES = ("one_cycle", "constant")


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


@contextmanager
def optimizer_maker(
    own: OwnOptimizer | None,
    usual: OptimizerMaker,
    unset_lr: float | None,
    weight_decay: float | None,
) -> Iterator[OptimizerMaker]:
    """What gives each phase its optimizer: the caller's `own`, or else the method's `usual` one.

    At `unset_lr`, the rate that nobody has asked for, the caller's optimizer keeps its own rates.
    One that the caller made gets its settings back.
    """
    if own is None:
        yield lambda weights, lr: _decaying_once(usual(weights, lr), weight_decay)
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
        if lr != unset_lr:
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


class Cycle(NamedTuple):
    steps: int
    # Its peak rate, as a multiple of `lr`.
    boost: float = 1.0


def doubling_cycles(steps: int, count: int = 4) -> list[Cycle]:
    """The steps in cycles, each twice as long as the one before.

    The longest has the plain rate. The others have less time, and make up for it by higher rates.
    """
    ends = {round(steps * (2**k - 1) / (2**count - 1)) for k in range(count + 1)}
    lengths = [stop - start for start, stop in pairwise(sorted(ends))]
    return [Cycle(length, (lengths[-1] / length) ** 0.5) for length in lengths]


def scheduled(optimizer: Optimizer, schedule: str, cycle: Cycle) -> Iterator[bool]:
    """Set the optimizer's rates for each step in turn, and tell whether that step is the last."""
    rates = None
    if schedule == "one_cycle":
        peaks = [cycle.boost * group["lr"] for group in optimizer.param_groups]
        rates = OneCycleLR(optimizer, peaks, cycle.steps, cycle_momentum=False)
    for taken in range(1, cycle.steps + 1):
        yield taken == cycle.steps
        if rates is not None:
            rates.step()
