"""What a plain PyTorch loop trains, every method trains alike or refuses with the true cause."""

import warnings
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from method_cases import blobs, weights
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.data import ChainDataset, DataLoader, Subset, TensorDataset

from algolearn.errors import AlgolearnError, InputError
from algolearn.methods import (
    DEFAULT_METHODS,
    DIBE,
    GGD,
    IRM,
    METHODS,
    MLDG,
    EncoderDecoder,
    seeded,
    train,
)


class Halves:
    """Stands in for k-means, which would take most of these tests' time."""

    def fit_predict(self, codes):
        return codes[:, 0].argsort().argsort() * 2 // len(codes)


VARIANTS = {name: METHODS[name] for name in (*DEFAULT_METHODS, "coral", "idgm")} | {
    # At its full weight it needs more steps, at a lower rate, than these tests take.
    "irm": partial(IRM, penalty_weight=0.03),
    "dibe": partial(DIBE, clusterer=Halves()),
    "second order": partial(MLDG, second_order=True),
}
DOMAINS = {"a": blobs(60), "b": blobs(60, seed=1, shift=0.5)}
X, Y = blobs(90, seed=2, shift=0.2)


@pytest.fixture(params=VARIANTS)
def name(request):
    return request.param


class Apply(nn.Module):
    """`function(x, *layers)` as a layer."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def build(middle=nn.Identity, outputs=3, finish=lambda z: z):
    with seeded(0):
        encoder = nn.Sequential(nn.Linear(3, 8), middle())
        return EncoderDecoder(encoder, nn.Sequential(nn.Linear(8, outputs), Apply(finish)))


def fit(network, name, convert=lambda x, y: (x, y), **options):
    domains = {key: convert(*data) for key, data in DOMAINS.items()}
    validation = {"v": convert(X[:50], Y[:50]), "w": convert(X[50:], Y[50:])}
    options = {"steps": 30, "lr": 0.15, "batch_size": 24, "record_every": 15} | options
    return train(network, domains, VARIANTS[name](), validation=validation, **options)


def share(hits):
    return float(hits.double().mean())


def kept(history, curve):
    curve = history.curves[curve]
    return curve.values[curve.steps.index(history.phases[-1].kept)]


def assert_refused(network, name, cause, *arguments, **options):
    before = weights(network)
    with pytest.raises(AlgolearnError, match=cause):
        fit(network, name, *arguments, **options)
    assert torch.equal(weights(network), before)
    assert network.training


def reused():
    layer = nn.Linear(8, 8)
    return nn.Sequential(layer, nn.Tanh(), layer)


def tied():
    first, second = nn.Linear(8, 8), nn.Linear(8, 8)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second)


def transposed():
    layer = nn.Linear(8, 8)
    layer.weight = nn.Parameter(torch.randn(8, 16).T[::2] / 3)
    return layer


def attention():
    def attend(x, layer):
        tokens = x.reshape(-1, 2, 4)
        return x + layer(tokens, tokens, tokens, need_weights=False)[0].flatten(1)

    return Apply(attend, nn.MultiheadAttention(4, 2, batch_first=True))


def recurrent(kind):
    return Apply(
        lambda x, rnn: 3 * rnn(x.reshape(-1, 2, 4))[0][:, -1], kind(4, 8, batch_first=True)
    )


def checkpointed(reentrant):
    def run(x, layer):
        return checkpoint(layer, x, use_reentrant=reentrant) if x.requires_grad else layer(x)

    return Apply(run, nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)))


def scripted(module):
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return torch.jit.script(module)


LAYERS = {
    "reused": reused,
    "tied": tied,
    "strided": transposed,
    "normalized": lambda: nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.1)),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d()),
    "unused lazy": lambda: Apply(lambda x, _: x, nn.LazyLinear(8)),
    "lstm": partial(recurrent, nn.LSTM),
    "gru": partial(recurrent, nn.GRU),
    "attention": attention,
    "sparse": lambda: Apply(
        lambda x, table: x + table((x[:, 0] > 0).long()), nn.Embedding(2, 8, sparse=True)
    ),
    "weight_norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(8, 8)),
    "spectral_norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 8)),
    "complex": lambda: Apply(
        lambda x, layer: layer(x + 0j).real, nn.Linear(8, 8, dtype=torch.complex64)
    ),
    "checkpoint": partial(checkpointed, False),
    "reentrant checkpoint": partial(checkpointed, True),
    "scripted": lambda: scripted(nn.Linear(8, 8)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_layers(name, layer):
    network = build(LAYERS[layer])
    if name in ("second order", "idgm") and layer == "reentrant checkpoint":
        return assert_refused(network, name, "(?s)twice.*use_reentrant")
    parameters = list(network.parameters())
    fit(network, name)
    assert share(network(X).argmax(1) == Y) > 0.95
    assert all(old is new for old, new in zip(parameters, network.parameters(), strict=True))


def test_a_scripted_network(name):
    with seeded(0):
        network = nn.Sequential()
        network.encoder = nn.Sequential(nn.Linear(3, 8), nn.Sigmoid())
        network = scripted(network.append(nn.Linear(8, 3)))
    if name in ("dibe", "coral"):
        return assert_refused(network, name, "scripted")
    fit(network, name)
    assert share(network(X).argmax(1) == Y) > 0.95


def test_checkpointing_leaves_the_second_order_step_as_it_is():
    plain, saving = (build(partial(checkpointed, False)) for _ in range(2))
    plain.encoder[0][1].function = lambda x, layer: layer(x)
    for network in (plain, saving):
        train(network, DOMAINS, MLDG(inner_lr=0.5, second_order=True), steps=5)
    torch.testing.assert_close(weights(saving), weights(plain))


@pytest.mark.parametrize(
    "context", [torch.no_grad, torch.inference_mode, partial(torch.autocast, "cpu", torch.bfloat16)]
)
def test_contexts_around_the_call(name, context):
    network = build()
    with context():
        network(X)
        fit(network, name, lambda x, y: (x.clone(), y.clone()))
        assert share(network(X).argmax(1) == Y) > 0.95
    assert torch.is_autocast_cache_enabled()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_precisions(name, dtype):
    network = build().to(dtype)
    fit(network, name, lambda x, y: (x.to(dtype), y))
    assert share(network(X.to(dtype)).argmax(1) == Y) > 0.95


def test_steps_too_small_for_bfloat16_add_up():
    network = nn.Linear(1, 1, bias=False).bfloat16()
    nn.init.ones_(network.weight)
    data = {"a": (torch.ones(1, 1).bfloat16(), torch.zeros(1))}
    train(network, data, steps=100, lr=1e-3, schedule="constant", loss=lambda z, _: z)
    assert network.weight.item() == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize(
    "freeze",
    [
        lambda network, norm: norm.eval(),
        lambda network, norm: (norm.requires_grad_(False), network.eval()),
    ],
)
def test_a_frozen_batchnorm_stays_frozen_and_another_does_not(name, freeze):
    network = build(lambda: nn.Sequential(nn.BatchNorm1d(8), nn.BatchNorm1d(8)))
    frozen, live = network.encoder[0][1]
    freeze(network, frozen)
    for _ in range(2):
        before = live.num_batches_tracked.item()
        fit(network, name, steps=2)
        assert not frozen.running_mean.any()
        assert live.num_batches_tracked > before


@pytest.mark.parametrize("name", ["mldg", "second order", "fish", "dibe"])
def test_batchnorm_does_not_hide_the_shift_between_domains(name):
    with seeded(0):
        near, far = torch.randn(2, 300, 3) + torch.tensor([0.0, 3]).reshape(2, 1, 1)
    domains = {"near": (near, near[:, 0] > 0.5), "far": (far, far[:, 0] > 0.5)}
    network = build(partial(nn.BatchNorm1d, 8), outputs=2)
    train(network, domains, VARIANTS[name](), steps=100, lr=0.1, batch_size=64)
    assert share(network(near).argmax(1) == domains["near"][1]) > 0.94


def test_dibe_names_compilation_as_the_cause():
    assert_refused(torch.compile(build(), backend="eager"), "dibe", "compiled")


def focal(z, y):
    logs = z.log_softmax(1).gather(1, y[:, None])
    return -((1 - logs.exp()) ** 2 * logs).mean()


def same(z):
    return z


CLASS_WEIGHTS = torch.tensor([1.0, 2, 0.5])
# What the network makes of its logits, and a loss that reads that.
OUTPUTS = {
    "tuple": (lambda z: (-z, z), lambda out, y: F.cross_entropy(out[1], y)),
    "dict": (lambda z: {"z": z, "n": 1}, lambda out, y: F.cross_entropy(out["z"], y)),
    "object": (lambda z: SimpleNamespace(logits=z), lambda o, y: F.cross_entropy(o.logits, y)),
    "probabilities": (partial(F.softmax, dim=1), lambda p, y: F.nll_loss(p.log(), y)),
    "log-probabilities": (partial(F.log_softmax, dim=1), nn.NLLLoss()),
    "weights": (same, nn.CrossEntropyLoss(CLASS_WEIGHTS)),
    "sum": (same, nn.CrossEntropyLoss(reduction="sum")),
    "none": (same, nn.CrossEntropyLoss(reduction="none")),
    "hand-written": (same, focal),
    "margin": (same, lambda z, y: F.cross_entropy(z - 3 * F.one_hot(y, 3), y)),
}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_outputs_and_losses(name, kind):
    finish, loss = OUTPUTS[kind]
    network = build(finish=finish)
    history = fit(network, name, loss=loss)
    logits = network.decoder[0](network.encoder(X))
    assert kept(history, "validation/accuracy") == share(logits.argmax(1) == Y) > 0.95
    true_loss = loss(network(X), Y).mean().item()
    assert kept(history, "validation/loss") == pytest.approx(true_loss, rel=1e-4)


@pytest.mark.parametrize(
    ("finish", "loss", "label"),
    [
        (same, nn.BCEWithLogitsLoss(), lambda y: y.float()[:, None]),
        (torch.squeeze, lambda z, y: F.binary_cross_entropy_with_logits(z, y.float()), same),
        (torch.sigmoid, lambda p, y: F.binary_cross_entropy(p[:, 0], y.float()), torch.Tensor.long),
    ],
)
def test_one_output_for_two_classes(name, finish, loss, label):
    network = build(outputs=1, finish=finish)
    history = fit(network, name, lambda x, y: (x, label(y == 1)), loss=loss)
    hits = (network.decoder[0](network.encoder(X))[:, 0] > 0) == (Y == 1)
    assert kept(history, "validation/accuracy") == share(hits) > 0.95
    assert kept(history, "validation/accuracy/w") == share(hits[50:])


def test_soft_labels(name):
    network = build()
    history = fit(network, name, lambda x, y: (x, 0.1 + 0.7 * F.one_hot(y, 3)))
    assert kept(history, "validation/accuracy") == share(network(X).argmax(1) == Y) > 0.95


@pytest.mark.parametrize("ignored", [-100, 0])
def test_ignored_labels_count_nowhere(name, ignored):
    def hide(x, y):
        return x, y.masked_fill(y == 0, ignored)

    network, loss = build(), nn.CrossEntropyLoss(ignore_index=ignored)
    # Batches of two rows often hold no label at all.
    history = fit(network, name, hide, loss=loss, batch_size=2, steps=60)
    hits = (network(X).argmax(1) == Y)[Y != 0]
    assert kept(history, "validation/accuracy") == share(hits) > 0.95
    true_loss = loss(network(X), hide(X, Y)[1]).item()
    assert kept(history, "validation/loss") == pytest.approx(true_loss, rel=1e-4)


def test_a_label_for_each_token(name):
    def tokens(x, y):
        return x, torch.stack([y, (y + 1) % 3], dim=1)

    def loss(z, y):
        return F.cross_entropy(z.flatten(0, 1), y.flatten())

    network = build(outputs=6, finish=lambda z: z.reshape(-1, 2, 3))
    if name == "ggd":
        return assert_refused(network, name, "one class a row", tokens, loss=loss)
    history = fit(network, name, tokens, loss=loss)
    hits = network(X).argmax(2) == tokens(X, Y)[1]
    assert kept(history, "validation/accuracy") == share(hits) > 0.95


@pytest.mark.parametrize(
    ("target", "loss"),
    [
        (lambda y: F.one_hot(y, 3).float(), nn.MSELoss()),
        (lambda y: 1 - F.one_hot(y, 3).float(), nn.BCEWithLogitsLoss()),
        (same, lambda z, y: (z.sum(1) - y).square()),
        (
            lambda y: {"class": y, "size": y.float()},
            lambda z, y: F.mse_loss(z[:, 0], y["size"]) + F.mse_loss(z[:, 1], y["class"].float()),
        ),
    ],
    ids=["regression", "multi-label", "counts", "two tasks"],
)
def test_tasks_without_one_class_a_row_have_no_accuracy(name, target, loss):
    def items(x, y):
        return [(row, target(label)) for row, label in zip(x, y, strict=True)]

    network = build()
    if name == "ggd":
        return assert_refused(network, name, "one class a row", items, loss=loss)
    before = loss(network(X), target(Y)).mean()
    history = fit(network, name, items, loss=loss)
    assert kept(history, "validation/loss") < before / 3
    assert not [curve for curve in history.curves if "accuracy" in curve]


@pytest.mark.parametrize(
    ("options", "convert", "cause"),
    [
        ({"finish": lambda z: (z, z)}, lambda x, y: (x, y), "pass loss="),
        ({"outputs": 1}, lambda x, y: (x, (y == 1).float()[:, None]), "pass loss="),
        ({}, lambda x, y: (x, x), "pass loss=|one class a row"),
        ({}, lambda x, y: (x.double(), y), "dtype"),
        ({}, lambda x, y: DataLoader(TensorDataset(x, y), None), "no batch_size"),
        ({}, lambda x, y: ChainDataset([]), "iterable"),
        ({}, lambda x, y: [(torch.ones(3 + i % 2), 0) for i in range(9)], "padded"),
        ({}, lambda x, y: [{"x": x[0], "kind": 0}], "exactly one of label"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(name, options, convert, cause):
    assert_refused(build(partial(nn.BatchNorm1d, 8), **options), name, cause, convert)


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = build().children()

    def forward(self, first, rest):
        return self.decoder(self.encoder(torch.cat([first, rest], dim=1)))


def test_items_of_any_form_train_as_tensors_do(name):
    def rows(make):
        return lambda x, y: [make(row, int(label)) for row, label in zip(x, y, strict=True)]

    forms = [
        (build, lambda x, y: (x, y)),
        (build, lambda x, y: Subset(TensorDataset(x, y.int()), range(len(y)))),
        (build, rows(lambda x, y: (x.numpy(), y))),
        (build, rows(lambda x, y: {"label": y, "image": x})),
        (TwoInputs, rows(lambda x, y: {"rest": x[1:], "y": y, "first": x[:1]})),
    ]
    results = []
    for make, convert in forms:
        network = make()
        fit(network, name, convert, steps=3)
        results.append(weights(network))
    assert all(torch.equal(result, results[0]) for result in results)


def test_a_network_built_in_inference_mode_is_refused():
    with torch.inference_mode(), pytest.raises(InputError, match="built in inference mode"):
        fit(build(), "erm")


@pytest.mark.parametrize("domains", [DOMAINS, {"a": DOMAINS["a"]}])
def test_ggd_with_validation_rows_trains_on_every_training_row_and_no_other(domains):
    seen = []
    network = build()
    network.register_forward_pre_hook(lambda own, x: seen.extend(x if own.training else []))
    train(network, domains, GGD(policy="plain"), validation={"v": (X, Y)}, steps=6, batch_size=20)
    expected = torch.cat([x for x, _ in domains.values()])
    assert torch.equal(torch.cat(seen).unique(dim=0), expected.unique(dim=0))
