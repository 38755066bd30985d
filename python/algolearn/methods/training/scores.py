"""The loss and accuracy of any trained network: overall, by domain, and in the worst domain."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import nn

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.training.data import Domains
from algolearn.methods.training.failures import blaming
from algolearn.methods.training.items import DomainData, named_domains
from algolearn.methods.training.loaders import loader_batch_sizes
from algolearn.methods.training.losses import Loss, default_loss, reduced
from algolearn.methods.training.modes import evaluating, seeded
from algolearn.methods.training.predictions import read_output
from algolearn.methods.training.structures import NotByRowError, count_numbers, join_rows
from algolearn.reporting.document import Summary
from algolearn.reporting.table import Number, Row, Table, amount, floored_percent

# The most rows, and numbers of output, that the loss is given as one batch.
_JOINED_ROWS = 16_384
_JOINED_NUMBERS = 2**26

_BATCH_SIZE = 256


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


@dataclass(frozen=True, repr=False)
class NetworkScores(Summary):
    """Accuracies are fractions of 1, or None where the loss shows no prediction of classes."""

    accuracy: float | None
    by_domain: dict[str, float | None]
    loss: float
    loss_by_domain: dict[str, float]
    rows_by_domain: dict[str, int]

    @property
    def worst_domain(self) -> float | None:
        """The lowest accuracy of any domain."""
        return min((share for share in self.by_domain.values() if share is not None), default=None)

    @property
    def worst_loss(self) -> float:
        """The highest loss of any domain."""
        return float(torch.tensor(list(self.loss_by_domain.values()), dtype=torch.float64).max())

    def table(self) -> Table:
        def row(name: str, rows: int | None, share: float | None, loss: float) -> Row:
            count = None if rows is None else amount(rows)
            return [name, count, floored_percent(share), Number(loss, style=".4g")]

        return Table(
            "Scores by domain",
            ["domain", "rows", "accuracy (%)", "loss"],
            [
                row(name, rows, self.by_domain[name], self.loss_by_domain[name])
                for name, rows in self.rows_by_domain.items()
            ],
            summary=[
                row("all rows", sum(self.rows_by_domain.values()), self.accuracy, self.loss),
                row("worst domain", None, self.worst_domain, self.worst_loss),
            ],
        )


def score_network(
    network: nn.Module,
    domains: DomainData,
    *,
    loss: Loss | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
) -> NetworkScores:
    """Score a network in evaluation mode, on the device where it is, and leave it as it came.

    `domains`, `loss` and `workers` are as in `train`. `batch_size` only bounds the memory.
    """
    if not isinstance(network, nn.Module):
        raise InputError(
            "expected a model from fit or load_model, or a torch.nn.Module, "
            f"not {type(network).__name__}"
        )
    named = named_domains(domains)
    if batch_size is None:
        batch_size = min(loader_batch_sizes(named), default=_BATCH_SIZE)
    chunk = check_count(batch_size, "batch_size")
    device = next(network.parameters(), torch.empty(0)).device
    loss = default_loss if loss is None else reduced(loss)
    shares, losses = {}, {}
    with seeded(0, device), evaluating(network):
        data = Domains(named, network, device, chunk, workers)
        whole = Tally(sum(data.sizes))
        with blaming(InputError, "this network cannot be scored on this data"), closing(data):
            for name, own in tally_domains(network, data, loss, whole):
                shares[name], losses[name] = own.accuracy(), own.loss(loss)
            rows = dict(zip(data.names, data.sizes, strict=True))
            return NetworkScores(whole.accuracy(), shares, whole.loss(loss), losses, rows)
