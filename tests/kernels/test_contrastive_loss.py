"""The loss and its gradient on every back end, against autograd on the plain formula."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from algolearn.errors import BackendError, InputError, LimitError
from algolearn.kernels import ContrastiveLoss, contrastive_loss

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-12}


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


def plain_loss(z, labels, margin=1.5, eps=0.0):
    i, j = torch.triu_indices(len(z), len(z), 1)
    squared = (z[i] - z[j]).square().sum(1) + eps
    apart = squared > 0
    distance = torch.where(apart, squared, 1).sqrt() * apart
    return torch.where(labels[i] == labels[j], squared, (margin - distance).relu().square()).mean()


def sample(rows, width, dtype=torch.float64, classes=3):
    """Rows at distances on both sides of the margin."""
    generator = torch.Generator().manual_seed(rows + width)
    z = torch.randn(rows, width, generator=generator, dtype=dtype) / width**0.5
    return z, torch.randint(classes, (rows,), generator=generator)


def assert_matches(device, z, labels, **options):
    ours, plain = z.to(device).detach().requires_grad_(), z.double().detach().requires_grad_()
    loss, expected = contrastive_loss(ours, labels, **options), plain_loss(plain, labels, **options)
    (3 * loss).backward()
    (3 * expected).backward()
    assert (loss.dtype, loss.device, loss.shape) == (z.dtype, ours.device, ())
    tolerance = TOLERANCE[z.dtype]
    assert loss.item() == pytest.approx(expected.item(), rel=tolerance, abs=0)
    scale = plain.grad.abs().max().item()
    assert_close(ours.grad.cpu().double(), plain.grad, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize(
    ("rows", "width"),
    [(2, 1), (3, 70), (33, 17), (64, 11), (65, 16), (129, 33), (256, 2), (257, 3), (531, 5)],
)
def test_matches_the_plain_formula(backend, dtype, rows, width):
    assert_matches(backend, *sample(rows, width, dtype))


@pytest.mark.parametrize("width", [5, 8, 11, 16, 40])
def test_few_pairs_within_the_margin_or_many(backend, dtype, width):
    """The CPU kernel takes the two cases in different ways, and these rows have both."""
    z, labels = sample(150, width, dtype, classes=9)
    z[labels < 3] /= 4
    z[-1] = z[0]
    assert_matches(backend, z, labels, margin=1.0)
    z[40, 0] = torch.nan
    assert contrastive_loss(z.to(backend), torch.arange(150), margin=0.1).isnan()


def test_more_blocks_than_groups():
    assert_matches("cpu", *sample(2200, 2), eps=0.01)


@pytest.mark.parametrize("eps", [0.0, 0.01])
def test_gradcheck(backend, eps):
    z, labels = sample(7, 3)
    z = z.to(backend).requires_grad_()
    assert torch.autograd.gradcheck(lambda z: contrastive_loss(z, labels, 1.2, eps), z)


@pytest.mark.parametrize("eps", [0.0, 0.01])
def test_coincident_and_nearly_coincident_points(backend, dtype, eps):
    z, labels = sample(40, 4, dtype)
    z[10:20] = z[0]
    z[20:30] = z[:10] + 1e-6
    assert_matches(backend, z, labels, eps=eps)


def test_collapsed_points_have_the_whole_margin_and_no_gradient(backend, dtype):
    z = torch.ones(5, 3, dtype=dtype, device=backend, requires_grad=True)
    loss = contrastive_loss(z, torch.arange(5), margin=2)
    loss.backward()
    assert loss.item() == pytest.approx(4)
    assert not z.grad.any()


@pytest.mark.parametrize("rows", [0, 1])
def test_fewer_than_two_rows_give_zero(backend, rows):
    z = torch.ones(rows, 3, device=backend, requires_grad=True)
    loss = contrastive_loss(z, torch.arange(rows))
    loss.backward()
    assert loss.item() == 0
    assert torch.equal(z.grad, torch.zeros_like(z))


def test_any_labelling(backend, dtype):
    z, labels = sample(37, 3, dtype)
    for labelling in (
        torch.zeros_like(labels),
        torch.arange(37),
        labels == 1,
        labels.to(torch.uint8),
        -labels << 32,  # equal in their low 32 bits
        labels + (2**63 - 3),  # equal as floats
        labels / 10,
        labels.repeat_interleave(2)[::2],
    ):
        assert_matches(backend, z, labelling)


def test_strided_offset_rows_and_other_margins(backend, dtype):
    z, labels = sample(50, 12, dtype)
    assert_matches(backend, (z + 1000).T.contiguous().T[:, ::2], labels, margin=4.0)
    assert_matches(backend, z, labels, margin=0.0, eps=0.5)


def test_the_loss_alone_equals_the_loss_with_its_gradient(backend, dtype):
    z, labels = sample(70, 20, dtype)
    alone = contrastive_loss(z.to(backend), labels)
    assert not alone.requires_grad
    assert alone == contrastive_loss(z.to(backend).requires_grad_(), labels)


@pytest.mark.parametrize("classes", [1, 9])
def test_nan_is_not_hidden(backend, dtype, classes):
    z, _ = sample(9, 2, dtype)
    z[4, 1] = torch.nan
    assert contrastive_loss(z.to(backend), torch.arange(9) % classes).isnan()


def test_distances_that_overflow_are_past_the_margin(backend, dtype):
    z = torch.tensor([[0.0], [1.0], [torch.finfo(dtype).max / 4]], dtype=dtype, device=backend)
    loss = contrastive_loss(z.requires_grad_(), torch.arange(3))
    loss.backward()
    assert loss.item() == pytest.approx(0.25 / 3, rel=1e-5)
    assert z.grad.flatten().tolist() == pytest.approx([1 / 3, -1 / 3, 0], rel=1e-5)


def test_module_form_names_and_half_precision():
    z, labels = sample(20, 4, torch.float32)
    z = z.bfloat16().requires_grad_()
    loss = ContrastiveLoss(margin=2, eps=0.1)(z, np.array(["a", "b", "c"])[labels.numpy()].tolist())
    loss.backward()
    assert_close(loss, plain_loss(z.float(), labels, 2, 0.1))
    assert z.grad.dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"z": np.ones((3, 2))}, InputError, "torch tensor"),
        ({"z": torch.ones(3)}, InputError, "shape"),
        ({"z": torch.ones(3, 0)}, InputError, "shape"),
        ({"z": torch.ones(3, 2, dtype=torch.int64)}, InputError, "floating-point"),
        ({"z": torch.ones(3, 2, device="meta")}, BackendError, "meta"),
        ({"z": torch.ones(1, 1).expand(3, 10**9)}, LimitError, "GiB"),
        ({"labels": [0, 1]}, InputError, r"need shape \(3,\)"),
        ({"labels": torch.zeros(3, 1)}, InputError, r"need shape \(3,\)"),
        ({"labels": torch.tensor([0, 1, torch.nan])}, InputError, "NaN"),
        ({"labels": [0, None, 1]}, InputError, "all numbers or all names"),
        ({"margin": -1}, InputError, "margin"),
        ({"eps": float("nan")}, InputError, "eps"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        contrastive_loss(**{"z": torch.ones(3, 2), "labels": [0, 1, 1], **options})


def test_numbers_among_names_are_refused():
    with pytest.raises(InputError, match="all numbers or all names"):
        contrastive_loss(torch.zeros(3, 2), [1, "1", 2])
