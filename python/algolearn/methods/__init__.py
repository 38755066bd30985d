"""Ways to train any PyTorch network on several domains, all on one loop."""

from algolearn.kernels.devices import as_device
from algolearn.methods.api import DEFAULT_METHODS, METHODS, as_method, train
from algolearn.methods.coral import CORAL
from algolearn.methods.dibe import DIBE, EncoderDecoder, encoder_widths
from algolearn.methods.erm import ERM
from algolearn.methods.fish import Fish
from algolearn.methods.ggd import GGD
from algolearn.methods.groupdro import GroupDRO
from algolearn.methods.idgm import IDGM
from algolearn.methods.irm import IRM
from algolearn.methods.method import Method
from algolearn.methods.mldg import MLDG
from algolearn.methods.monitors import (
    Generalization,
    generalization_ratio,
    informativeness,
    monitor,
    variation,
)
from algolearn.methods.training.data import Batch
from algolearn.methods.training.history import History
from algolearn.methods.training.loop import Training
from algolearn.methods.training.modes import seeded
from algolearn.methods.training.scores import NetworkScores, score_network
from algolearn.methods.vrex import VREx

__all__ = [
    "CORAL",
    "DEFAULT_METHODS",
    "DIBE",
    "ERM",
    "GGD",
    "IDGM",
    "IRM",
    "METHODS",
    "MLDG",
    "Batch",
    "EncoderDecoder",
    "Fish",
    "Generalization",
    "GroupDRO",
    "History",
    "Method",
    "NetworkScores",
    "Training",
    "VREx",
    "as_device",
    "as_method",
    "encoder_widths",
    "generalization_ratio",
    "informativeness",
    "monitor",
    "score_network",
    "seeded",
    "train",
    "variation",
]
