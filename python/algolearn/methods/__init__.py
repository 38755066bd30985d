"""Ways to train any PyTorch network on several domains, all on one loop."""

from algolearn.methods.data import Batch
from algolearn.methods.dibe import DIBE, EncoderDecoder, encoder_widths
from algolearn.methods.driver import METHODS, as_device, as_method, train
from algolearn.methods.erm import ERM
from algolearn.methods.fish import Fish
from algolearn.methods.ggd import GGD
from algolearn.methods.history import History
from algolearn.methods.loop import Training, seeded
from algolearn.methods.method import Method
from algolearn.methods.mldg import MLDG
from algolearn.methods.monitors import (
    Generalization,
    generalization_ratio,
    informativeness,
    monitor,
    variation,
)

__all__ = [
    "DIBE",
    "ERM",
    "GGD",
    "METHODS",
    "MLDG",
    "Batch",
    "EncoderDecoder",
    "Fish",
    "Generalization",
    "History",
    "Method",
    "Training",
    "as_device",
    "as_method",
    "encoder_widths",
    "generalization_ratio",
    "informativeness",
    "monitor",
    "seeded",
    "train",
    "variation",
]
