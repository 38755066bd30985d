"""Ways to train any PyTorch network on several domains, all on one loop."""

from algolearn.methods.data import Batch
from algolearn.methods.driver import METHODS, as_device, as_method, seeded, train
from algolearn.methods.erm import ERM
from algolearn.methods.history import History
from algolearn.methods.loop import Training
from algolearn.methods.method import Method

__all__ = [
    "ERM",
    "METHODS",
    "Batch",
    "History",
    "Method",
    "Training",
    "as_device",
    "as_method",
    "seeded",
    "train",
]
