"""Forward mode and torch.func on the loss: the plain formula's answer, or a refusal."""

import pytest
import torch
from test_contrastive_loss import plain_loss, sample
from torch.autograd import forward_ad
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

from algolearn.errors import InputError
from algolearn.kernels import contrastive_loss

# torch's own forward-mode rules load through a deprecated part of torch.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is")

Z, LABELS = sample(9, 3)
TANGENT = Z.flip(0).cos()
BATCH = torch.stack([Z, TANGENT, 2 * Z])


def dual(f, z):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(f(forward_ad.make_dual(z, TANGENT.to(z)))))


def backward(f, z, **options):
    z = z.clone().requires_grad_()
    return torch.autograd.grad(f(z).sum(), z, **options)[0]


def changed_in_place(f):
    def loss_then_change(z):
        hidden = 2 * z
        loss = f(hidden)
        hidden.relu_()
        return loss.mul_(3)

    return backward(loss_then_change, Z)


FIRST_ORDER = {
    "dual": lambda f: dual(f, Z),
    "dual that requires a gradient": lambda f: dual(f, Z.clone().requires_grad_()),
    "dual under no_grad": lambda f: torch.no_grad()(dual)(f, Z),
    "jvp": lambda f: jvp(f, (Z,), (TANGENT,)),
    "jvp by two backward passes": lambda f: torch.autograd.functional.jvp(f, Z, TANGENT),
    "jacfwd": lambda f: jacfwd(f)(Z),
    "jacrev": lambda f: jacrev(f)(Z),
    "grad": lambda f: grad(f)(Z),
    "create_graph": lambda f: backward(f, Z, create_graph=True),
    "vmap": lambda f: vmap(f, in_dims=2)(BATCH.movedim(0, 2)),
    "vmap of grad": lambda f: vmap(grad(f))(BATCH),
    "backward through vmap": lambda f: backward(vmap(f), BATCH),
    "jvp of vmap": lambda f: jvp(vmap(f), (BATCH,), (BATCH.sin(),)),
    "changed in place": changed_in_place,
}
SECOND_ORDER = {
    "backward twice": lambda f: torch.autograd.functional.hvp(f, Z, TANGENT),
    "forward over reverse": lambda f: hessian(f)(Z),
    "the same under no_grad": lambda f: torch.no_grad()(hessian(f))(Z),
    "reverse over forward": lambda f: jacrev(jacfwd(f))(Z),
    "forward over forward": lambda f: jacfwd(jacfwd(f))(Z),
    "reverse over reverse": lambda f: jacrev(grad(f))(Z),
    "forward in the tangent": lambda f: jacfwd(lambda v: jvp(f, (Z,), (v,))[1])(TANGENT),
    "backward of a dual": lambda f: dual(lambda z: backward(f, z), Z),
}


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_first_derivatives_are_those_of_the_plain_formula(name):
    ours = FIRST_ORDER[name](lambda z: contrastive_loss(z, LABELS, eps=0.01))
    assert_close(ours, FIRST_ORDER[name](lambda z: plain_loss(z, LABELS, eps=0.01)))


def test_forward_mode_on_every_back_end(backend):
    ours = dual(lambda z: contrastive_loss(z, LABELS), Z.float().to(backend))
    assert_close(ours, dual(lambda z: plain_loss(z, LABELS), Z.float()), check_device=False)


@pytest.mark.parametrize("labels", [LABELS.tolist(), LABELS / 2, LABELS.numpy().astype(str)])
def test_any_labels_under_a_transform(labels):
    assert_close(grad(contrastive_loss)(Z, labels), grad(plain_loss)(Z, LABELS))


def test_labels_are_mapped_too():
    labels = torch.stack([LABELS, LABELS.flip(0), LABELS // 2], dim=1)
    ours, plain = (vmap(f, in_dims=(None, 1))(Z, labels) for f in (contrastive_loss, plain_loss))
    assert_close(ours, plain)


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_second_derivatives_are_refused(name):
    with pytest.raises(InputError, match="no second derivative"):
        SECOND_ORDER[name](lambda z: contrastive_loss(z, LABELS))
