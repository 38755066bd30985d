"""A caller's datasets and their items, brought to one form: a tuple `(*inputs, target)`."""

from collections.abc import Mapping, Sequence, Sized
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from algolearn.errors import InputError

# One domain: tensors `(*inputs, target)`, or a dataset or list of items.
Data: TypeAlias = Dataset[Any] | Sequence[Any]

TARGET_KEYS = ("label", "labels", "target", "targets", "y")


def as_dataset(name: str, data: Any) -> Dataset[Any]:
    """The domain as something whose rows can be read by number."""
    if isinstance(data, DataLoader):
        raise InputError(
            f"domain {name!r} is a DataLoader, but the methods draw their own batches: "
            "pass its .dataset"
        )
    if isinstance(data, tuple | list) and all(isinstance(part, Tensor) for part in data):
        lengths = [len(part) if part.ndim else 0 for part in data]
        if len(set(lengths)) > 1:
            raise InputError(f"the tensors of domain {name!r} differ in length: {lengths}")
        if len(data) < 2:
            raise InputError(f"domain {name!r} needs at least two tensors: inputs and a target")
        data = TensorDataset(*data)
    if isinstance(data, IterableDataset) or hasattr(data, "__next__"):
        raise InputError(
            f"domain {name!r} is an iterable, but the methods read rows by number: "
            "pass a list of its items, or a Dataset with __getitem__ and a length"
        )
    columns = isinstance(data, tuple | list) and any(
        isinstance(part, np.ndarray | Tensor) for part in data[:2]
    )
    indexed = isinstance(data, Sized) and hasattr(data, "__getitem__")
    if columns or not indexed or isinstance(data, Mapping | Tensor | np.ndarray | str):
        raise InputError(
            f"domain {name!r} must be a tuple of tensors (*inputs, target), a list of items or a "
            "torch Dataset with a length; torch.as_tensor converts a NumPy array"
        )
    if len(data) == 0:
        raise InputError(f"domain {name!r} has no rows")
    dataset: Dataset[Any] = data
    return dataset


def item_keys(name: str, item: Any, network: nn.Module) -> Sequence[int | str]:
    """Where an item holds each of the network's arguments, and last the target."""
    if isinstance(item, tuple | list) and len(item) >= 2:
        return range(len(item))
    if not isinstance(item, Mapping):
        raise InputError(f"the items of domain {name!r} must be tuples (*inputs, target) or dicts")
    problem = f"the items of domain {name!r} are dicts with the keys {', '.join(map(str, item))}"
    targets = [key for key in TARGET_KEYS if key in item]
    inputs = [key for key in item if key not in targets]
    if len(targets) != 1 or not inputs:
        raise InputError(
            f"{problem}, but need inputs and exactly one of {', '.join(TARGET_KEYS)}; "
            "or return tuples (*inputs, target)"
        )
    if len(inputs) > 1:
        arguments = list(signature(network.forward).parameters)[: len(inputs)]
        if set(arguments) != set(inputs):
            raise InputError(
                f"{problem}, but the inputs among these are not the first arguments of the "
                "network's forward; return tuples (*inputs, target)"
            )
        inputs = arguments
    return [*inputs, *targets]
