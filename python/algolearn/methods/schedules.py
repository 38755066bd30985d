"""How training is cut into cycles, and the learning rate within each."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from torch.optim import Optimizer
from torch.optim.lr_scheduler import OneCycleLR

SCHEDULES = ("one_cycle", "constant")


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
