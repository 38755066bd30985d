"""What the baselines share: the loss of each domain, its risk, and a penalty that comes late."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from algolearn.errors import InputError
from algolearn.limits import check_count, check_range
from algolearn.methods.method import Method
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.optimizers import widened
from algolearn.methods.training.structures import cut_rows


class DomainOutput(NamedTuple):
    """What the network gave for some `rows` of a domain, which has `population` in all."""

    output: Any
    target: Any
    rows: int
    population: int


class DomainWise(Method):
    """A method whose every step sees `batch_size` rows of each domain, or all that it has."""

    default_steps = 2000
    default_batch_size = 128

    @property
    def min_domains(self) -> int:
        return 2


def batch_sizes(training: Training) -> list[int]:
    """How many rows each domain gives to a step."""
    return [min(training.settings.batch_size, size) for size in training.domains.sizes]


def domain_outputs(training: Training) -> list[DomainOutput]:
    """Run the network on a batch of each domain: in one pass, if its output can be cut by row."""
    sizes, populations = batch_sizes(training), training.domains.sizes
    if training.is_by_row:
        batch = training.draw_each(sizes)
        whole = training.output(batch), batch.target
        spans = pairwise(accumulate(sizes, initial=0))
        parts = [cut_rows(whole, sum(sizes), slice(*span)) for span in spans]
    else:
        batches = [training.draw_from([domain], size) for domain, size in enumerate(sizes)]
        parts = [(training.output(batch), batch.target) for batch in batches]
    return [
        DomainOutput(output, target, size, population)
        for (output, target), size, population in zip(parts, sizes, populations, strict=True)
    ]


def risks_of(training: Training, outputs: Sequence[DomainOutput]) -> Tensor:
    """The loss of each domain. It is NaN for a batch whose targets are all ignored."""
    return widened(torch.stack([training.loss(own.output, own.target) for own in outputs]))


def mean_where(values: Tensor, known: Tensor) -> Tensor:
    """The mean of the `known` values. The others may be NaN, and get a gradient of 0."""
    return values.where(known, 0).sum() / known.sum().clamp(min=1)


@dataclass
class Annealed(DomainWise):
    """Descend on the mean risk plus `penalty_weight` times a penalty.

    A constant network has no penalty, so the task is learned first: for `anneal_steps` steps, by
    default half of all, the weight is at most 1. Where it exceeds 1 the whole objective, weight
    decay included, is divided by it, so that the gradients keep their size.
    """

    penalty_weight: float = 100.0
    anneal_steps: int | None = None

    # The penalty raises the loss on purpose, so the lowest loss would pick weights without it.
    default_keep = "last"

    def __post_init__(self) -> None:
        check_range("penalty_weight", self.penalty_weight)
        if self.anneal_steps is not None:
            check_count(self.anneal_steps, "anneal_steps", least=0)

    @abstractmethod
    def risks_and_penalty(self, training: Training) -> tuple[Tensor, Tensor]:
        """The risk of each domain on a new batch, and the penalty."""

    def run(self, training: Training) -> None:
        steps = training.settings.steps
        self._steps_left = steps // 2 if self.anneal_steps is None else self.anneal_steps
        if self._steps_left >= steps:
            raise InputError(
                f"{self.name} has anneal_steps={self.anneal_steps} but only {steps} steps, "
                "so its penalty would never get its weight"
            )
        training.history.details["anneal_steps"] = int(self._steps_left)
        training.loop(self.step, steps, warm_up=self._steps_left)

    def step(self, training: Training) -> Terms:
        weight = min(self.penalty_weight, 1) if self._steps_left > 0 else self.penalty_weight
        self._steps_left -= 1
        risks, penalty = self.risks_and_penalty(training)
        risk = risks.nanmean()
        loss = risk + weight * penalty
        scale = 1 / max(weight, 1)
        training.descend(loss, scale)
        return {"loss": scale * loss.detach(), "task_loss": risk, "penalty": penalty}
