"""Meta-learning for domain generalization (Li, Yang, Song and Hospedales)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call

from algolearn.limits import check_count
from algolearn.methods.data import Batch
from algolearn.methods.loop import Objective, Terms, Training
from algolearn.methods.method import Method
from algolearn.methods.options import check_range


@dataclass
class MLDG(Method):
    """Descend on F(w) + meta_weight * G(w - inner_lr * F'(w)).

    F is the loss on the meta-train domains and G that on the `meta_test_domains` others; the
    split is drawn anew each step. `inner_lr` is the thesis's alpha and `meta_weight` its gamma.
    The first-order form takes F'(w) for a constant; `second_order` differentiates through it.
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

        terms = objective(meta_train)
        gradients = training.gradients(terms["loss"], create_graph=self.second_order)
        if self.second_order:
            meta_loss = self._loss_after_step(training, objective, meta_test, gradients)
            training.descend(terms["loss"] + self.meta_weight * meta_loss)
        else:
            # Stepping the network itself and back again needs no second model, and its buffers
            # see both batches.
            with torch.no_grad():
                torch._foreach_copy_(training.spare_weights, training.parameters)
                torch._foreach_add_(training.parameters, gradients, alpha=-self.inner_lr)
            meta_loss = objective(meta_test)["loss"]
            meta_gradients = training.gradients(meta_loss)
            with torch.no_grad():
                torch._foreach_copy_(training.parameters, training.spare_weights)
            training.apply(torch._foreach_add(gradients, meta_gradients, alpha=self.meta_weight))
        return terms | {"meta_loss": meta_loss}

    def _loss_after_step(
        self, training: Training, objective: Objective, batch: Batch, gradients: Sequence[Tensor]
    ) -> Tensor:
        adapted = {
            f"network.{name}": torch.add(weight, gradient, alpha=-self.inner_lr)
            for name, weight, gradient in zip(
                training.parameter_names, training.parameters, gradients, strict=True
            )
        }
        loss: Tensor = functional_call(_Caller(training.network), adapted, (objective, batch))
        return loss


class _Caller(nn.Module):
    """Lets `functional_call` swap a network's weights around any function that uses it."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, objective: Objective, batch: Batch) -> Tensor:
        return objective(batch)["loss"]


def _draw(training: Training, domains: list[int]) -> Batch:
    # With equal shares, the batch's mean is the mean of the domains' means, whatever their sizes.
    return training.draw_from(domains, -(-training.settings.batch_size // len(domains)))
