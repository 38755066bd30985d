"""Meta-learning for domain generalization (Li, Yang, Song and Hospedales)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from algolearn.limits import check_count, check_range
from algolearn.methods.method import Method
from algolearn.methods.training.data import Batch
from algolearn.methods.training.failures import naming_second_order
from algolearn.methods.training.loop import Objective, Terms, Training
from algolearn.methods.training.modes import twice_differentiable

_naming_second_order = partial(naming_second_order, "second-order mldg", "the first-order form")


@dataclass
class MLDG(Method):
    """Descend on F(w) + meta_weight * G(w - inner_lr * F'(w)).

    F is the loss on the meta-train domains and G that on the `meta_test_domains` others; the
    split is drawn anew each step. `inner_lr` is the thesis's alpha and `meta_weight` its gamma.
    The first-order form takes F'(w) for a constant; `second_order` differentiates through it.

    These are the thesis's 2.43 to 2.46, whose inner step is plain descent. Its Listing 8.2 uses an
    optimizer there, and swaps the names beta and gamma.
    """

    inner_lr: float = 0.01
    meta_weight: float = 1.0
    meta_test_domains: int = 1
    second_order: bool = False

    default_steps = 2000

    def __post_init__(self) -> None:
        check_range("inner_lr", self.inner_lr)
        check_range("meta_weight", self.meta_weight)
        check_count(self.meta_test_domains, "meta_test_domains")

    @property
    def min_domains(self) -> int:
        return self.meta_test_domains + 1

    def step(self, training: Training, objective: Objective | None = None) -> Terms:
        order = training.rng.permutation(len(training.domains)).tolist()
        meta_train = _draw(training, order[self.meta_test_domains :])
        meta_test = _draw(training, order[: self.meta_test_domains])
        objective = objective or training.objective

        with twice_differentiable(training.network) if self.second_order else nullcontext():
            terms = objective(meta_train)
        with _naming_second_order() if self.second_order else nullcontext():
            gradients = training.gradients(terms["loss"], create_graph=self.second_order)
        with _stepped(training, gradients, self.inner_lr):
            meta_loss = objective(meta_test)["loss"]
            meta_gradients = training.gradients(meta_loss)
        if self.second_order:
            gradients = self._with_curvature(training, terms["loss"], gradients, meta_gradients)
        pairs = zip(gradients, meta_gradients, strict=True)
        training.apply([own.add(meta, alpha=self.meta_weight) for own, meta in pairs])
        return terms | {"meta_loss": meta_loss}

    def _with_curvature(
        self,
        training: Training,
        loss: Tensor,
        gradients: Sequence[Tensor],
        meta_gradients: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        """F' - meta_weight * inner_lr * F'' G', which is what the chain rule makes of F'."""
        outputs, slopes = [loss], [torch.ones_like(loss)]
        for gradient, meta_gradient in zip(gradients, meta_gradients, strict=True):
            if gradient.requires_grad:
                outputs.append(gradient)
                slopes.append(-self.meta_weight * self.inner_lr * meta_gradient)
        with _naming_second_order():
            training.backward(outputs, slopes)
        return training.last_gradients()


@contextmanager
def _stepped(training: Training, gradients: Sequence[Tensor], lr: float) -> Iterator[None]:
    """Move the network itself down the gradients, and back again.

    That needs no second model, holds for layers that share weights, and lets the buffers see both
    batches. Through `data` autograd notices no change, so an earlier graph is still good after.
    """
    remembered = training.remember()
    for (weight, _), gradient in zip(remembered, gradients, strict=True):
        weight.add_(gradient.detach(), alpha=-lr)
    try:
        yield
    finally:
        for weight, before in remembered:
            weight.copy_(before)


def _draw(training: Training, domains: list[int]) -> Batch:
    # With equal shares, the batch's mean is the mean of the domains' means, whatever their sizes.
    return training.draw_from(domains, -(-training.settings.batch_size // len(domains)))
