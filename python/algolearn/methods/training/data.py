"""The rows of several domains under one numbering, and batches drawn from them."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.methods.training.items import DomainData, as_dataset, named_domains, real_type
from algolearn.methods.training.loaders import loading_of
from algolearn.methods.training.reading import Reader, ReaderPool
from algolearn.methods.training.structures import leaves, map_tensors

Rows: TypeAlias = NDArray[np.int64]

# The most rows in one forward pass when nothing is backpropagated.
CHUNK = 1024

# The rows on which a caller's collate_fn shows whether it keeps their order.
_PROBED = 32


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
        domains: DomainData,
        network: nn.Module,
        device: torch.device,
        chunk: int = CHUNK,
        workers: int | None = None,
    ) -> None:
        named, real = named_domains(domains), real_type(network)
        datasets: dict[str, Any] = {name: as_dataset(name, named[name], real) for name in named}
        if workers is not None:
            workers = check_count(workers, "workers", least=0)
        self._loading = loading_of(named, workers)
        self._reader = Reader(datasets, network, self._loading)
        self._workers: ReaderPool | None = None
        self.names = list(named)
        self.sizes = list(map(len, datasets.values()))
        # Whether a caller's function makes the batches, which may then differ in shape.
        self.collated = self._loading.collate is not None
        self._chunk = chunk
        self._device = device
        self._bounds = list(accumulate(self.sizes, initial=0))
        self._columns: list[Tensor] | None = None
        # A subclass of TensorDataset may transform its items.
        tables = [own.tensors for own in datasets.values() if type(own) is TensorDataset]
        if len(tables) == len(datasets) and not self.collated:
            self._columns = [
                (torch.cat(parts) if len(parts) > 1 else parts[0]).detach().to(device)
                for parts in zip(*tables, strict=True)
            ]

    def __len__(self) -> int:
        return len(self.names)

    def close(self) -> None:
        """End the worker processes."""
        self._workers = None

    def rows(self, domain: int | None = None) -> Rows:
        """The rows of the domain with this index, or of all domains."""
        if domain is None:
            return np.arange(self._bounds[-1])
        return np.arange(self._bounds[domain], self._bounds[domain + 1])

    def batch(self, rows: Rows) -> Batch:
        if self._columns is None:
            *inputs, target = map_tensors(partial(send, device=self._device), self._read(rows))
        else:
            index = send(torch.from_numpy(rows), self._device)
            *inputs, target = (column.index_select(0, index) for column in self._columns)
        return Batch(tuple(inputs), _as_target(target), rows)

    def chunks(self, rows: Rows) -> Iterator[Batch]:
        """These rows in order, in batches of bounded size."""
        # Equal parts leave no last batch of one row, which `squeeze` would take apart.
        for part in np.array_split(rows, -(-len(rows) // self._chunk)):
            yield self.batch(part)

    @cached_property
    def keep_order(self) -> bool:
        """Whether a batch has its rows in the order asked for. A collate_fn may sort them."""
        if not self.collated:
            return True
        rows = np.linspace(0, self._bounds[-1] - 1, _PROBED).astype(np.int64)
        targets = (leaves(self.batch(order).target) for order in (rows, rows[::-1]))
        return all(
            isinstance(ahead, Tensor) and ahead.ndim > 0 and ahead.equal(back.flip(0))
            for ahead, back in zip(*targets, strict=True)
        )

    def check_order(self, method: str) -> None:
        if not self.keep_order:
            raise InputError(
                f"{method} must know which row is which, so it needs a collate_fn that gives "
                "each item's target in that item's place: one that neither sorts nor mixes them"
            )

    def _read(self, rows: Rows) -> list[Any]:
        if not self._loading.workers:
            return self._reader.read(rows.tolist())
        if self._workers is None:
            self._workers = ReaderPool(self._reader, self._loading)
        return self._workers.read(rows.tolist())


def send(values: Tensor, device: torch.device) -> Tensor:
    """The tensor on the device, without waiting for the work that a GPU has queued.

    Only a copy from pinned memory joins that queue. PyTorch keeps the memory until it is done.
    """
    if device.type == "cuda" and values.is_cpu and not values.is_sparse:
        return values.contiguous().pin_memory().to(device, non_blocking=True)
    return values.to(device)


def _as_target(target: Any) -> Any:
    """PyTorch's losses take class numbers in 64 bits only."""
    narrow = (torch.uint8, torch.int8, torch.int16, torch.int32)
    return target.long() if isinstance(target, Tensor) and target.dtype in narrow else target
