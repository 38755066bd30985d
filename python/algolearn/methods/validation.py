"""The loss and accuracy of a network on held-out domains."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from algolearn.methods.data import Domains
from algolearn.methods.losses import Loss
from algolearn.methods.modes import evaluating
from algolearn.methods.predictions import read_output

# The most rows, and numbers of output, that the loss is given as one batch.
_JOINED_ROWS = 16_384
_JOINED_NUMBERS = 2**26


def validate(network: nn.Module, domains: Domains, loss: Loss) -> dict[str, float]:
    """The loss, and the accuracies if the loss scores exactly one prediction of classes.

    With class weights, ignored labels or a sum, the loss of all rows is not the mean over batches.
    So it is taken on the joined outputs, unless they are too large or have no row-by-row form.
    """
    right: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    classifies, joinable = True, len(domains.rows()) <= _JOINED_ROWS
    results, sizes, numbers = [], [], 0
    total, scored = 0.0, 0
    with evaluating(network):
        for domain, name in enumerate(domains.names):
            for inputs, target, rows in domains.chunks(domains.rows(domain)):
                output = network(*inputs)
                value, predictions = read_output(loss, output, target, len(rows))
                classifies &= len(predictions) == 1
                if classifies:
                    right[name] += predictions[0].right
                    counted[name] += predictions[0].counted
                # The mean over no labels is NaN.
                if not predictions or any(prediction.counted for prediction in predictions):
                    total += float(value) * len(rows)
                    scored += len(rows)
                numbers += _count_numbers(output)
                joinable &= numbers <= _JOINED_NUMBERS
                if joinable:
                    results.append((output, target))
                    sizes.append(len(rows))
        joined = _join(results, sizes) if joinable and len(results) > 1 else None
        mean = total / scored if scored else torch.nan
        scores = {"validation/loss": mean if joined is None else float(loss(*joined))}
    if classifies and counted.total():
        scores["validation/accuracy"] = right.total() / counted.total()
        scores |= {f"validation/accuracy/{name}": right[name] / n for name, n in (+counted).items()}
    return scores


def _count_numbers(output: Any) -> int:
    parts = tree_leaves(getattr(output, "__dict__", None) or output)
    return sum(part.numel() for part in parts if isinstance(part, Tensor))


def _join(batches: Sequence[Any], sizes: list[int]) -> Any:
    """The batches as one of the same structure, or None if some part is not laid out by row."""

    def join(*parts: Any) -> Any:
        first = parts[0]
        if first is None:
            return None
        if isinstance(first, Tensor):
            if [part.shape for part in parts] != [(size, *first.shape[1:]) for size in sizes]:
                raise ValueError
            return torch.cat(parts)
        whole = copy(first)
        vars(whole).update(tree_map(join, *map(vars, parts)))
        return whole

    try:
        return tree_map(join, *batches)
    except (TypeError, ValueError):
        return None
