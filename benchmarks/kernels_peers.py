"""What a user would write or install instead of the kernels, and the data that all are timed on."""

import math

import numpy as np
import torch


def kde_data(size, dtype, width=9):
    """Correlated normal points, and as many queries from the same distribution."""
    rng = np.random.default_rng(0)
    mixing = np.eye(width) + 0.2 * rng.normal(size=(width, width))
    return (rng.normal(size=(2, size, width)) @ mixing).astype(dtype)


def loss_data(rows, width, device="cpu", dtype=torch.float32):
    """Codes in the unit cube, as from a sigmoid, so that many pairs lie within the margin."""
    generator = torch.Generator().manual_seed(0)
    z = torch.rand(rows, width, generator=generator).to(device, dtype).requires_grad_()
    return z, torch.randint(8, (rows,), generator=generator).to(device)


def whitened(kde, points, queries):
    """Points and queries under which the kernel is a unit normal, and the log of the normalizer."""
    root = np.linalg.cholesky(kde.covariance)
    log_norm = np.log(np.diag(root) * math.sqrt(2 * math.pi)).sum() + math.log(len(points))
    inverse = np.linalg.inv(root).T
    return (
        (points @ inverse).astype(points.dtype),
        (queries @ inverse).astype(points.dtype),
        log_norm,
    )


def torch_logpdf(points, queries, log_norm, chunk):
    """Chunked addmm and logsumexp, on whitened tensors."""
    bias, columns = -0.5 * points.square().sum(1), points.T.contiguous()
    sums = [torch.addmm(bias, part, columns).logsumexp(1) for part in queries.split(chunk)]
    return torch.cat(sums) - 0.5 * queries.square().sum(1) - log_norm


def torch_logpdf_and_gradient(points, queries, log_norm, chunk):
    """`torch_logpdf` under autograd, a chunk at a time, so that no matrix of all pairs is kept."""
    bias, columns = -0.5 * points.square().sum(1), points.T.contiguous()
    sums, means = [], []
    for part in queries.split(chunk):
        part = part.detach().requires_grad_()
        log_sums = torch.addmm(bias, part, columns).logsumexp(1)
        sums.append(log_sums.detach())
        means.append(torch.autograd.grad(log_sums.sum(), part)[0])
    return torch.cat(sums) - 0.5 * queries.square().sum(1) - log_norm, torch.cat(means) - queries


def torch_logpdf_and_gradient_by_hand(points, queries, log_norm, chunk):
    """The same without autograd, in place and with one exp a pair."""
    bias, columns = -0.5 * points.square().sum(1), points.T.contiguous()
    sums, means = [], []
    for part in queries.split(chunk):
        terms = torch.addmm(bias, part, columns)
        peaks = terms.amax(1, keepdim=True)
        totals = terms.sub_(peaks).exp_().sum(1, keepdim=True)
        sums.append((totals.log() + peaks)[:, 0])
        means.append(terms @ points / totals)
    return torch.cat(sums) - 0.5 * queries.square().sum(1) - log_norm, torch.cat(means) - queries


def logpdf_and_gradient(kde, queries):
    queries = queries.detach().requires_grad_()
    values = kde.logpdf(queries)
    return values.detach(), torch.autograd.grad(values.sum(), queries)[0]


def pdist_loss(labels, margin=1.5):
    """The torch.pdist form. Which pairs agree is worked out beforehand, and so is not timed."""
    i, j = torch.triu_indices(len(labels), len(labels), 1, device=labels.device)
    same = labels[i] == labels[j]

    def loss(z):
        distances = torch.pdist(z)
        return torch.where(same, distances, (margin - distances).relu()).square().mean()

    return loss


def with_gradient(loss, z):
    value = loss(z)
    return value.detach(), torch.autograd.grad(value, z)[0]
