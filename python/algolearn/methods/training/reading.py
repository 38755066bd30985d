"""Reads the items of datasets into batches, in this process or in worker processes."""

import pickle
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import ConcatDataset, DataLoader, Dataset, default_collate

from algolearn.errors import InputError
from algolearn.methods.training.items import item_keys, real_type, with_reals
from algolearn.methods.training.loaders import Loading
from algolearn.methods.training.structures import NotByRowError, join_rows, leaves, map_tensors

_UNEQUAL = (
    "the items cannot be stacked into a batch: {}. They must hold tensors, arrays or numbers, "
    "padded to one shape, or come in a DataLoader whose collate_fn pads them"
)


class Reader:
    """Gives `[*inputs, target]` for any rows of several datasets, numbered one after another."""

    def __init__(
        self, datasets: Mapping[str, Dataset[Any]], network: nn.Module, loading: Loading
    ) -> None:
        self._items: ConcatDataset[Any] = ConcatDataset(datasets.values())
        self._collate = loading.collate
        self._real = real_type(network)
        firsts = {name: dataset[0] for name, dataset in datasets.items()}
        if self._collate is not None:
            firsts = {name: self._collate([item]) for name, item in firsts.items()}
        self._keys = [item_keys(name, item, network) for name, item in firsts.items()]
        parts = {
            name: [item[key] for key in keys]
            for (name, item), keys in zip(firsts.items(), self._keys, strict=True)
        }
        if self._collate is None:
            _check_alike(parts)
        self._from_tensors = [
            any(map(torch.is_tensor, leaves(part))) for part in next(iter(parts.values()))
        ]

    def __getitem__(self, rows: Sequence[int]) -> Any:
        """A worker's share of a batch."""
        if self._collate is None:
            return self.read(rows)
        # Sent as they are, the tensors would each take a file handle, and a row of a table would
        # bring the whole table along.
        return pickle.dumps(map_tensors(Tensor.clone, [self._items[row] for row in rows]))

    def join(self, shares: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
        """The batch of which workers have read these shares."""
        if self._collate is not None:
            return self._collated([item for share in shares for item in pickle.loads(share)])
        try:
            return list(join_rows(shares, sizes))
        except NotByRowError as error:
            raise InputError(_UNEQUAL.format(error)) from error

    def read(self, rows: Sequence[int]) -> list[Any]:
        items = [self._items[row] for row in rows]
        if self._collate is not None:
            return self._collated(items)
        owners = np.searchsorted(self._items.cumulative_sizes, rows, side="right").tolist()
        parts = [
            [item[key] for key in self._keys[owner]]
            for item, owner in zip(items, owners, strict=True)
        ]
        try:
            columns = default_collate(parts)
        except (RuntimeError, TypeError) as error:
            raise InputError(_UNEQUAL.format(error)) from error
        convert = partial(with_reals, real=self._real)
        return [
            column if from_tensors else map_tensors(convert, column)
            for column, from_tensors in zip(columns, self._from_tensors, strict=True)
        ]

    def _collated(self, items: list[Any]) -> list[Any]:
        assert self._collate is not None
        batch = self._collate(items)
        return [batch[key] for key in self._keys[0]]


class ReaderPool:
    """Processes that each read a share of every batch. They end with this object."""

    def __init__(self, reader: Any, loading: Loading) -> None:
        self._reader, self._count = reader, loading.workers
        # The loader's sampler, which is filled anew for each batch.
        self._shares: list[list[int]] = []
        self._loader = DataLoader(
            reader,
            batch_size=None,
            sampler=self._shares,
            num_workers=loading.workers,
            collate_fn=_unchanged,
            worker_init_fn=partial(_set_up, loading.worker_set_ups),
            multiprocessing_context=loading.context,
            # The workers' seeds follow the training's, and use up none of its random numbers.
            generator=torch.Generator().manual_seed(torch.initial_seed()),
            persistent_workers=True,
        )

    def read(self, rows: Sequence[int]) -> list[Any]:
        shares = np.array_split(rows, min(self._count, len(rows)))
        self._shares[:] = [share.tolist() for share in shares]
        batch: list[Any] = self._reader.join(list(self._loader), list(map(len, shares)))
        return batch


def _unchanged(share: Any) -> Any:
    return share


def _set_up(functions: Sequence[Any], worker: int) -> None:
    for function in functions:
        function(worker)


def _check_alike(items: Mapping[str, Any]) -> None:
    shapes = {
        name: [tuple(np.shape(part)) for part in leaves(item)] for name, item in items.items()
    }
    first = next(iter(shapes))
    for name, own in shapes.items():
        if own != shapes[first]:
            raise InputError(
                f"rows of domain {first!r} have the shapes {shapes[first]}, "
                f"but rows of domain {name!r} have {own}"
            )
