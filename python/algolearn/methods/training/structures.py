"""Joins and cuts batches that are tensors, or tuples, dicts and objects that hold tensors."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor


class NotByRowError(ValueError):
    """Some part of a batch is no tensor whose first dimension counts the rows."""


def map_leaves(function: Callable[..., Any], *batches: Any) -> Any:
    """A batch like these, of the function of what they hold at each place, however nested."""
    first = batches[0]
    if not isinstance(first, dict | list | tuple):
        return function(*batches)
    places = list(first) if isinstance(first, dict) else range(len(first))
    try:
        parts = [[batch[place] for batch in batches] for place in places]
        sizes = set(map(len, batches))
    except (LookupError, TypeError):
        sizes = set()
    if len(sizes) != 1:
        raise NotByRowError("the batches differ in structure")
    mapped = [map_leaves(function, *own) for own in parts]
    if isinstance(first, tuple):
        return getattr(first, "_make", type(first))(mapped)
    whole = copy(first)
    for place, part in zip(places, mapped, strict=True):
        whole[place] = part
    return whole


def leaves(batch: Any) -> list[Any]:
    if not isinstance(batch, dict | list | tuple):
        return [batch]
    return [
        x for part in (batch.values() if isinstance(batch, dict) else batch) for x in leaves(part)
    ]


def join_rows(batches: Sequence[Any], sizes: Sequence[int]) -> Any:
    """Batches with these numbers of rows, as one of the same structure."""
    return _map(torch.cat, batches, sizes)


def cut_rows(batch: Any, size: int, rows: slice) -> Any:
    """Some rows of a batch of `size` rows."""
    return _map(lambda parts: parts[0][rows], [batch], [size])


def map_tensors(function: Callable[[Tensor], Tensor], batch: Any) -> Any:
    """The batch with `function` applied to each tensor. Whatever else it holds stays as it is."""

    def visit(part: Any) -> Any:
        if isinstance(part, Tensor):
            return function(part)
        if not any(map(torch.is_tensor, leaves(getattr(part, "__dict__", None)))):
            return part
        whole = copy(part)
        vars(whole).update(map_tensors(function, vars(part)))
        return whole

    return map_leaves(visit, batch)


def count_numbers(batch: Any) -> int:
    parts = [*leaves(batch), *getattr(batch, "__dict__", {}).values()]
    return sum(part.numel() for part in parts if isinstance(part, Tensor))


def _map(
    function: Callable[[list[Tensor]], Tensor], batches: Sequence[Any], sizes: Sequence[int]
) -> Any:
    def visit(*parts: Any) -> Any:
        first = parts[0]
        if len(set(map(type, parts))) > 1 and not all(map(torch.is_tensor, parts)):
            raise NotByRowError("the batches differ in structure")
        if first is None:
            return None
        if isinstance(first, Tensor):
            if [part.shape for part in parts] != [(size, *first.shape[1:]) for size in sizes]:
                raise NotByRowError(f"a tensor of the shape {tuple(first.shape)} is not by row")
            return function(list(parts))
        if not hasattr(first, "__dict__"):
            raise NotByRowError(f"a {type(first).__name__} has no rows")
        whole = copy(first)
        vars(whole).update(_map(function, [vars(part) for part in parts], sizes))
        return whole

    return map_leaves(visit, *batches)
