"""Takes away the inputs that a network of signs does not need.

A branch depends on a few of the hundreds of signs. The others agree with it on some rows by chance,
and with them a network learns a small table by heart. So after each step, the weights that leave
each input shrink together toward zero: the proximal step of a group lasso (Yuan and Lin, 2006).

Adam moves a weight by the rate times its gradient's mean over its gradient's spread. For an input
that helps only by chance, that ratio is about sqrt(batch size / rows). The weights shrink at a pace
in proportion to this, so an input stays if it helps more steadily than chance would.
"""

import math

import torch
from torch import nn
from torch.optim import Adam, Optimizer

# The pace, as a share of that of chance. On tables of 500 to 3,000 rows, half of this left twice
# the mistakes, and half as much again lost a parity of three comparisons.
_STRENGTH = 0.5
# Inputs start almost unused, so that those which help are found before the others are gone.
_START = 0.1


class InputShrinkage:
    """The `proximal` step of one training. Making it scales down the network's first layer."""

    def __init__(self, network: nn.Module, rows: int, batch_size: int) -> None:
        self._layer = next(layer for layer in network.modules() if isinstance(layer, nn.Linear))
        self._pace = _STRENGTH * math.sqrt(min(batch_size / rows, 1))
        self._layer.weight.data *= _START

    def __call__(self, optimizer: Optimizer) -> None:
        weight = self._layer.weight
        # The steps of other optimizers are on another scale.
        if weight.requires_grad and isinstance(optimizer, Adam):
            sizes = weight.data.square().mean(0).sqrt_().clamp_(min=torch.finfo(weight.dtype).tiny)
            step = self._pace * optimizer.param_groups[0]["lr"]
            weight.data *= (1 - step / sizes).clamp_(min=0)

    def relax(self) -> None:
        """Halve the pace, for a rule whose inputs each help little, as those of a parity do."""
        self._pace /= 2
