"""A caller's domains and their items, brought to one form: a tuple `(*inputs, target)`."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from algolearn.errors import InputError
from algolearn.methods.training.loaders import loader_dataset
from algolearn.parameters import signature_of

# One domain: tensors or arrays `(*inputs, target)`, a dataset or list of items, or a DataLoader.
OneDomain: TypeAlias = Dataset[Any] | DataLoader[Any] | Sequence[Any]
# Domains by name, a list of them, or a single one.
DomainData: TypeAlias = Mapping[str, OneDomain] | Sequence[OneDomain] | OneDomain

TARGET_KEYS = ("label", "labels", "target", "targets", "y")
# A list of up to so many is taken for domains, however few rows they have.
_FEW_DOMAINS = 16


def named_domains(domains: Any) -> dict[str, Any]:
    """Domains that come without names are numbered from "0"."""
    if not isinstance(domains, Mapping):
        several = isinstance(domains, tuple | list) and not (
            _are_columns(domains) or any(map(_is_item, domains[:1]))
        )
        if several and _may_be_items(domains):
            raise InputError(
                f"this list may hold {len(domains):,} domains or as many items. Say which with "
                "a dict: {'all': items}, or dict(enumerate(domains))"
            )
        domains = dict(enumerate(domains if several else [domains]))
    named = {str(name): data for name, data in domains.items()}
    if not named:
        raise InputError("domains must map at least one name to a dataset or to tensors")
    if len(named) < len(domains):
        raise InputError(f"two domains have the same name: {', '.join(map(repr, domains))}")
    return named


def real_type(network: nn.Module) -> torch.dtype:
    """The type for real numbers that come from NumPy or Python: that of the network's weights."""
    types = {weight.dtype for weight in network.parameters() if weight.is_floating_point()}
    return types.pop() if len(types) == 1 else torch.get_default_dtype()


def with_reals(values: Tensor, real: torch.dtype) -> Tensor:
    return values.to(real) if values.is_floating_point() else values


def as_dataset(name: str, data: Any, real: torch.dtype) -> Dataset[Any]:
    """The domain as something whose rows can be read by number."""
    if isinstance(data, DataLoader):
        data = loader_dataset(name, data)
    elif isinstance(data, tuple | list) and _are_columns(data):
        columns = [_as_tensor(name, part, real) for part in data]
        lengths = [len(column) if column.ndim else 0 for column in columns]
        if len(set(lengths)) > 1:
            raise InputError(f"the tensors of domain {name!r} differ in length: {lengths}")
        if len(columns) < 2:
            raise InputError(f"domain {name!r} needs at least two tensors: inputs and a target")
        data = TensorDataset(*columns)
    if isinstance(data, IterableDataset) or hasattr(data, "__next__"):
        raise InputError(
            f"domain {name!r} is an iterable, but the methods read rows by number: "
            "pass a list of its items, or a Dataset with __getitem__ and a length"
        )
    indexed = isinstance(data, Sized) and hasattr(data, "__getitem__")
    if not indexed or _is_array(data) or isinstance(data, Mapping | str):
        raise InputError(
            f"domain {name!r} must be a tuple of tensors or arrays (*inputs, target), a list of "
            f"items, a Dataset with a length or a DataLoader, not a {type(data).__name__}"
        )
    if len(data) == 0:
        raise InputError(f"domain {name!r} has no rows")
    dataset: Dataset[Any] = data
    return dataset


def _is_array(value: object) -> bool:
    """Whether it is a tensor, a NumPy array, or a table or column of pandas."""
    return hasattr(value, "__array__")


def _are_columns(data: Sequence[Any]) -> bool:
    return any(map(_is_array, data[:2]))


def _is_item(entry: object) -> bool:
    """Whether it can only be an item, and not a domain: a dict, or a tuple with a single label."""
    if isinstance(entry, tuple | list) and entry:
        return isinstance(entry[-1], int | float) or getattr(entry[-1], "ndim", None) == 0
    return isinstance(entry, Mapping)


def _may_be_items(entries: Sequence[Any]) -> bool:
    """Items whose targets are vectors look like small domains, of which there are many."""
    if not all(isinstance(own, tuple | list) and own and _is_array(own[-1]) for own in entries):
        return False
    rows = [len(own[-1]) for own in entries if np.ndim(own[-1])]
    return len(entries) > max([_FEW_DOMAINS, *rows])


def _as_tensor(name: str, column: Any, real: torch.dtype) -> Tensor:
    if isinstance(column, Tensor):
        return column
    try:
        array = np.asarray(column)
        # PyTorch takes only writable memory, in ascending order and the machine's byte order.
        tensor = torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"domain {name!r} has an array that is not all numbers of one shape. Number text "
            "labels from 0, alike in all domains, and give a table of mixed types .astype(float)"
        ) from error
    return with_reals(tensor, real)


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
        arguments = list(signature_of(network.forward).parameters)[: len(inputs)]
        if set(arguments) != set(inputs):
            raise InputError(
                f"{problem}, but the inputs among these are not the first arguments of the "
                "network's forward; return tuples (*inputs, target)"
            )
        inputs = arguments
    return [*inputs, *targets]
