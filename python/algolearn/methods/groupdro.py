"""Group distributionally robust optimization (Sagawa, Koh, Hashimoto and Liang)."""

from dataclasses import dataclass

import torch

from algolearn.limits import check_range
from algolearn.methods.risks import DomainWise, domain_outputs, risks_of
from algolearn.methods.training.loop import Terms, Training


@dataclass
class GroupDRO(DomainWise):
    """Descend on a weighted mean of the risks, whose weights move to the worst domains.

    Each step multiplies a domain's weight by exp(`step_size` * risk); `step_size` is the paper's
    eta_q. By default it is 20 / steps, so that the weights can move as far in any training.
    """

    step_size: float | None = None

    def __post_init__(self) -> None:
        if self.step_size is not None:
            check_range("step_size", self.step_size)

    def run(self, training: Training) -> None:
        device = training.parameters[0].device
        self._log_weights = torch.zeros(len(training.domains), device=device)
        super().run(training)
        weights = zip(training.domains.names, self._log_weights.softmax(0).tolist(), strict=True)
        training.history.details["domain_weights"] = dict(weights)

    def step(self, training: Training) -> Terms:
        step_size = 20 / training.settings.steps if self.step_size is None else self.step_size
        risks = risks_of(training, domain_outputs(training))
        known = risks.where(~risks.isnan(), 0)
        self._log_weights = (self._log_weights + step_size * known.detach()).log_softmax(0)
        loss = (self._log_weights.exp() * known).sum()
        training.descend(loss)
        return {"loss": loss, "task_loss": risks.nanmean(), "worst_loss": known.max()}
