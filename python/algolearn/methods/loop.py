"""The one training loop, and what it offers to a method's step."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import OneCycleLR

from algolearn.errors import InputError, LimitError, TrainingError
from algolearn.limits import MAX_BATCH_ROWS, check_count
from algolearn.methods.data import Batch, Domains, Shuffle
from algolearn.methods.history import History, Phase
from algolearn.methods.options import check_choice, check_positive

# The named scalars that one step reports.
Terms: TypeAlias = Mapping[str, Tensor | float]
# Named losses of a batch. The one called "loss" is minimized; the others are its parts.
Objective: TypeAlias = Callable[[Batch], dict[str, Tensor]]
Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]
Progress: TypeAlias = Callable[[int, int], None]

# All threads share torch's random state, so trainings take turns: else no seed would hold.
_RANDOM_STATE = threading.RLock()


@dataclass(frozen=True)
class Settings:
    """The options of `train` that every method shares."""

    steps: int
    batch_size: int
    lr: float
    schedule: str
    patience: int | None
    record_every: int
    seed: int

    def __post_init__(self) -> None:
        if check_count(self.batch_size, "batch_size") > MAX_BATCH_ROWS:
            raise LimitError(f"batch_size is {self.batch_size:,}; the limit is {MAX_BATCH_ROWS:,}")
        check_positive("lr", self.lr)
        check_choice("schedule", self.schedule, ("one_cycle", "constant"))
        if self.patience is not None:
            check_count(self.patience, "patience")
        check_count(self.record_every, "record_every")


@contextmanager
def seeded(seed: int, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seed torch for a block, and hand the caller's random state back afterwards."""
    check_count(seed, "seed", least=0)
    kind = torch.device(device).type
    if kind == "cpu":
        with _RANDOM_STATE, torch.random.fork_rng(devices=[]):
            # torch.manual_seed would reach the GPUs too, whose state is not saved here.
            torch.default_generator.manual_seed(int(seed))
            yield
    else:
        with (
            _RANDOM_STATE,
            torch.random.fork_rng(range(getattr(torch, kind).device_count()), device_type=kind),
        ):
            torch.manual_seed(seed)
            yield


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Look at a network without a trace: no gradient, no dropout, no change to its buffers."""
    active = [module for module in network.modules() if module.training]
    for module in active:
        module.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for module in active:
            module.training = True


@dataclass(eq=False)
class Training:
    """One training in progress: the network, its data and its optimizer."""

    network: nn.Module
    domains: Domains
    validation: Domains | None
    settings: Settings
    loss: Loss
    make_optimizer: Callable[[list[Tensor], float], Optimizer]
    history: History
    progress: Progress | None = None

    def __post_init__(self) -> None:
        trained = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        self.parameter_names = list(trained)
        self.parameters: list[Tensor] = list(trained.values())
        if not self.parameters:
            raise InputError("the network has no parameters to train")
        self.rng = np.random.default_rng(self.settings.seed)
        self.optimizer: Optimizer

    @cached_property
    def spare_weights(self) -> list[Tensor]:
        """Lasting room for one copy of `parameters`, for a method that steps and comes back."""
        return [torch.empty_like(parameter) for parameter in self.parameters]

    @cached_property
    def _pooled(self) -> Shuffle:
        return Shuffle(self.domains.rows(), self.rng)

    @cached_property
    def _by_domain(self) -> list[Shuffle]:
        return [Shuffle(self.domains.rows(d), self.rng) for d in range(len(self.domains))]

    def draw(self, size: int | None = None) -> Batch:
        """A batch from all rows pooled, so that a domain counts by its size."""
        return self.domains.batch(self._pooled.take(size or self.settings.batch_size))

    def draw_from(self, domains: Sequence[int], size: int) -> Batch:
        """A batch of `size` rows from each of the domains with these indices, in that order."""
        return self.domains.batch(np.concatenate([self._by_domain[d].take(size) for d in domains]))

    def objective(self, batch: Batch) -> dict[str, Tensor]:
        """The plain loss of the network on a batch."""
        return {"loss": self.loss(self.network(*batch.inputs), batch.target)}

    def gradients(self, loss: Tensor, create_graph: bool = False) -> tuple[Tensor, ...]:
        """The gradient of `loss` for each of `parameters`: zeros for one that had no part in it."""
        return torch.autograd.grad(
            loss, self.parameters, create_graph=create_graph, materialize_grads=True
        )

    def descend(self, loss: Tensor) -> None:
        """Take one step of the optimizer down the gradient of `loss`."""
        for parameter in self.parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        self.optimizer.step()

    def apply(self, gradients: Sequence[Tensor]) -> None:
        """Take one step of the optimizer with these gradients, one for each of `parameters`."""
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            # A fused optimizer reads memory in order, and autograd may hand back any layout.
            if gradient.stride() != parameter.stride():
                gradient = torch.empty_like(parameter).copy_(gradient)
            parameter.grad = gradient
        self.optimizer.step()

    def loop(self, step: Callable[["Training"], Terms], steps: int, phase: str = "train") -> None:
        """Call `step` up to `steps` times, with a new optimizer, and keep the best weights."""
        settings = self.settings
        self.optimizer = self.make_optimizer(self.parameters, settings.lr)
        schedule = None
        if settings.schedule == "one_cycle":
            schedule = OneCycleLR(self.optimizer, settings.lr, steps, cycle_momentum=False)
        start = kept = done = self.history.steps
        best_loss, best_weights = math.inf, None
        # Terms stay tensors until they are recorded: reading one would make a GPU wait.
        pending: defaultdict[str, list[Tensor | float]] = defaultdict(list)
        self.network.train()
        for done in range(start + 1, start + steps + 1):
            for name, value in step(self).items():
                pending[name].append(value.detach() if isinstance(value, Tensor) else value)
            if schedule is not None:
                schedule.step()
            if (done - start) % settings.record_every and done < start + steps:
                continue
            scores = {name: _mean(values) for name, values in pending.items()} | self._validate()
            pending.clear()
            self._check_finite(scores, done)
            self.history.record(done, scores)
            if self.progress is not None:
                self.progress(done, settings.steps)
            if self.validation is None:
                kept = done
            elif scores["validation/loss"] <= best_loss:
                best_loss, kept = scores["validation/loss"], done
                best_weights = {k: v.clone() for k, v in self.network.state_dict().items()}
            elif settings.patience is not None and done - kept >= settings.patience:
                break
        if best_weights is not None:
            self.network.load_state_dict(best_weights)
        self.network.zero_grad()
        self.history.phases.append(Phase(phase, start, done, kept))

    def _validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        loss, total = 0.0, 0
        right: defaultdict[str, int] = defaultdict(int)
        sizes = {}
        with evaluating(self.network):
            for domain, name in enumerate(self.validation.names):
                rows = self.validation.rows(domain)
                sizes[name] = len(rows)
                total += len(rows)
                for inputs, target, _ in self.validation.chunks(rows):
                    output = self.network(*inputs)
                    loss += float(self.loss(output, target)) * len(target)
                    if output.ndim == 2 and target.ndim == 1 and not target.is_floating_point():
                        right[name] += int((output.argmax(1) == target).sum())
        scores = {"validation/loss": loss / total}
        if right:
            scores["validation/accuracy"] = sum(right.values()) / total
        return scores | {f"validation/accuracy/{name}": right[name] / sizes[name] for name in right}

    def _check_finite(self, scores: Mapping[str, float], done: int) -> None:
        broken = [
            f"{name} is {value}" for name, value in scores.items() if not math.isfinite(value)
        ]
        # The losses predate the last update, which may have been the fatal one.
        if not broken and not all(p.isfinite().all() for p in self.parameters):
            broken = ["a weight is nan or inf"]
        if broken:
            raise TrainingError(
                f"{self.history.method} cannot go on: by step {done}, {broken[0]}. Look for NaN or "
                "infinite inputs and for targets that the network rules out, or lower lr"
            )


def _mean(values: list[Tensor | float]) -> float:
    return sum(map(float, values)) / len(values)
