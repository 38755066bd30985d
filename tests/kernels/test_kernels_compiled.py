"""Both kernels under torch.compile(fullgraph=True), against the plain formulas."""

import subprocess
import sys

import pytest
import torch
from test_contrastive_loss import plain_loss, sample
from test_kde_gradient import POINTS, plain_logpdf, values_and_gradient
from torch.func import grad, vmap
from torch.testing import assert_close

from algolearn.errors import InputError
from algolearn.kernels import ContrastiveLoss, GaussianKDE, contrastive_loss

# The compiler loads deprecated parts of torch.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")


def compiled(function):
    """This back end traces as the default one does, but spends no time on generating C++."""
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("backend", ["avx2", "shim", "gpu"], indirect=True)
def test_a_training_step_of_any_size(backend):
    kde, criterion = GaussianKDE(POINTS), ContrastiveLoss(eps=0.01)
    step = compiled(lambda z, labels: criterion(z.sin(), labels) + kde(z).sum())
    for rows in 9, 12, 20:
        z, labels = sample(rows, 3)
        found = values_and_gradient(lambda z, y=labels: step(z, y.to(backend)), z.to(backend))
        expected = values_and_gradient(
            lambda z, y=labels: (
                plain_loss(z.sin(), y, eps=0.01) + plain_logpdf(POINTS)(z).exp().sum()
            ),
            z,
        )
        assert_close(found, expected, check_device=False)


def test_one_compiled_function_takes_any_number_of_estimates():
    z, logpdf = sample(5, 3)[0], compiled(lambda kde, z: kde.logpdf(z))
    for step in range(12):  # torch compiles one function at most eight times.
        assert_close(logpdf(GaussianKDE(POINTS + step), z), plain_logpdf(POINTS + step)(z))
    with pytest.raises(InputError, match="queries contain NaN"):
        logpdf(GaussianKDE(POINTS), z * torch.nan)


def test_transforms_inside_a_compiled_function():
    (z, labels), kde = sample(6, 3), GaussianKDE(POINTS)
    assert_close(compiled(vmap(grad(kde.logpdf)))(z), vmap(grad(plain_logpdf(POINTS)))(z))
    assert_close(compiled(grad(contrastive_loss))(z, labels), grad(plain_loss)(z, labels))


FIRST_USE = """
import torch
import algolearn as al

kde, z = al.GaussianKDE([[0, 1], [2, 1], [1, 5]]), torch.eye(2, requires_grad=True)
both = lambda z: kde.logpdf(z).sum() + al.contrastive_loss(z, torch.arange(2))
found = torch.compile(both, fullgraph=True, backend="aot_eager")(z)
torch.testing.assert_close(torch.autograd.grad(found, z), torch.autograd.grad(both(z), z))
"""


def test_the_first_use_may_be_a_compiled_one():
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True)
