"""Generalization gradient descent: the generalization ratio picks the batch to descend on."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from algolearn.errors import InputError
from algolearn.limits import check_choice, check_count, check_range
from algolearn.methods.method import Method
from algolearn.methods.monitors import Generalization, batches_of, joint_logits, measure
from algolearn.methods.pairing import Key, Pair, Partners, label_and_context, number_keys
from algolearn.methods.training.data import Batch, Rows, Shuffle
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.losses import default_loss
from algolearn.methods.training.modes import evaluating
from algolearn.methods.training.predictions import read_output

TRANSITIONS = ("generalizing", "overfitting", "underfitting")


def signed_sigmoid(ratio_change: float, loss_change: float) -> float:
    """The default reward: best for the lowest loss if the ratio fell, the highest if it rose."""
    # The tanh form of the sigmoid cannot overflow.
    return float(np.sign(-ratio_change) * (1 - np.tanh(loss_change / 2)) / 2)


def epsilon_greedy(rewards: Sequence[float], epsilon: float, rng: np.random.Generator) -> int:
    """Any action with probability `epsilon`, else the one with the highest reward."""
    if rng.random() < epsilon:
        return int(rng.integers(len(rewards)))
    return int(np.argmax(rewards))


def transition(ratio_change: float, loss_change: float) -> str:
    """Definitions 5.1 and 5.2 of the paper. An unchanged ratio counts as generalizing."""
    if ratio_change <= 0:
        return "generalizing"
    return "overfitting" if loss_change < 0 else "underfitting"


@dataclass
class GGD(Method):
    """Choose among the losses of `actions` (k) consecutive batches, and descend on that one.

    The ratio compares those batches with rows on which nothing is trained: by default all the
    validation rows, or without any, the smallest of the training domains whose absence costs the
    fewest classes. `held_out` names a training domain, or else a validation domain, in their place.

    `policy` is "reward" (epsilon-greedy on `reward(ratio change, loss change)`) or a control that
    sees the same batches: "random" picks any of them, and "plain" takes each in turn.
    `epsilon` is the chance of a random choice. `pair_on(batch)` gives what a validation row must
    share with its training row: by default the target, and inputs that are one integer a row.
    With `classifier_only` just the last linear layers learn, as in the paper's Algorithm 1.
    After training, `transitions` has the kind of every step.

    The paper gives no code, no reward and no epsilon. This is how it is read:

    - A "domain" of Algorithm 1 is a batch, and every step descends. The reward is
      sign(-ratio change) * sigmoid(-loss change).
    - A validation batch has the labels of its training batch. Otherwise a perfect classifier would
      not score 0, against Proposition 3.7.
    - A linear head has the same posterior at every layer, so equation 9 needs only the logits.
    - The window is scored in evaluation mode, so that dropout does not pass for variation.
    - The paper's settings are `batch_size=5, lr=1e-3, schedule="constant"`.
    """

    actions: int = 2
    epsilon: float = 0.1
    policy: str = "reward"
    held_out: str | None = None
    reward: Callable[[float, float], float] = signed_sigmoid
    pair_on: Key = label_and_context
    classifier_only: bool = False

    default_steps = 2000
    min_batch_size = 2

    def __post_init__(self) -> None:
        check_count(self.actions, "actions", least=2)
        check_range("epsilon", self.epsilon, most=1)
        check_choice("policy", self.policy, ("reward", "random", "plain"))
        self.transitions: list[str] = []

    @property
    def min_domains(self) -> int:
        return 2 if self.held_out is None else 1

    def check_domains(self, names: list[str], has_validation: bool) -> None:
        if not has_validation:
            super().check_domains(names, has_validation)

    def run(self, training: Training) -> None:
        sources = [own for own in (training.domains, training.validation) if own is not None]
        for source in sources:
            source.check_order(self.name)
        first = training.first_batch()
        plain = all(isinstance(part, Tensor) for part in first.inputs)
        plain &= not any(source.collated for source in sources)
        self._joint = plain and training.loss is default_loss
        if not self._joint:
            # A task that is no classification is named as such, before its targets are faulted.
            _read(training, first)
        name, rows, self._partners = self._hold_out(training)
        self._partners.check(rows)
        self._shuffle = Shuffle(rows, training.rng)
        # Choices have a stream of their own, so that every policy meets the same batches.
        (self._chance,) = training.rng.spawn(1)
        self._window = deque((self._draw(training) for _ in range(self.actions - 1)), self.actions)
        self._ratio = 0.0
        self._loss: float | None = None
        self.transitions = []
        with _base_model_fixed(training) if self.classifier_only else nullcontext():
            super().run(training)
        counts = {kind: self.transitions.count(kind) for kind in TRANSITIONS}
        training.history.details |= {"held_out": name, "policy": self.policy, "transitions": counts}

    def step(self, training: Training) -> Terms:
        self._window.append(self._draw(training))
        logits, scored = self._score_window(training)
        losses, held_out = scored[: self.actions], scored[self.actions :]
        state = Generalization(*measure(logits, self._window), max(losses), max(held_out))
        if self._loss is None:
            self._loss = losses[self._chance.integers(self.actions)]
        ratio_change = state.ratio - self._ratio
        # The paper's action value adds the same past rewards to each of these.
        rewards = [self.reward(ratio_change, loss - self._loss) for loss in losses]
        epsilon = self.epsilon if self.policy == "reward" else 1
        action = 0 if self.policy == "plain" else epsilon_greedy(rewards, epsilon, self._chance)

        terms = training.objective(self._window[action].training)
        training.descend(terms["loss"])

        kind = transition(ratio_change, losses[action] - self._loss)
        self.transitions.append(kind)
        self._ratio, self._loss = state.ratio, losses[action]
        return {
            **terms,
            "variation": state.variation,
            "informativeness": state.informativeness,
            "ratio": state.ratio,
            "inequality/worst batch": state.training_loss + state.error,
            "inequality/bound": state.bound(),
            "inequality/error": state.error,
            "reward": rewards[action],
            **{f"transitions/{name}": name == kind for name in TRANSITIONS},
        }

    def _score_window(self, training: Training) -> tuple[Tensor, list[float]]:
        """The logits of the window's batches and their partners, and the loss of each."""
        batches = batches_of(self._window)
        if self._joint:
            logits = joint_logits(training.network, self._window)
            values = [
                training.loss(own, batch.target) for own, batch in zip(logits, batches, strict=True)
            ]
        else:
            # Only a caller's loss knows where the output holds the logits of a batch.
            read = [_read(training, batch) for batch in batches]
            logits = torch.stack([own for own, _ in read])
            values = [value for _, value in read]
        # A batch whose targets are all ignored has a loss of NaN, and nothing to teach.
        return logits, [0.0 if math.isnan(loss) else loss for loss in map(float, values)]

    def _draw(self, training: Training) -> Pair:
        batch = training.domains.batch(self._shuffle.take(training.settings.batch_size))
        return self._partners.pair(batch, training.rng)

    def _hold_out(self, training: Training) -> tuple[str, Rows, Partners]:
        """The validation domain's name, the rows left to train on, and their partners."""
        domains, validation = training.domains, training.validation
        name = None if self.held_out is None else str(self.held_out)
        if name is not None:
            others = validation.names if validation is not None else []
            check_choice("held_out", name, dict.fromkeys(domains.names + others))
        if validation is not None and name not in domains.names:
            keys, validation_keys = number_keys(self.pair_on, domains, validation)
            rows = validation.rows(None if name is None else validation.names.index(name))
            partners = Partners(keys, validation, rows, validation_keys)
            return "validation" if name is None else name, domains.rows(), partners
        if len(domains) < 2:
            raise InputError(f"ggd cannot hold out {name!r}: it is the only training domain")

        (keys,) = number_keys(self.pair_on, domains)
        totals = np.bincount(keys)

        def cost(domain: int) -> tuple[bool, int, int, int]:
            own, counts = np.unique(keys[domains.rows(domain)], return_counts=True)
            lost = counts == totals[own]
            return bool(lost.all()), int(lost.sum()), int(counts.sum()), -domain

        index = min(range(len(domains)), key=cost) if name is None else domains.names.index(name)
        rows = domains.rows(index)
        partners = Partners(keys, domains, rows, keys)
        return domains.names[index], np.delete(domains.rows(), rows), partners


def _read(training: Training, batch: Batch) -> tuple[Tensor, Tensor]:
    """The logits of a batch, as the loss reads them from the output, and that loss."""
    with evaluating(training.network):
        output = training.network(*batch.inputs)
        loss, predictions = read_output(training.loss, output, batch.target, len(batch.rows))
    if not predictions or len(predictions[0].logits) != len(batch.rows):
        raise InputError(
            "ggd's ratio needs the logits of one class a row, and finds none in what this loss "
            "reads. It finds those of cross_entropy, nll_loss and binary cross-entropy; a "
            "regression, several labels a row, or a label for each token or pixel has none. "
            "The other methods have no such limit"
        )
    return predictions[0].logits, loss


def _classifier_layers(network: nn.Module, batch: Batch) -> list[nn.Module]:
    """The last linear layer that runs, and those before it with nothing in between."""
    chain: list[nn.Module] = []
    last: list[Tensor] = []

    def extend(layer: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        # The copy shows an activation that worked in place.
        if not (last and inputs and inputs[0] is last[0] and last[0].equal(last[1])):
            chain.clear()
        chain.append(layer)
        last[:] = output, output.clone()

    with ExitStack() as hooks, evaluating(network):
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(extend))
        network(*batch.inputs)
    return chain


@contextmanager
def _base_model_fixed(training: Training) -> Iterator[None]:
    """Train the classifier alone. All else stays as it is, BatchNorm's statistics too."""
    network, everything = training.network, training.parameters
    layers = _classifier_layers(network, training.first_batch())
    own = {id(weight) for layer in layers for weight in layer.parameters()}
    fixed = [weight for weight in everything if id(weight) not in own]
    if len(fixed) == len(everything):
        raise InputError("classifier_only needs a network whose last nn.Linear layer can learn")
    resting = [layer for layer in network.modules() if layer.training and layer not in layers]
    training.parameters = [weight for weight in everything if id(weight) in own]
    for weight in fixed:
        weight.requires_grad_(False)
    for layer in resting:
        layer.training = False
    try:
        yield
    finally:
        training.parameters = everything
        for weight in fixed:
            weight.requires_grad_(True)
        for layer in resting:
            layer.training = True
