"""Risk extrapolation by the variance of risks (Krueger et al.)."""

from dataclasses import dataclass

from torch import Tensor

from algolearn.methods.risks import Annealed, domain_outputs, mean_where, risks_of
from algolearn.methods.training.loop import Training


@dataclass
class VREx(Annealed):
    """Penalize the mean squared distance of the domains' risks from their mean."""

    def risks_and_penalty(self, training: Training) -> tuple[Tensor, Tensor]:
        risks = risks_of(training, domain_outputs(training))
        known = ~risks.isnan()
        distances = (risks - mean_where(risks, known)).where(known, 0)
        return risks, mean_where(distances.square(), known)
