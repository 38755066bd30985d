"""Invariant risk minimization (Arjovsky, Bottou, Gulrajani and Lopez-Paz), in its form IRMv1."""

from dataclasses import dataclass

import torch
from torch import Tensor

from algolearn.methods.adam import widened
from algolearn.methods.annealing import Annealed
from algolearn.methods.loop import Training
from algolearn.methods.risks import DomainOutput, domain_outputs, mean_where
from algolearn.methods.structures import map_tensors


@dataclass
class IRM(Annealed):
    """Penalize the squared slope of each domain's risk in a factor on the network's output.

    The slope is 0 where no domain would gain from larger or smaller logits.

    The paper's run on Colored MNIST is `IRM(91257, 190)` with `steps=501, batch_size=25_000,
    lr=4.9e-4, schedule="constant", weight_decay=2.2e-3`: its L2 weight of 1.1e-3 has no factor ½.
    """

    min_batch_size = 2

    def risks_and_penalty(self, training: Training) -> tuple[Tensor, Tensor]:
        found = [_risk_and_penalty(training, own) for own in domain_outputs(training)]
        risks, penalties = map(torch.stack, zip(*found, strict=True))
        return risks, mean_where(penalties, ~risks.isnan())


def _risk_and_penalty(training: Training, domain: DomainOutput) -> tuple[Tensor, Tensor]:
    # Each row has a factor of its own, which shows how much the rows' slopes scatter.
    factors = torch.ones(domain.rows, device=training.parameters[0].device, requires_grad=True)

    def scaled(logits: Tensor) -> Tensor:
        if not logits.is_floating_point():
            return logits
        by_row = logits.shape[:1] == factors.shape
        factor = factors.reshape(-1, *[1] * (logits.ndim - 1)) if by_row else factors.mean()
        # A class that is ruled out stays so. Its slope would be 0 times infinity.
        finite = logits.isfinite()
        return (factor.to(logits.dtype) * logits.where(finite, 0)).where(finite, logits)

    risk = widened(training.loss(map_tensors(scaled, domain.output), domain.target))
    (slopes,) = torch.autograd.grad(risk, factors, create_graph=True)
    penalty = slopes.sum().square()
    if domain.rows < domain.population:
        # The square of a sample's mean exceeds that of the domain's by the mean's variance.
        penalty = penalty - (1 - domain.rows / domain.population) * domain.rows * slopes.var()
    return risk, penalty
