"""Tells when more training cannot make a network of signs any better.

Signs give a network finitely many inputs. The rows of a state that have the same signs form a
pattern, to all of which the network must give one successor. So the training rows show how well any
network can do: it errs only in conflicts, where a row goes against the majority of its pattern.

Each state is judged by itself, so that neither a frequent nor a noisy state hides a rare branch.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from algolearn.models.encoders import SIGN_ENCODERS
from algolearn.models.examples import EncodedRows, NetworkExamples
from algolearn.rows import Indices

Floats = NDArray[np.float64]

_CHUNK = 2048
# The least probability of the right successor at which a row is learned with a margin. Shrinkage
# keeps the rarest patterns short of that, so a few rows may be.
_SURE, _FEW_UNSURE = 0.9, 16
# So few held-out mistakes cannot tell one network from another.
_FEW_MISTAKES = 2
# With conflicts no network is exact, and these shares of another state or branch may be wrong.
_STATE_SLACK, _BRANCH_SLACK = 0.001, 0.01
# A state with conflicts is noisy if they account for this share of its mistakes.
_UNAVOIDABLE = 0.5
# A majority is more than chance if it leads by so many standard deviations.
_CLEAR = 3
# A loss has stopped falling if a cycle as long as all before it took off less than this share.
_GAIN = 0.02


def can_tell(examples: NetworkExamples) -> bool:
    """Whether a network that has learned these rows quickly is as good as one that took its time.

    On real numbers it is not: it goes on sharpening its boundaries for as long as it trains.
    """
    return type(examples.encoder) in SIGN_ENCODERS and bool(examples.held.domains)


class Answers(NamedTuple):
    """What a network makes of each of some `DistinctCases`."""

    right: NDArray[np.bool_]
    loss: Floats


class DistinctCases:
    """Rows, each pair of a pattern and a class once, with the number of rows that it stands for."""

    def __init__(self, rows: EncodedRows) -> None:
        keys = rows.patterns * (rows.classes.max() + 1) + rows.classes
        _, first, self.counts = np.unique(keys, return_index=True, return_counts=True)
        self.inputs, self.patterns = rows.inputs[first], rows.patterns[first]
        self.states, self.classes = rows.states[first], rows.classes[first]

    def answers(self, network: nn.Module) -> Answers:
        device = next(network.parameters()).device
        right, loss = [], []
        for start in range(0, len(self.states), _CHUNK):
            inputs, states, classes = (
                torch.from_numpy(column[start : start + _CHUNK]).to(device)
                for column in (self.inputs, self.states, self.classes)
            )
            logits = network(inputs, states)
            right.append(logits.argmax(1) == classes)
            loss.append(nn.functional.cross_entropy(logits, classes, reduction="none"))
        return Answers(torch.cat(right).cpu().numpy(), torch.cat(loss).cpu().double().numpy())

    def total(self, groups: Indices, values: NDArray[Any] | int = 1) -> Floats:
        """For each case, the sum of the values over its group's rows, or else their number."""
        return np.bincount(groups, values * self.counts)[groups].astype(np.float64)


class Convergence:
    """The test that `train` asks after each cycle. It serves one training."""

    def __init__(self, examples: NetworkExamples) -> None:
        kept, held = DistinctCases(examples.kept), DistinctCases(examples.held)
        self._kept, self._held = kept, held
        self._lowest = np.full(len(held.counts), np.inf)
        majority = np.zeros(len(kept.counts), np.int64)
        np.maximum.at(majority, kept.patterns, kept.counts)
        sizes = kept.total(kept.patterns)
        minority = sizes - majority[kept.patterns]
        # For each case: the conflicts at its state, and whether it is its pattern's clear majority.
        self._conflicts = kept.total(kept.states, minority / sizes)
        self._clear = 2 * kept.counts - sizes > _CLEAR * np.sqrt(sizes)

    def __call__(self, network: nn.Module) -> bool:
        return self._validation_has_settled(network) and self._training_is_learned(network)

    def _validation_has_settled(self, network: nn.Module) -> bool:
        """Whether the loss has stopped falling at each state that gets held-out rows wrong."""
        held = self._held
        right, loss = held.answers(network)
        now = held.total(held.states, loss)
        falling = now < (1 - _GAIN) * self._lowest
        self._lowest = np.minimum(self._lowest, now)
        slack = np.ceil(_STATE_SLACK * held.total(held.states)) if self._conflicts.any() else 0
        mistakes = held.total(held.states, ~right)
        return not (falling & (mistakes > np.maximum(slack, _FEW_MISTAKES))).any()

    def _training_is_learned(self, network: nn.Module) -> bool:
        kept, noisy = self._kept, self._conflicts > 0
        right, loss = kept.answers(network)
        if not noisy.any():
            return bool(right.all() and kept.counts[loss > -np.log(_SURE)].sum() <= _FEW_UNSURE)
        branches = kept.states * (kept.classes.max() + 1) + kept.classes
        mistakes = kept.total(kept.states, ~right)
        learned = mistakes <= np.ceil(_STATE_SLACK * kept.total(kept.states))
        learned &= kept.total(branches, ~right) <= _BRANCH_SLACK * kept.total(branches)
        at_floor = _UNAVOIDABLE * mistakes <= self._conflicts
        return bool(np.where(noisy, at_floor & (right | ~self._clear), learned).all())
