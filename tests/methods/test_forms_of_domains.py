"""Lists, NumPy arrays, DataLoaders and workers train as the same rows in tensors do."""

import multiprocessing
import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from method_cases import Spy, blobs, mlp, weights
from torch import nn
from torch.nn.functional import mse_loss
from torch.nn.utils.rnn import pad_sequence
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import (
    DataLoader,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
    default_collate,
)

import algolearn as al
from algolearn.methods import METHODS, EncoderDecoder, seeded, train
from algolearn.methods.training.data import Domains, send

A, B = blobs(30), blobs(20, seed=1, shift=1.0)
forking = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:This DataLoader")


def trained(domains, network=None, **options):
    network = network or mlp(nn.Dropout(0.1))
    train(network, domains, **{"method": "fish", "steps": 3, "batch_size": 8} | options)
    return weights(network)


def arrays(x, y):
    return x.double().numpy(), y.numpy()


def awkward(x, y):
    """Read-only, big-endian, and running backwards in memory."""
    x = x.flip(0).numpy().astype(">f8")[::-1]
    x.flags.writeable = False
    return x, y.tolist()


FORMS = {
    "arrays": arrays,
    "awkward arrays": awkward,
    "pandas": lambda x, y: (pd.DataFrame(x.double().numpy()), pd.Series(y.numpy())),
    "items": lambda x, y: list(zip(*arrays(x, y), strict=True)),
    "loader": lambda x, y: DataLoader(TensorDataset(x, y), 5, shuffle=True, drop_last=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_domains_in_any_form(form):
    assert torch.equal(trained([FORMS[form](*A), FORMS[form](*B)]), trained({"a": A, "b": B}))


@pytest.mark.parametrize("form", ["arrays", "items", "loader"])
def test_a_single_domain(form):
    data = FORMS[form](*A)
    assert torch.equal(trained(data, method="erm"), trained({"a": A}, method="erm"))
    assert "validation/accuracy/0" in train(mlp(), data, validation=data, steps=1).curves


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("as_items", [False, True])
def test_real_targets_from_numpy_take_the_networks_type(dtype, as_items):
    x = np.random.default_rng(0).normal(size=(40, 2))
    data = list(zip(x, (x @ [2, -1]).tolist(), strict=True)) if as_items else (x, x @ [2, -1])
    network = nn.Sequential(nn.Linear(2, 1, dtype=dtype), nn.Flatten(0))
    train(
        network, [data], loss=mse_loss, steps=60, lr=0.3, batch_size=40, optimizer=torch.optim.SGD
    )
    assert network[0].weight[0].tolist() == pytest.approx([2, -1], abs=0.01)


@pytest.mark.parametrize("sampler", [SubsetRandomSampler, list, torch.tensor])
def test_a_loader_gives_its_batch_size_and_only_the_rows_of_its_sampler(sampler):
    network, rows = Spy(mlp()), [3, 5, 8, 13, 21, 29]
    train(network, DataLoader(TensorDataset(*A), 3, sampler=sampler(rows)), steps=2)
    assert [len(x) for x in network.trained] == [3, 3]
    assert torch.equal(torch.cat(network.trained).unique(dim=0), A[0][rows].unique(dim=0))


def loader(**options):
    return DataLoader(TensorDataset(*A), **{"batch_size": 4} | options)


@pytest.mark.parametrize(
    ("domains", "cause"),
    [
        ([loader(), loader(batch_size=8)], r"batch sizes \[4, 8\]"),
        ([loader(), loader(collate_fn=partial(default_collate))], "differ in their collate_fn"),
        (loader(sampler=WeightedRandomSampler([1] * 30, 30)), "WeightedRandomSampler"),
        (DataLoader(TensorDataset(*A), batch_sampler=[[0, 1]]), "batch_sampler"),
        ((np.ones((2, 3)), np.array(["cat", "dog"])), "Number text labels"),
        ({1: A, "1": B}, "same name"),
        ([], "at least one"),
        (None, "not a NoneType"),
    ],
)
def test_refusals(domains, cause):
    with pytest.raises(al.InputError, match=cause):
        train(mlp(), domains, steps=1)


def sequences(x, y):
    """Each row repeated some times, so that the items differ in length."""
    return [(x[i].expand(1 + i % 7, 3), int(y[i])) for i in range(len(y))]


def padded(items):
    rows, labels = zip(*items, strict=True)
    return {"x": pad_sequence(rows, batch_first=True), "labels": torch.tensor(labels)}


def longest_first(items):
    return padded(sorted(items, key=lambda item: -len(item[0])))


class FirstToken(nn.Module):
    def forward(self, x):
        return x[:, 0] if x.ndim == 3 else x


def reader(*middle):
    with seeded(0):
        encoder = nn.Sequential(FirstToken(), nn.Linear(3, 8), *middle)
        return EncoderDecoder(encoder, nn.Linear(8, 3))


@pytest.mark.parametrize("method", METHODS)
def test_a_collate_fn_that_pads(method):
    loaders = [DataLoader(sequences(*data), collate_fn=padded) for data in (A, B)]
    found, expected = (
        trained(data, reader(nn.BatchNorm1d(8)), method=method, batch_size=3, validation=data)
        for data in (loaders, [A, B])
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", ["vrex", "coral", "dibe", "ggd"])
def test_a_collate_fn_that_sorts_never_mixes_up_the_domains(method):
    loaders = [DataLoader(sequences(*data), collate_fn=longest_first) for data in (A, B)]
    run = partial(trained, method=method, optimizer=torch.optim.SGD, lr=0.5)
    if method in ("dibe", "ggd"):
        with pytest.raises(al.InputError, match="neither sorts nor mixes"):
            run(loaders, reader())
    else:
        torch.testing.assert_close(run(loaders, reader()), run([A, B], reader()), atol=1e-5, rtol=0)


class Noisy(Subset):
    """Augments its items, and refuses to be read in bulk by the process that made it."""

    def __init__(self, data, noise):
        super().__init__(TensorDataset(*data), range(len(data[1])))
        self.noise, self.maker = noise, os.getpid()

    def __getitem__(self, row):
        assert row == 0 or os.getpid() != self.maker
        x, y = self.dataset[row]
        return (x + self.noise * torch.randn(3) if self.noise else x), y

    __getitems__ = None


@forking
@pytest.mark.parametrize("collate", [None, partial(default_collate)], ids=["stacked", "own"])
def test_workers_read_the_items_and_then_end(collate):
    before = set(multiprocessing.active_children())
    loaders = [DataLoader(Noisy(data, 0), num_workers=2, collate_fn=collate) for data in (A, B)]
    assert torch.equal(trained(loaders), trained([A, B]))
    assert set(multiprocessing.active_children()) <= before


@forking
def test_the_seed_fixes_what_workers_draw():
    first, second = (trained([Noisy(A, 1), Noisy(B, 1)], workers=2) for _ in range(2))
    assert torch.equal(first, second)
    assert not torch.equal(first, trained([A, B]))


def test_what_goes_to_a_gpu_is_pinned_and_not_waited_for():
    calls = []

    class Recording(torch.Tensor):
        def pin_memory(self):
            calls.append("pin")
            return self

        def to(self, device, non_blocking=False):
            calls.append((device.type, non_blocking))

    for device in ("cuda", "cpu"):
        send(torch.arange(3).as_subclass(Recording), torch.device(device))
    assert calls == ["pin", ("cuda", True), ("cpu", False)]


QUEUED = [name for name in METHODS if name not in ("dibe", "ggd")]


@pytest.mark.parametrize("name", QUEUED)
def test_a_step_reads_no_number_back(name):
    """On a GPU, each of these operations would wait for all the work before it."""

    class Refusing(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            assert not func.name().startswith(("aten::_local_scalar", "aten::nonzero"))
            return func(*args, **(kwargs or {}))

    method = METHODS[name]()
    method.step = partial(within, Refusing, method.step)
    assert train(mlp(), [A, B], method, steps=2, batch_size=8, optimizer=torch.optim.SGD).steps == 2


def within(context, function, *arguments):
    with context():
        return function(*arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("form", ["arrays", "items"])
def test_drawing_a_batch_does_not_make_a_gpu_wait(form):
    domains = Domains([FORMS[form](*A)], mlp(), torch.device("cuda"))
    torch.cuda.set_sync_debug_mode("error")
    try:
        batch = domains.batch(np.arange(5, 10))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(batch.inputs[0].cpu(), A[0][5:10])


def test_items_with_vector_targets_are_not_taken_for_domains():
    items = [(torch.ones(3, 2), torch.ones(3, 1))] * 40
    options = {"loss": nn.MSELoss(), "steps": 1}
    with pytest.raises(al.InputError, match="40 domains or as many items"):
        al.train(nn.Linear(2, 1), items, **options)
    assert al.train(nn.Linear(2, 1), {"all": items}, **options).steps == 1
