"""A user's datasets in a study: their parts, and what tells whether they have changed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Subset, TensorDataset

from algolearn.methods import seeded
from algolearn.methods.training.items import as_dataset, named_domains
from algolearn.sweeps.digests import digest
from algolearn.sweeps.parsing import users_code
from algolearn.sweeps.pickling import unsendable

# Each is a dataset with a length, or a DataLoader that adds a batch size and a `collate_fn` to one.
Datasets: TypeAlias = dict[str, Any]


def named_datasets(given: Any) -> Datasets:
    """The domains by name, from any form that `train` takes."""
    datasets = {}
    for name, data in named_domains(given).items():
        dataset = as_dataset(name, data, torch.get_default_dtype())
        if type(dataset) is TensorDataset:
            # A slice of a tensor would take all the rest with it to a worker.
            dataset = TensorDataset(*(own.detach().to("cpu", copy=True) for own in dataset.tensors))
        datasets[name] = _loaded_like(data, dataset)
    return datasets


def size_of(domain: Any) -> int:
    return len(_items(domain))


def subset(domain: Any, rows: NDArray[np.int64]) -> Any:
    """Tensors stay tensors, from which batches are drawn much faster than item by item."""
    if np.array_equal(rows, np.arange(size_of(domain))):
        return domain
    if type(dataset := _items(domain)) is not TensorDataset:
        return _loaded_like(domain, Subset(dataset, rows.tolist()))
    index = torch.from_numpy(rows)
    return _loaded_like(domain, TensorDataset(*(column[index] for column in dataset.tensors)))


def content_digests(datasets: Datasets) -> dict[str, str]:
    digests = {}
    for name, domain in datasets.items():
        loading = (domain.batch_size, domain.collate_fn) if isinstance(domain, DataLoader) else ()
        digests[name] = digest([_content(name, _items(domain)), *loading])
    return digests


@contextmanager
def all_seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of PyTorch, NumPy and Python, from which transforms draw."""
    states = np.random.get_state(), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        with seeded(seed):
            yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


def _items(domain: Any) -> Any:
    return domain.dataset if isinstance(domain, DataLoader) else domain


def _loaded_like(domain: Any, dataset: Any) -> Any:
    """A trial has one core, so a loader's workers are left behind."""
    if not isinstance(domain, DataLoader):
        return dataset
    return DataLoader(dataset, domain.batch_size, collate_fn=domain.collate_fn)


def _content(name: str, dataset: Any) -> Any:
    """Every item is read once, so that a changed file or transform shows too."""
    if type(dataset) is TensorDataset:
        return dataset.tensors
    try:
        # Reading may move a generator that the dataset holds.
        copy = deepcopy(dataset)
    except (RuntimeError, TypeError) as error:
        raise unsendable(error) from error
    digests = []
    with all_seeded(0):
        for row in range(len(copy)):
            with users_code(f"item {row} of {name!r} cannot be read:"):
                item = copy[row]
            digests.append(digest(item))
    return digests
