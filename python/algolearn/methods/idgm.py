"""Inter-domain gradient matching (Shi et al.): the objective that Fish approximates."""

from dataclasses import dataclass

import torch
from torch import Tensor

from algolearn.errors import TrainingError
from algolearn.limits import check_range
from algolearn.methods.risks import DomainWise, batch_sizes
from algolearn.methods.training.failures import naming_second_order
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.modes import twice_differentiable
from algolearn.methods.training.optimizers import widened

_FEWEST_STEPS = 200


@dataclass
class IDGM(DomainWise):
    """Descend on the mean risk less `matching_weight` times the agreement of the K gradients.

    The agreement is 2 / (K (K - 1)) times the sum of G_i · G_j over all i ≠ j, and
    `matching_weight` is gamma (equations 2.49 and 2.50 of the thesis).
    """

    matching_weight: float = 1e-4

    def __post_init__(self) -> None:
        check_range("matching_weight", self.matching_weight)

    def steps_for(self, domains: int) -> int:
        # A step differentiates twice for every domain.
        return max(self.default_steps // domains, _FEWEST_STEPS)

    def run(self, training: Training) -> None:
        super().run(training)
        curves = training.history.curves
        risks, objective = curves["task_loss"].values, curves["loss"].values[-1]
        # The objective has no lower bound: large gradients agree more than small ones can.
        if objective < 0 < risks[0] < risks[-1]:
            raise TrainingError(
                f"{self.name} has traded the task for large gradients: its loss rose from "
                f"{risks[0]:.3g} to {risks[-1]:.3g}. Lower matching_weight"
            )

    def step(self, training: Training) -> Terms:
        sizes = batch_sizes(training)
        with twice_differentiable(training.network):
            batches = [training.draw_from([domain], size) for domain, size in enumerate(sizes)]
            risks = [training.objective(batch)["loss"] for batch in batches]
        with naming_second_order(self.name, "fish"):
            gradients = [_joined(training.gradients(risk, create_graph=True)) for risk in risks]
            agreement = _agreement(torch.stack(gradients))
            risk = torch.stack(risks).nanmean()
            loss = risk - self.matching_weight * agreement
            training.descend(loss)
        return {"loss": loss, "task_loss": risk, "agreement": agreement}


def _joined(gradients: tuple[Tensor, ...]) -> Tensor:
    return torch.cat([widened(gradient).flatten() for gradient in gradients])


def _agreement(gradients: Tensor) -> Tensor:
    """The products of all pairs are the square of the sum, less the sum of the squares."""
    count, total = len(gradients), gradients.sum(0)
    products = (total * total.conj()).sum() - (gradients * gradients.conj()).sum()
    return 2 * torch.real(products) / (count * (count - 1))
