"""A Gaussian kernel density estimate and a contrastive loss, over native CPU and CUDA kernels."""

from typing import TYPE_CHECKING, Any

from algolearn.kernels import cpu, cuda
from algolearn.kernels.kde import GaussianKDE

if TYPE_CHECKING:
    from algolearn.kernels.contrastive import ContrastiveLoss, contrastive_loss

__all__ = ["ContrastiveLoss", "GaussianKDE", "backends", "contrastive_loss"]


def backends() -> dict[str, str]:
    """Describe each back end in a few words, also one that this build lacks."""
    return {"cpu": cpu.describe(), "cuda": cuda.describe()}


def __getattr__(name: str) -> Any:
    # The loss needs torch, which takes seconds to import.
    if name in ("ContrastiveLoss", "contrastive_loss"):
        from algolearn.kernels import contrastive

        return getattr(contrastive, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
