"""Validation batches that have the label sequence of a training batch."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from algolearn.errors import InputError
from algolearn.methods.training.data import Batch, Domains, Rows
from algolearn.methods.training.losses import are_probabilities
from algolearn.rows import number_rows

# Gives an integer, or a row of integers, for each row of a batch. Partners agree in these.
Key: TypeAlias = Callable[[Batch], Tensor]


def label_and_context(batch: Batch) -> Tensor:
    """The target, and each input that is one integer a row, since such an input may set a mask."""
    context = [
        x.long()
        for x in batch.inputs
        if isinstance(x, Tensor) and x.ndim == 1 and not x.is_floating_point()
    ]
    return torch.stack([_class_numbers(batch.target), *context], dim=1)


def _class_numbers(target: object) -> Tensor:
    if isinstance(target, Tensor) and target.ndim <= 2:
        columns = target.reshape(len(target), -1)
        if columns.shape[1] == 1 and (columns == columns.long()).all():
            return columns[:, 0].long()
        if are_probabilities(columns):
            return columns.float().argmax(1)
    raise InputError(
        "the generalization ratio needs one class a row: targets that are class numbers, or a "
        "probability for each class"
    )


def number_keys(key: Key, *sources: Domains) -> list[Rows]:
    """For each source, a number for each of its rows: equal numbers stand for equal keys."""
    tables = [
        np.concatenate([key(batch).cpu().numpy() for batch in source.chunks(source.rows())])
        for source in sources
    ]
    table = np.concatenate(tables)
    numbers = number_rows(table.reshape(len(table), -1).T)[0]
    return np.split(numbers, np.cumsum([len(part) for part in tables[:-1]], dtype=int))


class Pair(NamedTuple):
    """A training batch and its partners. Where `paired` is false, the partner is a filler."""

    training: Batch
    validation: Batch
    paired: NDArray[np.bool_]


class Partners:
    """Finds, for each training row, a random validation row with the same key."""

    def __init__(
        self, training_keys: Rows, validation: Domains, rows: Rows, validation_keys: Rows
    ) -> None:
        order = np.argsort(validation_keys[rows], kind="stable")
        self._validation = validation
        self._rows = rows[order]
        counts = np.bincount(validation_keys[rows], minlength=training_keys.max() + 1)
        self._keys = training_keys
        self._counts = counts
        self._starts = np.where(counts > 0, np.cumsum(counts) - counts, 0)

    def check(self, training_rows: Rows) -> None:
        if not self._counts[self._keys[training_rows]].any():
            raise InputError(
                "no validation row has the label (and the integer inputs) of any training row, so "
                "the two cannot be compared; use another validation domain, or set pair_on"
            )

    def pair(self, batch: Batch, rng: np.random.Generator) -> Pair:
        keys = self._keys[batch.rows]
        counts = self._counts[keys]
        places = self._starts[keys] + (rng.random(len(keys)) * counts).astype(np.int64)
        return Pair(batch, self._validation.batch(self._rows[places]), counts > 0)
