"""What the methods take from a caller's DataLoaders.

A method decides which rows of which domains meet in a batch, so it cannot iterate over a loader.
It takes the loader's rows, batch size, `collate_fn` and workers, and draws the batches itself.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    SubsetRandomSampler,
    default_collate,
)

from algolearn.errors import InputError


class Loading(NamedTuple):
    """How the items of some domains become batches. With no `collate` they are stacked."""

    collate: Callable[[list[Any]], Any] | None
    workers: int
    worker_set_ups: tuple[Callable[[int], None], ...]
    context: Any


def loading_of(domains: Mapping[str, Any], workers: int | None) -> Loading:
    loaders = _loaders(domains)
    collates = [
        data.collate_fn if isinstance(data, DataLoader) else default_collate
        for data in domains.values()
    ]
    for name, collate in zip(domains, collates, strict=True):
        if collate != collates[0]:
            raise InputError(
                f"domains {next(iter(domains))!r} and {name!r} differ in their collate_fn, but a "
                "batch has rows of both: make one function, and give it to every DataLoader"
            )
    if workers is None:
        workers = max((loader.num_workers for loader in loaders), default=0)
    set_ups = [loader.worker_init_fn for loader in loaders if loader.worker_init_fn]
    return Loading(
        None if collates[0] is default_collate else collates[0],
        workers,
        tuple(dict.fromkeys(set_ups)),
        loaders[0].multiprocessing_context if loaders else None,
    )


def loader_batch_sizes(domains: Mapping[str, Any]) -> list[int]:
    """The distinct batch sizes of the loaders among these domains, in ascending order."""
    return sorted({loader.batch_size for loader in _loaders(domains) if loader.batch_size})


def loader_dataset(name: str, loader: DataLoader[Any]) -> Any:
    """The items that a loader visits, if it visits each once in a pass."""
    dataset: Any = loader.dataset
    sampler: Any = loader.sampler
    if isinstance(dataset, IterableDataset):
        return dataset
    if loader.batch_size is None or type(loader.batch_sampler) is not BatchSampler:
        raise InputError(
            f"the DataLoader of domain {name!r} has a batch_sampler or no batch_size, but the "
            "methods choose the rows of each batch themselves: give it a batch_size"
        )
    if type(sampler) in (SequentialSampler, RandomSampler) and len(sampler) == len(dataset):
        return dataset
    rows = sampler.indices if type(sampler) is SubsetRandomSampler else sampler
    if isinstance(rows, list | tuple | range) or hasattr(rows, "__array__"):
        return Subset(dataset, np.asarray(rows).tolist())
    raise InputError(
        f"the DataLoader of domain {name!r} has a {type(sampler).__name__}, which the methods "
        "cannot follow, since they draw the rows themselves. Pass sampler=list(sampler) to train "
        "on the rows of one pass, or weigh the classes in the loss"
    )


def _loaders(domains: Mapping[str, Any]) -> list[DataLoader[Any]]:
    return [data for data in domains.values() if isinstance(data, DataLoader)]
