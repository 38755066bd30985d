"""What a user would write or install instead of the kernels, and the data that all are timed on."""

import math

import numpy as np
import torch
from torch.nn.functional import pad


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


def gram_loss(z, labels, margin=1.5):
    """The loss from one matrix product, which is the form to give to torch.compile."""
    norms = z.square().sum(1)
    return _loss_of_squares((norms[:, None] + norms - 2 * z @ z.T).relu(), labels, margin)


def difference_loss(z, labels, margin=1.5):
    """A column at a time. For few columns, torch.compile needs no matrix of all pairs for this."""
    return _loss_of_squares(_squared_distances(z, z), labels, margin)


def _squared_distances(left, right):
    return sum((a[:, None] - b).square() for a, b in zip(left.T, right.T, strict=True))


def _loss_of_squares(squares, labels, margin):
    shortfalls = (margin - squares.clamp_min(1e-30).sqrt()).relu()
    terms = torch.where(labels[:, None] == labels, squares, shortfalls.square())
    return terms.sum() / (len(labels) * (len(labels) - 1))


def keops_loss(z, labels, margin=1.5):
    from pykeops.torch import Vi, Vj

    codes, squares = labels.to(z.dtype)[:, None], Vi(z).sqdist(Vj(z))
    same = (0.5 - (Vi(codes) - Vj(codes)).abs()).step()
    terms = same * squares + (1 - same) * (margin - squares.sqrt()).relu().square()
    return terms.sum(1).sum() / (len(z) * (len(z) - 1))


# Each of the following takes whitened points and queries. It gives the log of the sum of
# exp(-distance² / 2) for each query, or if `gradient`, only the gradient of that.


def attention_sums(points, queries, gradient):
    """Fused attention gives the log-sum-exp of its scores. The keys get a column of -|x|² / 2."""
    width = points.shape[1]
    padding = (0, -(width + 1) % 4)  # The GPU's kernel reads 16 bytes at a time.
    keys = pad(torch.cat([points, -0.5 * points.square().sum(1, keepdim=True)], 1), padding)
    asked, keys = pad(pad(queries, (0, 1), value=1), padding)[None, None], keys[None, None]
    if queries.is_cuda:
        values = keys if gradient else keys[..., :4].contiguous()
        attend = torch.ops.aten._scaled_dot_product_efficient_attention
        means, log_sums, *_ = attend(asked, keys, values, None, True, scale=1)
    else:
        attend = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        means, log_sums = attend(asked, keys, keys, scale=1)
    if gradient:
        return means[0, 0, :, :width] - queries
    return log_sums[0, 0, : len(queries)] - 0.5 * queries.square().sum(1)


def keops_sums(points, queries, gradient):
    from pykeops.torch import Vi, Vj

    exponents = Vi(queries).sqdist(Vj(points)) / -2
    if gradient:
        return exponents.sumsoftmaxweight(Vj(points), axis=1) - queries
    return exponents.logsumexp(axis=1)[:, 0]


def gram_sums(points, queries, gradient):
    scores = queries @ points.T - 0.5 * points.square().sum(1)
    if gradient:
        return scores.softmax(1) @ points - queries
    return scores.logsumexp(1) - 0.5 * queries.square().sum(1)


def difference_sums(points, queries, gradient):
    exponents = -0.5 * _squared_distances(queries, points)
    if gradient:
        weights = exponents.softmax(1)
        return torch.stack([(weights * column).sum(1) for column in points.T], 1) - queries
    return exponents.logsumexp(1)


def in_chunks(sums, chunk):
    return lambda points, queries, gradient: torch.cat(
        [sums(points, part, gradient) for part in queries.split(chunk)]
    )
