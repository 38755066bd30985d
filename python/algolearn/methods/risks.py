"""The loss of each domain, its risk, from which the baselines make their objectives."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from algolearn.methods.adam import widened
from algolearn.methods.loop import Training
from algolearn.methods.method import Method
from algolearn.methods.structures import cut_rows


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
