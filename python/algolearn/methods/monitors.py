"""Variation, informativeness, and the generalization ratio and error of any classifier.

Under a uniform prior, Bayes' rule turns the class probabilities of a batch into one distribution
over its rows for each class. The first three quantities are divergences between such distributions.
Logits have the shape (rows, classes) or (batches, rows, classes); those at -inf take no part.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.pairing import Key, Pair, Partners, label_and_context, number_keys
from algolearn.methods.training.data import Batch, Domains, Shuffle
from algolearn.methods.training.items import DomainData
from algolearn.methods.training.modes import evaluating, seeded
from algolearn.methods.training.scores import score_network
from algolearn.methods.training.structures import join_rows
from algolearn.rows import Mask

Floats: TypeAlias = NDArray[np.float64]

# The paper's epsilon-bar, which keeps the ratio of a constant model defined.
FLOOR = 1e-6


class Generalization(NamedTuple):
    """How a classifier behaves on validation rows, compared with training rows."""

    variation: float
    informativeness: float
    # The loss of the worst training domain, and of the worst validation domain.
    training_loss: float
    validation_loss: float

    @property
    def ratio(self) -> float:
        return _ratio(self.variation, self.informativeness)

    @property
    def error(self) -> float:
        """By how much the worst of all domains exceeds the worst training domain (equation 7)."""
        return max(self.validation_loss - self.training_loss, 0.0)

    def bound(self, scale: float = 1.0) -> float:
        """Equation 9's limit on the loss of every domain. The paper leaves `scale` open."""
        return scale * self.ratio + self.training_loss


def variation(training: Tensor, validation: Tensor, paired: ArrayLike = True) -> float:
    """The largest KL(validation || training) over classes and batches.

    Each validation row should have the label of the training row in its place. Rows for which
    `paired` is false are left out.
    """
    return _variation(_log_probabilities(training), _log_probabilities(validation), paired)


def informativeness(training: Tensor) -> float:
    """The mean over ordered pairs of classes of their smallest KL over batches, plus 1e-6."""
    return _informativeness(_log_probabilities(training))


def generalization_ratio(training: Tensor, validation: Tensor, paired: ArrayLike = True) -> float:
    """V (I + 1) / I. A constant model scores 0 too, so never select models by it."""
    return _ratio(variation(training, validation, paired), informativeness(training))


def monitor(
    network: nn.Module,
    domains: DomainData,
    validation: DomainData,
    *,
    batch_size: int = 64,
    batches: int = 8,
    pair_on: Key = label_and_context,
    seed: int = 0,
) -> Generalization:
    """Measure a network, which is left untouched.

    Variation and informativeness are those of random training batches and their partners. The
    losses are cross-entropies, each over all the rows of a domain.
    """
    check_count(batch_size, "batch_size", least=2)
    check_count(batches, "batches")
    device = next(network.parameters(), torch.empty(0)).device
    with seeded(seed, device):
        seen, unseen = Domains(domains, network, device), Domains(validation, network, device)
        for source in (seen, unseen):
            source.check_order("monitor")
        keys, unseen_keys = number_keys(pair_on, seen, unseen)
        partners = Partners(keys, unseen, unseen.rows(), unseen_keys)
        partners.check(seen.rows())
        rng = np.random.default_rng(seed)
        shuffle = Shuffle(seen.rows(), rng)
        pairs = [partners.pair(seen.batch(shuffle.take(batch_size)), rng) for _ in range(batches)]
        divergences = measure(joint_logits(network, pairs), pairs)
    losses = (score_network(network, own).worst_loss for own in (domains, validation))
    return Generalization(*divergences, *losses)


def batches_of(pairs: Sequence[Pair]) -> list[Batch]:
    """The training batches, and then their partners."""
    return [pair.training for pair in pairs] + [pair.validation for pair in pairs]


def joint_logits(network: nn.Module, pairs: Sequence[Pair]) -> Tensor:
    """The logits of `batches_of(pairs)`, by one forward pass of a network that returns them."""
    batches = batches_of(pairs)
    inputs = join_rows([batch.inputs for batch in batches], [len(batch.rows) for batch in batches])
    # In training mode, dropout would pass for variation and BatchNorm would learn from the
    # validation rows.
    with evaluating(network):
        logits = network(*inputs)
    if not isinstance(logits, Tensor) or logits.ndim != 2:
        raise InputError(
            "the network must return logits of the shape (rows, classes); to train on any other "
            "output, pass loss="
        )
    return logits.reshape(len(batches), -1, logits.shape[1])


def measure(logits: Tensor, pairs: Sequence[Pair]) -> tuple[float, float]:
    """Variation and informativeness, from the logits of `batches_of(pairs)`."""
    logs = _log_probabilities(logits)
    seen, unseen = logs[: len(pairs)], logs[len(pairs) :]
    found = _variation(seen, unseen, [pair.paired for pair in pairs])
    return found, _informativeness(seen)


def _ratio(variation: float, informativeness: float) -> float:
    return variation * (informativeness + 1) / informativeness


def _log_probabilities(logits: Tensor) -> Floats:
    """As (batches, classes, rows), which puts each distribution in contiguous memory."""
    if logits.ndim not in (2, 3) or min(logits.shape[-2:]) < 2 or not len(logits):
        raise InputError(
            "logits must have the shape (rows, classes) or (batches, rows, classes), with at "
            f"least two rows and two classes, not {tuple(logits.shape)}"
        )
    logits = logits.detach().cpu().reshape(-1, *logits.shape[-2:]).mT.contiguous()
    return logits.log_softmax(1, dtype=torch.float64).numpy()


def _weights(logs: Floats, live: Mask) -> tuple[Floats, Floats]:
    """Each class's live entries, scaled so that the largest is 1, as logs and as they are."""
    top = np.where(live, logs, -np.inf).max(-1, keepdims=True)
    shifted = np.subtract(logs, top, out=np.zeros_like(logs), where=live)
    return shifted, np.exp(shifted) * live


def _variation(training: Floats, validation: Floats, paired: ArrayLike) -> float:
    if training.shape != validation.shape:
        raise InputError("the training and validation logits must have the same shape")
    live = (training != -np.inf) & (validation != -np.inf)
    live &= np.atleast_2d(np.asarray(paired, dtype=bool))[:, None, :]
    log_p, p = _weights(validation, live)
    log_q, q = _weights(training, live)
    # A class that has a live row sums to 1 or more; one that has none gets a divergence of 0.
    p_sum, q_sum = np.maximum(p.sum(-1), 1), np.maximum(q.sum(-1), 1)
    divergence = (p * (log_p - log_q)).sum(-1) / p_sum + np.log(q_sum / p_sum)
    return float(divergence.max(initial=0))


def _informativeness(training: Floats) -> float:
    # Two classes are compared on the rows where both are live. Products with the mask give those
    # sums for all pairs at once, with no (rows, classes, classes) array.
    training = training[:, (training != -np.inf).any((0, 2))]
    live = training != -np.inf
    logs, weights = _weights(training, live)
    mask = live.astype(np.float64)
    mass = weights @ mask.mT
    cross = (weights * logs) @ mask.mT - weights @ logs.mT
    defined = (mask @ mask.mT >= 2) & (mass != 0) & (mass.mT != 0)
    defined &= ~np.eye(training.shape[1], dtype=bool)
    mass[~defined] = 1
    divergence = cross / mass - np.log(mass) + np.log(mass.mT)
    smallest = np.where(defined, divergence, np.inf).min(0)[defined.any(0)]
    return FLOOR + (float(smallest.clip(min=0).mean()) if len(smallest) else 0.0)
