"""The loss and accuracy of a network on held-out domains."""

from collections import Counter
from contextlib import suppress

import torch
from torch import nn

from algolearn.methods.data import Domains
from algolearn.methods.losses import Loss
from algolearn.methods.modes import evaluating
from algolearn.methods.predictions import read_output
from algolearn.methods.structures import NotByRowError, count_numbers, join_rows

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
                numbers += count_numbers(output)
                joinable &= numbers <= _JOINED_NUMBERS
                if joinable:
                    results.append((output, target))
                    sizes.append(len(rows))
        scores = {"validation/loss": total / scored if scored else torch.nan}
        if joinable and len(results) > 1:
            with suppress(NotByRowError):
                scores["validation/loss"] = float(loss(*join_rows(results, sizes)))
    if classifies and counted.total():
        scores["validation/accuracy"] = right.total() / counted.total()
        scores |= {f"validation/accuracy/{name}": right[name] / n for name, n in (+counted).items()}
    return scores
