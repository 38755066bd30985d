"""The loss and accuracy of a network on held-out domains."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import nn

from algolearn.methods.data import Domains
from algolearn.methods.losses import Loss
from algolearn.methods.modes import evaluating
from algolearn.methods.predictions import read_output
from algolearn.methods.structures import NotByRowError, count_numbers, join_rows

# The most rows, and numbers of output, that the loss is given as one batch.
_JOINED_ROWS = 16_384
_JOINED_NUMBERS = 2**26


class Scored(NamedTuple):
    """One batch. `hits` has the right and the counted cases of each prediction of classes."""

    output: Any
    target: Any
    rows: int
    loss: float
    hits: list[tuple[int, int]]


class Tally:
    """The loss and accuracy of all the batches that were added.

    With class weights, ignored labels or a sum, the loss of all rows is not the mean over batches.
    So it is taken on the joined outputs, unless they are too large or have no row-by-row form.
    """

    def __init__(self, rows: int) -> None:
        self._kept: list[Scored] | None = [] if rows <= _JOINED_ROWS else None
        self._classifies = True
        self._right = self._counted = self._numbers = self._rows = 0
        self._total = 0.0

    def add(self, batch: Scored) -> None:
        self._classifies &= len(batch.hits) == 1
        if self._classifies:
            self._right += batch.hits[0][0]
            self._counted += batch.hits[0][1]
        # The mean over no labels is NaN.
        if not batch.hits or any(counted for _, counted in batch.hits):
            self._total += batch.loss * batch.rows
            self._rows += batch.rows
        self._numbers += count_numbers(batch.output)
        if self._numbers > _JOINED_NUMBERS:
            self._kept = None
        if self._kept is not None:
            self._kept.append(batch)

    def accuracy(self) -> float | None:
        """None, unless the loss scores exactly one prediction of classes."""
        return self._right / self._counted if self._classifies and self._counted else None

    def loss(self, loss: Loss) -> float:
        if self._kept is not None and len(self._kept) > 1:
            results = [(batch.output, batch.target) for batch in self._kept]
            with suppress(NotByRowError):
                return float(loss(*join_rows(results, [batch.rows for batch in self._kept])))
        return self._total / self._rows if self._rows else torch.nan


def tally_domains(
    network: nn.Module, domains: Domains, loss: Loss, whole: Tally
) -> Iterator[tuple[str, Tally]]:
    """The name and tally of each domain in turn. All batches are added to `whole` too."""
    for domain, name in enumerate(domains.names):
        own = Tally(domains.sizes[domain])
        for inputs, target, rows in domains.chunks(domains.rows(domain)):
            output = network(*inputs)
            value, predictions = read_output(loss, output, target, len(rows))
            hits = [(prediction.right, prediction.counted) for prediction in predictions]
            for tally in (own, whole):
                tally.add(Scored(output, target, len(rows), float(value), hits))
        yield name, own


def validate(network: nn.Module, domains: Domains, loss: Loss) -> dict[str, float]:
    """The points of the curves `validation/...`."""
    whole = Tally(sum(domains.sizes))
    with evaluating(network):
        shares = {
            name: own.accuracy() for name, own in tally_domains(network, domains, loss, whole)
        }
        scores = {"validation/loss": whole.loss(loss)}
    if (accuracy := whole.accuracy()) is not None:
        scores["validation/accuracy"] = accuracy
        scores |= {f"validation/accuracy/{name}": x for name, x in shares.items() if x is not None}
    return scores
