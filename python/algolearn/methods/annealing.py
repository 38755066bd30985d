"""What IRM and V-REx share: a penalty on the domains, which gets its full weight late."""

from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.loop import Terms, Training
from algolearn.methods.options import check_range
from algolearn.methods.risks import DomainWise


@dataclass
class Annealed(DomainWise):
    """Descend on the mean risk plus `penalty_weight` times a penalty.

    A constant network has no penalty, so the task is learned first: for `anneal_steps` steps, by
    default half of all, the weight is at most 1. Where it exceeds 1 the whole objective, weight
    decay included, is divided by it, so that the gradients keep their size.
    """

    penalty_weight: float = 100.0
    anneal_steps: int | None = None

    # The penalty raises the loss on purpose, so the lowest loss would pick weights without it.
    default_keep = "last"

    def __post_init__(self) -> None:
        check_range("penalty_weight", self.penalty_weight)
        if self.anneal_steps is not None:
            check_count(self.anneal_steps, "anneal_steps", least=0)

    @abstractmethod
    def risks_and_penalty(self, training: Training) -> tuple[Tensor, Tensor]:
        """The risk of each domain on a new batch, and the penalty."""

    def run(self, training: Training) -> None:
        steps = training.settings.steps
        self._steps_left = steps // 2 if self.anneal_steps is None else self.anneal_steps
        if self._steps_left >= steps:
            raise InputError(
                f"{self.name} has anneal_steps={self.anneal_steps} but only {steps} steps, "
                "so its penalty would never get its weight"
            )
        training.history.details["anneal_steps"] = int(self._steps_left)
        training.loop(self.step, steps, warm_up=self._steps_left)

    def step(self, training: Training) -> Terms:
        weight = min(self.penalty_weight, 1) if self._steps_left > 0 else self.penalty_weight
        self._steps_left -= 1
        risks, penalty = self.risks_and_penalty(training)
        risk = risks.nanmean()
        loss = risk + weight * penalty
        scale = 1 / max(weight, 1)
        training.descend(loss, scale)
        return {"loss": scale * loss.detach(), "task_loss": risk, "penalty": penalty}
