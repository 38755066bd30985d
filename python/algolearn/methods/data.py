"""The rows of several domains under one numbering, and batches drawn from them."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import ConcatDataset, Dataset, TensorDataset, default_collate

from algolearn.errors import InputError

# One domain: tensors `(*inputs, target)`, or a dataset whose items have that form.
Data: TypeAlias = Dataset[Any] | Sequence[Tensor]
Rows: TypeAlias = NDArray[np.int64]

# Rows in one forward pass when nothing is backpropagated.
CHUNK = 1024


class Batch(NamedTuple):
    """Arguments for the network, the targets, and where each row stands among all the domains."""

    inputs: tuple[Tensor, ...]
    target: Tensor
    rows: Rows


class Shuffle:
    """Hands out some rows without end, each of them once in every pass."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        self._rows = rows
        self._rng = rng
        self._waiting = rows[:0]

    def take(self, count: int) -> Rows:
        while len(self._waiting) < count:
            self._waiting = np.concatenate([self._waiting, self._rng.permutation(self._rows)])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken


class Domains:
    """Named domains, their rows numbered one domain after another.

    Tensors are joined on the device, so that a batch is one gather for each of them. Any other
    dataset is read item by item, since it may augment its items or not fit in memory.
    """

    def __init__(self, domains: Mapping[str, Data], device: torch.device) -> None:
        if not isinstance(domains, Mapping) or not domains:
            raise InputError("domains must map at least one name to a dataset or to tensors")
        datasets = [_as_dataset(name, data) for name, data in domains.items()]
        self.names = [str(name) for name in domains]
        _check_alike(self.names, datasets)
        self._device = device
        self._dataset: ConcatDataset[Any] = ConcatDataset(datasets)
        self._bounds = [0, *self._dataset.cumulative_sizes]
        self._columns: list[Tensor] | None = None
        # A subclass of TensorDataset may transform its items.
        tables = [dataset.tensors for dataset in datasets if type(dataset) is TensorDataset]
        if len(tables) == len(datasets):
            self._columns = [
                (torch.cat(parts) if len(parts) > 1 else parts[0]).detach().to(device)
                for parts in zip(*tables, strict=True)
            ]

    def __len__(self) -> int:
        return len(self.names)

    def rows(self, domain: int | None = None) -> Rows:
        """The rows of the domain with this index, or of all domains."""
        if domain is None:
            return np.arange(self._bounds[-1])
        return np.arange(self._bounds[domain], self._bounds[domain + 1])

    def batch(self, rows: Rows) -> Batch:
        if self._columns is None:
            items = default_collate([self._dataset[row] for row in rows.tolist()])
            *inputs, target = (column.to(self._device) for column in items)
        else:
            index = torch.from_numpy(rows).to(self._device)
            *inputs, target = (column.index_select(0, index) for column in self._columns)
        return Batch(tuple(inputs), target if target.is_floating_point() else target.long(), rows)

    def chunks(self, rows: Rows) -> Iterator[Batch]:
        """These rows in order, in batches of bounded size."""
        for start in range(0, len(rows), CHUNK):
            yield self.batch(rows[start : start + CHUNK])


def _as_dataset(name: str, data: Data) -> Dataset[Any]:
    if isinstance(data, tuple | list) and all(isinstance(part, Tensor) for part in data):
        lengths = [len(part) if part.ndim else 0 for part in data]
        if len(set(lengths)) > 1:
            raise InputError(f"the tensors of domain {name!r} differ in length: {lengths}")
        if len(data) < 2:
            raise InputError(f"domain {name!r} needs at least two tensors: inputs and a target")
        data = TensorDataset(*data)
    if not isinstance(data, Dataset) or not isinstance(data, Sized):
        raise InputError(
            f"domain {name!r} must be a tuple of tensors (*inputs, target) "
            "or a torch Dataset with a length"
        )
    if len(data) == 0:
        raise InputError(f"domain {name!r} has no rows")
    return data


def _check_alike(names: list[str], datasets: list[Dataset[Any]]) -> None:
    shapes = []
    for name, dataset in zip(names, datasets, strict=True):
        item = dataset[0]
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise InputError(f"the items of domain {name!r} must be tuples (*inputs, target)")
        shapes.append([tuple(np.shape(part)) for part in item])
        if shapes[-1] != shapes[0]:
            raise InputError(
                f"rows of domain {names[0]!r} have the shapes {shapes[0]}, "
                f"but rows of domain {name!r} have {shapes[-1]}"
            )
