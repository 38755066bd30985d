"""The one training loop, and what it offers to a method's step."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.optim import Optimizer

from algolearn.errors import InputError, LimitError, TrainingError
from algolearn.limits import MAX_BATCH_ROWS, check_choice, check_count, check_positive, check_range
from algolearn.methods.training.data import Accompanied, Batch, Domains, Shuffle
from algolearn.methods.training.history import History, Phase
from algolearn.methods.training.losses import Loss
from algolearn.methods.training.modes import evaluating
from algolearn.methods.training.optimizers import (
    SCHEDULES,
    Cycle,
    OptimizerMaker,
    doubling_cycles,
    scheduled,
)
from algolearn.methods.training.scores import validate
from algolearn.methods.training.structures import NotByRowError, cut_rows, join_rows
from algolearn.methods.training.watching import Watcher

# The named scalars that one step reports.
Terms: TypeAlias = Mapping[str, Tensor | float]
# Named losses of a batch. The one called "loss" is minimized; the others are its parts.
Objective: TypeAlias = Callable[[Batch], dict[str, Tensor]]

# The most rows of other domains that accompany each row of a batch.
_COMPANY = 3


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
    tolerance: float = 0.0
    weight_decay: float = 0.0
    keep: str = "best"

    def __post_init__(self) -> None:
        if check_count(self.batch_size, "batch_size") > MAX_BATCH_ROWS:
            raise LimitError(f"batch_size is {self.batch_size:,}; the limit is {MAX_BATCH_ROWS:,}")
        check_positive("lr", self.lr)
        check_choice("schedule", self.schedule, SCHEDULES)
        if self.patience is not None:
            check_count(self.patience, "patience")
        check_range("tolerance", self.tolerance)
        check_range("weight_decay", self.weight_decay)
        check_choice("keep", self.keep, ("best", "last"))
        check_count(self.record_every, "record_every")


@contextmanager
def _undone_on_error(network: nn.Module) -> Iterator[None]:
    before = deepcopy(network.state_dict())
    try:
        yield
    except Exception:
        network.load_state_dict(before)
        network.zero_grad()
        raise


@dataclass(eq=False)
class Training:
    """One training in progress: the network, its data and its optimizer."""

    network: nn.Module
    domains: Domains
    validation: Domains | None
    settings: Settings
    loss: Loss
    make_optimizer: OptimizerMaker
    history: History
    watcher: Watcher
    converged: Callable[[nn.Module], bool] | None = None
    proximal: Callable[[Optimizer], None] | None = None

    def __post_init__(self) -> None:
        network = self.network
        if any(map(is_lazy, [*network.parameters(), *network.buffers()])):
            # A lazy layer has no weights until it has seen an input.
            with evaluating(network):
                network(*self.first_batch().inputs)
        self.parameters: list[Tensor] = [
            weight
            for weight in network.parameters()
            if weight.requires_grad and not is_lazy(weight)
        ]
        if not self.parameters:
            raise InputError("the network has no parameters to train")
        if any(weight.is_inference() for weight in self.parameters):
            raise InputError("the network was built in inference mode, so it cannot be trained")
        self.rng = np.random.default_rng(self.settings.seed)
        self.optimizer: Optimizer

    @cached_property
    def spare_weights(self) -> list[Tensor]:
        """Lasting room for one copy of `parameters`, for a method that steps and comes back."""
        return [torch.empty_like(parameter) for parameter in self.parameters]

    def remember(self) -> list[tuple[Tensor, Tensor]]:
        """Each weight's `data`, with a copy of it in `spare_weights`."""
        pairs = zip(self.parameters, self.spare_weights, strict=True)
        return [(weight.data, spare.copy_(weight.data)) for weight, spare in pairs]

    @cached_property
    def _pooled(self) -> Shuffle:
        return Shuffle(self.domains.rows(), self.rng)

    @cached_property
    def _by_domain(self) -> list[Shuffle]:
        return [Shuffle(self.domains.rows(d), self.rng) for d in range(len(self.domains))]

    @cached_property
    def _spare(self) -> list[Shuffle]:
        return [Shuffle(self.domains.rows(d), self.rng) for d in range(len(self.domains))]

    def first_batch(self) -> Batch:
        """Some rows to try the network on, which leaves the order of later batches as it is."""
        return self.domains.batch(np.resize(self.domains.rows(), self.settings.batch_size))

    def draw(self, size: int | None = None) -> Batch:
        """A batch from all rows pooled, so that a domain counts by its size."""
        return self.domains.batch(self._pooled.take(size or self.settings.batch_size))

    def draw_from(self, domains: Sequence[int], size: int) -> Batch:
        """A batch of `size` rows from each of the domains with these indices, in that order."""
        own = np.concatenate([self._by_domain[d].take(size) for d in domains])
        others = [d for d in range(len(self.domains)) if d not in domains]
        if not others or not self._needs_company:
            return self.domains.batch(own)
        each = min(size, -(-_COMPANY * len(own) // len(others)))
        rows = np.concatenate([own, *(self._spare[d].take(each) for d in others)])
        # Read together, the two get the same padding.
        whole = self.domains.batch(rows)[:2]
        first, rest = slice(len(own)), slice(len(own), None)
        accompanied = Accompanied._make([*cut_rows(whole, len(rows), first), own])
        accompanied.company = Batch._make([*cut_rows(whole, len(rows), rest), rows[rest]])
        return accompanied

    def draw_each(self, sizes: Sequence[int]) -> Batch:
        """A batch with that many rows of each domain, one domain after another."""
        parts = [rows.take(size) for rows, size in zip(self._by_domain, sizes, strict=True)]
        return self.domains.batch(np.concatenate(parts))

    @cached_property
    def _needs_company(self) -> bool:
        """Whether a BatchNorm layer is learning, in a network whose output can be cut by row.

        On one domain's rows alone it would take away that domain's shift, which it does not do in
        evaluation mode. The network would then be trained on other values than it is used on.
        """
        learning = any(
            layer.training and getattr(layer, "running_mean", None) is not None
            for layer in self.network.modules()
        )
        return learning and self.is_by_row

    @cached_property
    def is_by_row(self) -> bool:
        """Whether the inputs, the output and the target are tensors with the rows first."""
        batch = self.first_batch()
        with evaluating(self.network):
            output = self.network(*batch.inputs)
        try:
            cut_rows((batch.inputs, output, batch.target), len(batch.rows), slice(1))
        except NotByRowError:
            return False
        return self.domains.keep_order

    def output(self, batch: Batch) -> Any:
        """What the network returns for the rows of a batch."""
        if not isinstance(batch, Accompanied):
            return self.network(*batch.inputs)
        sizes = len(batch.rows), len(batch.company.rows)
        output = self.network(*join_rows([batch.inputs, batch.company.inputs], sizes))
        return cut_rows(output, sum(sizes), slice(sizes[0]))

    def objective(self, batch: Batch) -> dict[str, Tensor]:
        """The plain loss of the network on a batch."""
        return {"loss": self.loss(self.output(batch), batch.target)}

    def backward(self, outputs: Sequence[Tensor], slopes: Sequence[Tensor] | None = None) -> None:
        """Set the `grad` of `parameters`: of a loss, or of `outputs` weighted by `slopes`."""
        for parameter in self.parameters:
            parameter.grad = None
        # Unlike autograd.grad, this also serves reentrant checkpoints and hooks on the weights.
        torch.autograd.backward(outputs, slopes)
        for parameter in self.parameters:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()

    def gradients(self, loss: Tensor, create_graph: bool = False) -> tuple[Tensor, ...]:
        """The gradient of `loss` for each of `parameters`: zeros for one that had no part in it."""
        if create_graph:
            found = torch.autograd.grad(
                loss, self.parameters, create_graph=True, materialize_grads=True
            )
            return tuple(gradient.to_dense() for gradient in found)
        self.backward([loss])
        return self.last_gradients()

    def last_gradients(self) -> tuple[Tensor, ...]:
        """What `backward` found for each of `parameters`."""
        return tuple(torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters)

    def descend(self, loss: Tensor, scale: float = 1.0) -> None:
        """Take one step of the optimizer on `scale` times the sum of `loss` and weight decay."""
        self.backward([loss if scale == 1 else scale * loss])
        self._update(scale * self.settings.weight_decay)

    def apply(self, gradients: Sequence[Tensor]) -> None:
        """Take one step of the optimizer with these gradients, one for each of `parameters`."""
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            # A fused optimizer reads memory in order, and autograd may hand back any layout.
            if gradient.stride() != parameter.stride():
                gradient = torch.empty_like(parameter).copy_(gradient)
            parameter.grad = gradient
        self._update(self.settings.weight_decay)

    def _update(self, weight_decay: float) -> None:
        # An optimizer that has a decay of its own has been given this one.
        groups = self.optimizer.param_groups
        if weight_decay and not any(group.get("weight_decay") for group in groups):
            for weight in self.parameters:
                if weight.grad is not None:
                    weight.grad = weight.grad.add(weight.detach(), alpha=weight_decay)
        self.optimizer.step()
        if self.proximal is not None:
            self.proximal(self.optimizer)

    def loop(
        self,
        step: Callable[["Training"], Terms],
        steps: int,
        phase: str = "train",
        warm_up: int = 0,
        cycles: Sequence[Cycle] | None = None,
    ) -> None:
        """Call `step` up to `steps` times, with a new optimizer, and end as `settings.keep` says.

        The first `warm_up` steps only prepare the rest: no rule stops them or keeps their weights.
        With a test of convergence the steps are taken in `cycles`, by default four that double.
        """
        if self.watcher.stopped:
            return
        settings = self.settings
        converged = None if warm_up else self.converged
        cycles = [Cycle(steps)] if converged is None else cycles or doubling_cycles(steps)
        start = kept = done = self.history.steps
        best_loss, best_accuracy, best_weights = math.inf, 0.0, None
        # Terms stay tensors until they are recorded: reading one would make a GPU wait.
        pending: defaultdict[str, list[Tensor | float]] = defaultdict(list)
        reported: set[str] = set()
        for done, ends_cycle in enumerate(self._scheduled(cycles), start + 1):
            for name, value in (self._first_step(step) if done == 1 else step(self)).items():
                pending[name].append(value.detach() if isinstance(value, Tensor) else value)
            if (done - start) % settings.record_every and not ends_cycle:
                continue
            scores = self._means(pending) | self._validate()
            reported.update(pending)
            pending.clear()
            self._check_finite(scores, done)
            self.history.record(done, scores)
            self.watcher.report(done, scores)
            accuracy = scores.get("validation/accuracy", math.nan)
            if self.validation is None or settings.keep == "last" or done - start <= warm_up:
                kept = done
            elif scores["validation/loss"] <= best_loss:
                best_loss, best_accuracy, kept = scores["validation/loss"], accuracy, done
                best_weights = deepcopy(self.network.state_dict())
            elif settings.patience is not None and done - kept >= settings.patience:
                break
            if ends_cycle and converged is not None and self._holds(converged):
                # An earlier dip of the loss is no reason to give up weights that pass the test.
                if accuracy >= best_accuracy:
                    best_weights, kept = None, done
                break
            if self.watcher.stopped:
                break
        if "loss" in reported and "loss" not in self.history.curves:
            raise TrainingError("the loss was nan in every batch: does it ignore all the targets?")
        if best_weights is not None:
            if scores["validation/loss"] - best_loss <= settings.tolerance * abs(best_loss):
                kept = done
            else:
                self.network.load_state_dict(best_weights)
        self.network.zero_grad()
        self.history.phases.append(Phase(phase, start, done, kept))

    def _scheduled(self, cycles: Sequence[Cycle]) -> Iterator[bool]:
        for cycle in cycles:
            # Adam remembers the large gradients of the start, and would hardly move for rare rows.
            self.optimizer = self.make_optimizer(self.parameters, self.settings.lr)
            yield from scheduled(self.optimizer, self.settings.schedule, cycle)

    def _first_step(self, step: Callable[["Training"], Terms]) -> Terms:
        """What cannot be trained or validated fails here, and leaves the network as it came."""
        with _undone_on_error(self.network):
            self._validate()
            return step(self)

    def _holds(self, test: Callable[[nn.Module], bool]) -> bool:
        with evaluating(self.network):
            return test(self.network)

    def _validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        return validate(self.network, self.validation, self.loss)

    def _means(self, terms: Mapping[str, list[Tensor | float]]) -> dict[str, float]:
        means, sound = {}, self._weights_are_finite()
        for name, values in terms.items():
            numbers = list(map(float, values))
            # A batch whose targets are all ignored has a loss of NaN, and does no harm.
            if sound and name.endswith("loss"):
                numbers = [number for number in numbers if not math.isnan(number)]
            if numbers:
                means[name] = sum(numbers) / len(numbers)
        return means

    def _weights_are_finite(self) -> bool:
        return all(weight.isfinite().all() for weight in self.parameters)

    def _check_finite(self, scores: Mapping[str, float], done: int) -> None:
        broken = [
            f"{name} is {value}" for name, value in scores.items() if not math.isfinite(value)
        ]
        # The losses predate the last update, which may have been the fatal one.
        if not broken and not self._weights_are_finite():
            broken = ["a weight is nan or inf"]
        if broken:
            raise TrainingError(
                f"{self.history.method} cannot go on: by step {done}, {broken[0]}. Look for NaN or "
                "infinite inputs and for targets that the network rules out, or lower lr"
            )
