"""The log density as an operator of PyTorch.

An operator takes only tensors and numbers, so it finds its estimate by a number.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from algolearn.kernels import arrays
from algolearn.kernels.derivatives import differentiable, values_of
from algolearn.kernels.mixture import Mixture


def fused_logpdf(queries: Tensor, mixture: int, batch: int, single: bool) -> Tensor:
    """`Mixture.log_density` for the mixture of this number, which has `batch` members."""
    # While torch.compile traces, the number may be a symbol.
    alive = Mixture.find(mixture) if isinstance(mixture, int) else None
    return values_of(_LogDensity(mixture, batch, single, alive), queries)


@dataclass(frozen=True)
class _LogDensity:
    mixture: int
    batch: int
    single: bool
    alive: Mixture | None  # A backward pass may need it after its GaussianKDE is gone.
    name: str = "GaussianKDE"

    def compute(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        return _evaluate(x, self.mixture, self.batch, self.single, with_gradient)

    def evaluate(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        operator = torch.ops.algolearn.kde_logpdf
        values, gradient = operator(x, self.mixture, self.batch, self.single, with_gradient)
        return values, gradient

    def map(self, with_gradient: bool, x: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        # The mapped axis only makes for more queries, so one call takes them all.
        values, gradient = differentiable(self, with_gradient, x.movedim(0, 1))
        return values.movedim(1, 0), gradient.movedim(1, 0) if with_gradient else gradient


def _evaluate(
    queries: Tensor, mixture: int, batch: int, single: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    values, gradient = Mixture.find(mixture).log_density(queries.detach(), single, with_gradient)
    values = arrays.to_device(values, queries.device)
    if gradient is None:
        return values, values.new_empty(0)
    return values, arrays.to_device(gradient, queries.device)


def _shapes(
    queries: Tensor, mixture: int, batch: int, single: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    dtype = torch.float32 if single or arrays.lacks_doubles(queries.device) else torch.float64
    shape = batch, *queries.shape[1:]
    values = queries.new_empty(shape[:-1], dtype=dtype)
    return values, values.new_empty(shape if with_gradient else 0)


_OPERATOR = "algolearn::kde_logpdf"
torch.library.define(
    _OPERATOR,
    "(Tensor queries, SymInt mixture, SymInt batch, bool single, bool with_gradient) "
    "-> (Tensor, Tensor)",
)
torch.library.impl(_OPERATOR, "default", _evaluate)
torch.library.register_fake(_OPERATOR, _shapes)
