"""The loss and accuracy of any trained network: overall, by domain, and in the worst domain."""

from contextlib import closing
from dataclasses import dataclass

import torch
from torch import nn

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.data import Domains
from algolearn.methods.failures import blaming
from algolearn.methods.items import DomainData, named_domains
from algolearn.methods.loaders import loader_batch_sizes
from algolearn.methods.loop import seeded
from algolearn.methods.losses import Loss, default_loss, reduced
from algolearn.methods.modes import evaluating
from algolearn.methods.validation import Tally, tally_domains
from algolearn.reporting.document import Summary
from algolearn.reporting.table import Number, Row, Table, amount, floored_percent

_BATCH_SIZE = 256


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
