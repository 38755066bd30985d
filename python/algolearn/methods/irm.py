"""Invariant risk minimization (Arjovsky, Bottou, Gulrajani and Lopez-Paz), in its form IRMv1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from algolearn.methods.risks import Annealed, DomainOutput, domain_outputs, mean_where
from algolearn.methods.training.loop import Training
from algolearn.methods.training.optimizers import widened
from algolearn.methods.training.structures import map_tensors

# How near to 0 or 1 a probability can be and still have a logit.
_NEAREST = 1e-7


@dataclass
class IRM(Annealed):
    """Penalize the squared slope of each domain's risk in a factor on the logits.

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
    with _ScaledLogits(factors) as scaling:
        risk = training.loss(domain.output, domain.target)
    if not scaling.found:
        # In a regression or a hand-written loss, the factor goes on the output itself.
        risk = training.loss(map_tensors(scaling.scaled, domain.output), domain.target)
    (slopes,) = torch.autograd.grad(risk, factors, create_graph=True)
    penalty = slopes.sum().square()
    if domain.rows < domain.population:
        # The square of a sample's mean exceeds that of the domain's by the mean's variance.
        penalty = penalty - (1 - domain.rows / domain.population) * domain.rows * slopes.var()
    return widened(risk), penalty


class _ScaledLogits(TorchFunctionMode):
    """Puts factors on the logits behind what a loss hands to PyTorch's cross-entropies.

    A network may end in a softmax or a sigmoid, and a factor on that would mean something else.
    """

    def __init__(self, factors: Tensor) -> None:
        self._factors = factors
        self.found = False

    def scaled(self, logits: Tensor) -> Tensor:
        if not logits.is_floating_point():
            return logits
        factors = self._factors.to(logits.dtype)
        by_row = logits.shape[:1] == factors.shape
        factor = factors.reshape(-1, *[1] * (logits.ndim - 1)) if by_row else factors.mean()
        # A class that is ruled out stays so. Its slope would be 0 times infinity.
        finite = logits.isfinite()
        return (factor * logits.where(finite, 0)).where(finite, logits)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in (functional.cross_entropy, functional.binary_cross_entropy_with_logits):
            scores = self.scaled(args[0])
        elif func is functional.nll_loss:
            scores = self.scaled(args[0]).log_softmax(1) + args[0].logsumexp(1, keepdim=True)
        elif func is functional.binary_cross_entropy:
            scores = self.scaled(widened(args[0]).logit(_NEAREST)).sigmoid().to(args[0].dtype)
        else:
            return func(*args, **(kwargs or {}))
        self.found = True
        return func(scores, *args[1:], **(kwargs or {}))
