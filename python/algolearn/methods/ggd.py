"""Generalization gradient descent: the generalization ratio picks the batch to descend on."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.data import Rows, Shuffle
from algolearn.methods.loop import Terms, Training
from algolearn.methods.method import Method
from algolearn.methods.monitors import measure
from algolearn.methods.options import check_choice, check_range
from algolearn.methods.pairing import Key, Pair, Partners, label_and_context, number_keys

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

    The ratio compares those batches with rows of the domain `held_out`, on which nothing is
    trained. It names a training domain or else a validation domain; by default it is the smallest
    of the training domains whose absence costs the fewest classes.

    `policy` is "reward" (epsilon-greedy on `reward(ratio change, loss change)`) or a control that
    sees the same batches: "random" picks any of them, and "plain" takes each in turn.
    After training, `transitions` has the kind of every step.
    """

    actions: int = 2
    epsilon: float = 0.1
    policy: str = "reward"
    held_out: str | None = None
    reward: Callable[[float, float], float] = signed_sigmoid
    pair_on: Key = label_and_context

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

    def run(self, training: Training) -> None:
        name, rows, self._partners = self._hold_out(training)
        self._partners.check(rows)
        self._shuffle = Shuffle(rows, training.rng)
        # Choices have a stream of their own, so that every policy meets the same batches.
        (self._chance,) = training.rng.spawn(1)
        self._window = deque((self._draw(training) for _ in range(self.actions - 1)), self.actions)
        self._ratio = 0.0
        self._loss: float | None = None
        self.transitions = []
        super().run(training)
        counts = {kind: self.transitions.count(kind) for kind in TRANSITIONS}
        training.history.details |= {"held_out": name, "policy": self.policy, "transitions": counts}

    def step(self, training: Training) -> Terms:
        self._window.append(self._draw(training))
        state, logits = measure(training.network, self._window)
        losses = [
            float(training.loss(output, pair.training.target))
            for output, pair in zip(logits, self._window, strict=True)
        ]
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
            **state._asdict(),
            "ratio": state.ratio,
            "reward": rewards[action],
            **{f"transitions/{name}": name == kind for name in TRANSITIONS},
        }

    def _draw(self, training: Training) -> Pair:
        batch = training.domains.batch(self._shuffle.take(training.settings.batch_size))
        return self._partners.pair(batch, training.rng)

    def _hold_out(self, training: Training) -> tuple[str, Rows, Partners]:
        """The validation domain's name, the rows left to train on, and their partners."""
        domains, validation = training.domains, training.validation
        name = None if self.held_out is None else str(self.held_out)
        if name is not None and name not in domains.names:
            others = validation.names if validation is not None else []
            check_choice("held_out", name, dict.fromkeys(domains.names + others))
            assert validation is not None
            keys, validation_keys = number_keys(self.pair_on, domains, validation)
            rows = validation.rows(validation.names.index(name))
            return name, domains.rows(), Partners(keys, validation, rows, validation_keys)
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
