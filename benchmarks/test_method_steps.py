"""The cost of a step of each method, against a bare PyTorch loop of that method and against ERM.

The bare loops use nothing of algolearn. They keep no history and check nothing, and have the same
fused optimizer and schedule. All are timed in blocks of steps, in turn, and the best block counts,
so set-up and DIBE's clustering are no part of the figure.
"""

import time
from collections import deque
from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy

from algolearn.methods import DIBE, ERM, GGD, MLDG, EncoderDecoder, Fish, seeded, train

DOMAINS, ROWS, FEATURES, CLASSES, CODE = 6, 8192, 128, 8, 16
BLOCK, BLOCKS, ROUNDS = 25, 4, 6
LIMIT = 1.5

with seeded(0):
    X = torch.randint(-1, 2, (DOMAINS * ROWS, FEATURES)).float()
    Y = X[:, :3].gt(0).long() @ torch.tensor([1, 2, 4])


def network_for(method):
    with seeded(0):
        body = [nn.Linear(FEATURES, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()]
        if isinstance(method, DIBE):
            encoder = nn.Sequential(*body, nn.Linear(128, CODE))
            return EncoderDecoder(encoder, nn.Linear(CODE, CLASSES))
        return nn.Sequential(*body, nn.Linear(128, CLASSES))


def rows_of(domains, size):
    return (ROWS * domains[:, None] + torch.randint(ROWS, (len(domains), size))).flatten()


def loss_on(network, rows):
    return cross_entropy(network(X.index_select(0, rows)), Y.index_select(0, rows))


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def bare_erm(method, network, optimizer, size):
    while True:
        yield descend(optimizer, loss_on(network, torch.randint(len(X), (size,))))


def bare_mldg(method, network, optimizer, size, loss_on=loss_on):
    names, weights = zip(*network.named_parameters(), strict=True)
    saved = [weight.detach().clone() for weight in weights]
    while True:
        order = torch.randperm(DOMAINS)
        first, second = rows_of(order[1:], -(-size // (DOMAINS - 1))), rows_of(order[:1], size)
        loss = loss_on(network, first)
        inner = torch.autograd.grad(loss, weights, create_graph=method.second_order)
        if method.second_order:
            moved = [w.add(g, alpha=-method.inner_lr) for w, g in zip(weights, inner, strict=True)]
            adapted = dict(zip(names, moved, strict=True))
            meta_loss = loss_on(lambda x, w=adapted: functional_call(network, w, x), second)
            yield descend(optimizer, loss + method.meta_weight * meta_loss)
            continue
        with torch.no_grad():
            torch._foreach_copy_(saved, weights)
            torch._foreach_add_(weights, inner, alpha=-method.inner_lr)
        outer = torch.autograd.grad(loss_on(network, second), weights)
        with torch.no_grad():
            torch._foreach_copy_(weights, saved)
        for weight, g, h in zip(weights, inner, outer, strict=True):
            weight.grad = g.add_(h, alpha=method.meta_weight)
        yield optimizer.step()


def bare_fish(method, network, optimizer, size):
    weights = list(network.parameters())
    saved = [weight.detach().clone() for weight in weights]
    while True:
        for rows in rows_of(torch.randperm(DOMAINS), size).split(size):
            descend(optimizer, loss_on(network, rows))
        with torch.no_grad():
            torch._foreach_lerp_(saved, weights, method.meta_lr)
            torch._foreach_copy_(weights, saved)
        yield


def dibe_loss(network, rows):
    z = network.encoder(X.index_select(0, rows))
    task = cross_entropy(network.decoder(z), Y.index_select(0, rows))
    return task + DIBE.binary_weight * (z * (z - 1)).square().sum().log1p(), z


def bare_pretraining(method, network, optimizer, size):
    return bare_mldg(MLDG(), network, optimizer, size, lambda *args: dibe_loss(*args)[0])


def bare_fine_tuning(method, network, optimizer, size):
    while True:
        rows = torch.randint(len(X), (size,))
        loss, z = dibe_loss(network, rows)
        squared = torch.pdist(z).square() + method.eps
        same = torch.pdist(Y[rows, None].float()) == 0
        pairs = torch.where(same, squared, (method.margin - squared.sqrt()).relu().square())
        yield descend(optimizer, loss + method.contrastive_weight * pairs.mean())


def bare_ggd(method, network, optimizer, size):
    kept = len(X) - ROWS
    by_class, counts = kept + Y[kept:].argsort(), Y[kept:].bincount()
    starts = counts.cumsum(0) - counts

    def draw():
        rows = torch.randint(kept, (size,))
        labels = Y[rows]
        return rows, by_class[starts[labels] + (torch.rand(size) * counts[labels]).long()]

    window, last_ratio = deque([draw()], 2), 0.0
    while True:
        window.append(draw())
        (first, first_partners), (second, second_partners) = window
        with torch.no_grad():
            x = X.index_select(0, torch.cat([first, second, first_partners, second_partners]))
            logits = network(x).view(4, size, CLASSES)
            logs = logits.mT.double().contiguous().log_softmax(1).log_softmax(2)
            seen, unseen = logs[:2], logs[2:]
            v = (unseen.exp() * (unseen - seen)).sum(2).max()
            cross = seen.exp() @ seen.mT
            divergence = cross.diagonal(0, 1, 2)[..., None] - cross
            i = divergence.amin(0).sum() / (CLASSES * (CLASSES - 1)) + 1e-6
            ratio = float(v * (i + 1) / i)
            lower = bool(cross_entropy(logits[0], Y[first]) < cross_entropy(logits[1], Y[second]))
        take_first = lower == (ratio < last_ratio)
        if torch.rand(()) < method.epsilon:
            take_first = torch.rand(()) < 0.5
        last_ratio = ratio
        yield descend(optimizer, loss_on(network, first if take_first else second))


def bare_step_time(method, loop):
    network, lr = network_for(method), method.default_lr
    if getattr(method, "inner", "") == "sgd":
        optimizer = torch.optim.SGD(network.parameters(), lr, foreach=True)
    else:
        optimizer = torch.optim.Adam(network.parameters(), lr, fused=True)
    total = BLOCK * BLOCKS
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, total, cycle_momentum=False)
    steps, times = loop(method, network, optimizer, method.default_batch_size), []
    for _ in range(BLOCKS):
        for _ in range(BLOCK):
            next(steps)
            schedule.step()
        times.append(time.process_time())
    return best_block(times)


def step_time(method, phase=0):
    times, phases = [], 2 if isinstance(method, DIBE) else 1
    train(
        network_for(method),
        dict(enumerate(zip(X.split(ROWS), Y.split(ROWS), strict=True))),
        method,
        steps=BLOCK * BLOCKS * phases,
        record_every=BLOCK,
        progress=lambda *_: times.append(time.process_time()),
    )
    return best_block(times[phase * BLOCKS : (phase + 1) * BLOCKS])


def best_block(times):
    return min(after - before for before, after in pairwise(times)) / BLOCK


CASES = {
    "erm": (ERM(), bare_erm, 0),
    "mldg": (MLDG(), bare_mldg, 0),
    "mldg second order": (MLDG(second_order=True), bare_mldg, 0),
    "fish": (Fish(), bare_fish, 0),
    "fish sgd": (Fish(inner="sgd"), bare_fish, 0),
    "dibe pretraining": (DIBE(pretraining_share=0.5), bare_pretraining, 0),
    "dibe fine-tuning": (DIBE(pretraining_share=0.5), bare_fine_tuning, 1),
    "ggd": (GGD(), bare_ggd, 0),
}


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.benchmark(group="methods: a short training")
@pytest.mark.parametrize("case", CASES)
def test_a_step_costs_little_more_than_in_a_bare_loop(case, benchmark, report, one_thread):
    method, loop, phase = CASES[case]
    ours, bare, erm = [], [], []

    def peers():
        bare.append(bare_step_time(method, loop))
        erm.append(step_time(ERM()))

    benchmark.pedantic(lambda: ours.append(step_time(method, phase)), setup=peers, rounds=ROUNDS)
    step = min(ours)
    report(ms_a_step=1e3 * step, to_bare_loop=step / min(bare), to_erm=step / min(erm))
    assert step <= LIMIT * min(bare)
