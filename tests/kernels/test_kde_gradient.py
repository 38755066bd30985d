"""The density's gradient on every back end and under torch.func, against the plain formula."""

import gc

import numpy as np
import pytest
import torch
from test_contrastive_transforms import FIRST_ORDER, SECOND_ORDER, TANGENT, Z
from test_kde_accuracy import correlated
from torch.func import grad, jacfwd, jacrev, vmap
from torch.testing import assert_close

from algolearn.errors import InputError
from algolearn.kernels import GaussianKDE, cuda

# torch's own forward-mode rules load through a deprecated part of torch.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is")

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-9}
POINTS = correlated(40, 3, float)


def plain_logpdf(points, weights=None, bandwidth="silverman"):
    """The estimate as a function of float64 queries, from torch's own normal distribution."""
    weights = np.ones(len(points)) if weights is None else weights
    covariance = GaussianKDE(points, bandwidth, weights).covariance
    kernels = torch.distributions.MultivariateNormal(
        torch.tensor(points).double(), torch.tensor(covariance), validate_args=False
    )
    log_shares = torch.tensor(weights / weights.sum()).log()
    return lambda queries: (kernels.log_prob(queries[..., None, :]) + log_shares).logsumexp(-1)


def values_and_gradient(function, queries):
    queries = queries.detach().requires_grad_()
    values = function(queries)
    return values.detach(), torch.autograd.grad(values, queries, torch.ones_like(values))[0]


def assert_matches(device, points, queries, **options):
    kde, tolerance = GaussianKDE(points, **options), TOLERANCE[points.dtype.type]
    values, gradient = values_and_gradient(kde.logpdf, torch.tensor(queries, device=device))
    plain = values_and_gradient(plain_logpdf(points, **options), torch.tensor(queries).double())
    assert_close(values.cpu().double(), plain[0], rtol=tolerance, atol=tolerance / 2)
    # Relative to a query's own gradient, or where that is near 0, to a kernel's typical one.
    size = plain[1].norm(dim=1) + np.trace(np.linalg.inv(kde.covariance)) ** 0.5
    assert ((gradient.cpu() - plain[1]).norm(dim=1) <= tolerance * size).all()


def test_gradcheck(backend):
    queries = torch.tensor(POINTS[:2] + 0.3, device=backend, requires_grad=True)
    assert torch.autograd.gradcheck(GaussianKDE(POINTS).logpdf, queries)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rows", "count", "width"), [(3, 1, 1), (97, 17, 2), (200, 70, 9), (130, 33, 16), (90, 5, 37)]
)
def test_matches_the_plain_formula(backend, dtype, rows, count, width):
    data = correlated(rows + count, width, dtype)
    weights = np.random.default_rng(1).lognormal(0, 1, rows)
    assert_matches(backend, data[:rows], data[rows:], weights=weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_queries_and_narrow_kernels(backend, dtype):
    points = correlated(300, 3, dtype)
    points = points[np.argsort(points[:, 0])]  # For half the queries, each point beats the last.
    directions = np.random.default_rng(2).choice([-1, 1], size=(20, 3))
    assert_matches(
        backend, points, (directions * np.geomspace(40, 1e12, 20)[:, None]).astype(dtype)
    )
    assert_matches(backend, points, points[::10] + dtype(0.01), bandwidth=0.03)


def test_the_gradient_is_zero_where_the_density_is(backend):
    x = correlated(30, 1, float)
    kde = GaussianKDE(np.hstack([x, 2 * x]))
    queries = torch.tensor([[0.5, 1], [0.5, 3], [8e307, 1.6e308]], dtype=float, device=backend)
    values, gradient = values_and_gradient(kde.logpdf, queries)
    slope = values_and_gradient(plain_logpdf(x), queries[:1, :1].cpu())[1].item()
    assert values[1:].tolist() == [-np.inf] * 2
    # On the line, the gradient points along it.
    expected = torch.tensor([[slope / 5, 2 * slope / 5], [0, 0], [0, 0]], dtype=float)
    assert_close(gradient.cpu(), expected)


@pytest.mark.parametrize("backend", ["shim", "gpu"], indirect=True)
def test_cuda_blocks_that_share_points_add_up(backend, monkeypatch):
    monkeypatch.setattr(cuda, "_MIN_PARTNERS", 15)  # more shares than tiles, so that some are empty
    data = correlated(110, 18, float)
    assert_matches(backend, data[:70], data[70:])


@pytest.mark.parametrize("shape", [(3,), (4, 3), (2, 4, 3)])
def test_a_batch_of_estimates(backend, shape):
    members = [POINTS, POINTS[::-1] ** 2]
    queries = torch.tensor(POINTS[:8].flatten()[: np.prod(shape)].reshape(shape))

    def plain(queries):
        own = queries if queries.ndim == 3 else [queries] * 2
        return torch.stack([plain_logpdf(p)(q) for p, q in zip(members, own, strict=True)])

    ours = GaussianKDE(np.stack(members)).logpdf
    assert_close(jacrev(ours)(queries.to(backend)).cpu(), jacrev(plain)(queries))
    stack = torch.stack([queries, queries.cos(), -queries], dim=-1)
    assert_close(vmap(jacfwd(ours), -1)(stack.to(backend)).cpu(), vmap(jacfwd(plain), -1)(stack))


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_first_derivatives_are_those_of_the_plain_formula(name):
    def transformed(logpdf):
        return FIRST_ORDER[name](lambda queries: (logpdf(queries) * TANGENT[:, 0]).sum())

    # The estimate is gone by the time of any backward pass.
    assert_close(
        transformed(lambda queries: GaussianKDE(POINTS).logpdf(queries)),
        transformed(plain_logpdf(POINTS)),
    )


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_second_derivatives_are_refused(name):
    kde = GaussianKDE(POINTS)
    with pytest.raises(InputError, match="no second derivative"):
        SECOND_ORDER[name](lambda queries: kde.logpdf(queries).sum())


def test_the_score_of_single_queries_is_one_launch(shim):
    found = vmap(grad(GaussianKDE(POINTS).logpdf))(Z)
    assert shim.launches == 1
    assert_close(found, vmap(grad(plain_logpdf(POINTS)))(Z))


def test_tensors_can_be_fitted_under_a_transform_but_not_differentiated():
    points = torch.tensor(POINTS)
    assert_close(
        grad(lambda q: GaussianKDE(points).logpdf(q))(Z[0]), grad(plain_logpdf(POINTS))(Z[0])
    )
    for transform in grad, jacfwd:
        with pytest.raises(InputError, match="not differentiable in its points"):
            transform(lambda points: GaussianKDE(points).logpdf(Z[0]))(points)


def test_a_traced_graph_names_an_estimate_that_is_gone():
    from torch.fx.experimental.proxy_tensor import make_fx

    estimates = [GaussianKDE(POINTS)]
    traced = make_fx(lambda queries: estimates[0].logpdf(queries))(Z)
    assert_close(traced(TANGENT), plain_logpdf(POINTS)(TANGENT))
    estimates.clear()
    gc.collect()
    with pytest.raises(InputError, match="no longer exists"):
        traced(Z)


def test_queries_and_result_may_be_changed_in_place_before_the_backward_pass():
    leaf = Z.clone().requires_grad_()
    queries = leaf + 0
    values = GaussianKDE(POINTS).logpdf(queries)
    queries += 1
    values *= 2
    values.sum().backward()
    assert_close(leaf.grad, 2 * values_and_gradient(plain_logpdf(POINTS), Z)[1])
