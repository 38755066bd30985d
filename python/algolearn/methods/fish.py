"""Fish: gradient matching for domain generalization (Shi et al.)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import SGD, Optimizer

from algolearn.limits import check_choice, check_positive, check_range
from algolearn.methods.method import Method
from algolearn.methods.training.loop import Terms, Training

_FEWEST_STEPS = 20


@dataclass
class Fish(Method):
    """Take one inner step on each domain, in random order; keep `meta_lr` of the way travelled.

    `meta_lr` is the thesis's beta, and the `lr` of `train` is its alpha. `inner` is "sgd", or
    "adam", whose moments last from one outer step to the next.
    The thesis's Algorithm 2 has "sgd".
    """

    meta_lr: float = 0.5
    inner: str = "adam"

    def __post_init__(self) -> None:
        check_positive("meta_lr", self.meta_lr)
        check_range("meta_lr", self.meta_lr, most=1)
        check_choice("inner", self.inner, ("adam", "sgd"))
        if self.inner == "sgd":
            self.default_lr = 0.3

    @property
    def min_domains(self) -> int:
        return 2

    def steps_for(self, domains: int) -> int:
        # A step has a batch for every domain, so this many take as long as ERM does.
        return max(self.default_steps // domains, _FEWEST_STEPS)

    def make_optimizer(self, parameters: list[Tensor], lr: float) -> Optimizer:
        if self.inner == "sgd":
            return SGD(parameters, lr, foreach=True)
        return super().make_optimizer(parameters, lr)

    def step(self, training: Training) -> Terms:
        # The inner steps move the network itself, so its buffers carry over as they are.
        remembered = training.remember()
        losses = []
        for domain in training.rng.permutation(len(training.domains)).tolist():
            batch = training.draw_from([domain], training.settings.batch_size)
            loss = training.objective(batch)["loss"]
            training.descend(loss)
            losses.append(loss.detach())
        for weight, before in remembered:
            weight.lerp_(before, 1 - self.meta_lr)
        return {"loss": torch.stack(losses).nanmean()}
