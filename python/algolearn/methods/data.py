"""The rows of several domains under one numbering, and batches drawn from them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import ConcatDataset, TensorDataset, default_collate

from algolearn.errors import InputError
from algolearn.methods.items import Data, as_dataset, item_keys

Rows: TypeAlias = NDArray[np.int64]

# The most rows in one forward pass when nothing is backpropagated.
CHUNK = 1024


class Batch(NamedTuple):
    """Arguments for the network, the targets, and where each row stands among all the domains."""

    # Tensors, unless the items hold tuples or dicts of them.
    inputs: tuple[Any, ...]
    target: Any
    rows: Rows


class Accompanied(Batch):
    """A batch from some domains, with rows of the others for BatchNorm to see beside it."""

    company: Batch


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
    dataset is read item by item, since it may augment its items or not fit in memory. The
    names of the `network`'s arguments order the inputs of an item that is a dict.
    """

    def __init__(
        self,
        domains: Mapping[str, Data],
        network: nn.Module,
        device: torch.device,
        chunk: int = CHUNK,
    ) -> None:
        if not isinstance(domains, Mapping) or not domains:
            raise InputError("domains must map at least one name to a dataset or to tensors")
        datasets = [as_dataset(name, data) for name, data in domains.items()]
        self.names = [str(name) for name in domains]
        firsts = dict(zip(self.names, (dataset[0] for dataset in datasets), strict=True))
        self._keys = [item_keys(name, item, network) for name, item in firsts.items()]
        _check_alike(
            self.names,
            [
                [item[key] for key in keys]
                for item, keys in zip(firsts.values(), self._keys, strict=True)
            ],
        )
        self._chunk = chunk
        self._device = device
        self._dataset: ConcatDataset[Any] = ConcatDataset(datasets)
        self._bounds = [0, *self._dataset.cumulative_sizes]
        self.sizes: list[int] = np.diff(self._bounds).tolist()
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
            *inputs, target = self._collate(rows)
        else:
            index = torch.from_numpy(rows).to(self._device)
            *inputs, target = (column.index_select(0, index) for column in self._columns)
        return Batch(tuple(inputs), _as_target(target), rows)

    def chunks(self, rows: Rows) -> Iterator[Batch]:
        """These rows in order, in batches of bounded size."""
        # Equal parts leave no last batch of one row, which `squeeze` would take apart.
        for part in np.array_split(rows, -(-len(rows) // self._chunk)):
            yield self.batch(part)

    def _collate(self, rows: Rows) -> Any:
        owners = np.searchsorted(self._bounds, rows, side="right") - 1
        items = []
        for row, owner in zip(rows.tolist(), owners.tolist(), strict=True):
            item = self._dataset[row]
            items.append([item[key] for key in self._keys[owner]])
        try:
            columns = default_collate(items)
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"the items cannot be stacked into a batch: {error}. "
                "They must hold tensors, arrays or numbers, padded to one shape"
            ) from error
        return tree_map_only(Tensor, lambda column: column.to(self._device), columns)


def _as_target(target: Any) -> Any:
    """PyTorch's losses take class numbers in 64 bits only."""
    narrow = (torch.uint8, torch.int8, torch.int16, torch.int32)
    return target.long() if isinstance(target, Tensor) and target.dtype in narrow else target


def _check_alike(names: list[str], items: Sequence[Any]) -> None:
    shapes = [[tuple(np.shape(part)) for part in tree_leaves(item)] for item in items]
    for name, own in zip(names, shapes, strict=True):
        if own != shapes[0]:
            raise InputError(
                f"rows of domain {names[0]!r} have the shapes {shapes[0]}, "
                f"but rows of domain {name!r} have {own}"
            )
