"""Errors from a caller's network, data or functions, as errors of this package."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from algolearn.errors import AlgolearnError, TrainingError


@contextmanager
def blaming(kind: type[AlgolearnError], problem: str) -> Iterator[None]:
    """Say what was being done when a type or a shape did not fit. Other errors pass as they are."""
    try:
        yield
    except (AlgolearnError, torch.cuda.OutOfMemoryError):
        raise
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise kind(f"{problem}: {type(error).__name__}: {error}") from error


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
