"""What a method needs to differentiate a network twice."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from algolearn.errors import TrainingError


@contextmanager
def twice_differentiable(network: nn.Module) -> Iterator[None]:
    """Avoid the fused kernels for attention and for recurrence, which have one derivative only."""
    recurrent = any(isinstance(layer, nn.RNNBase) for layer in network.modules())
    without_cudnn = torch.backends.cudnn.flags(enabled=False) if recurrent else nullcontext()
    with sdpa_kernel(SDPBackend.MATH), without_cudnn:
        yield


@contextmanager
def naming_second_order(method: str, alternative: str) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise TrainingError(
            f"{method} must differentiate the network and the loss twice, and PyTorch "
            f"cannot; {alternative} differentiates once. PyTorch says: {error}"
        ) from error
