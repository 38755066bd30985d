"""The functions that expressions and instructions call, each with its definition in Python.

The native module lists them. Most are Python's own under their own names: `.pop` is the method, and
`math.sqrt` the function of that module. The rest are defined here.
"""

import builtins
import collections
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from algolearn import _machine

# A function with neither effect allocates.
PURE, MUTATES = "pure", "mutates"
# `wide_add` is `add` for integers of up to 128 bits, and so on.
WIDE_PREFIX = "wide_"

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}
# Python's types, in the order of the bits of `has_type`.
PYTHON_TYPES = (type(None), bool, int, float, str, list, tuple, collections.deque, dict, set)


@dataclass(frozen=True)
class LibraryFunction:
    """`result` and `effect` are as `cpp/machine/library.hpp` defines them."""

    name: str
    least: int
    most: int
    result: str
    effect: str

    @cached_property
    def definition(self) -> Callable[..., Any]:
        if (plain := self.name.removeprefix(WIDE_PREFIX)) in _DEFINITIONS:
            return _DEFINITIONS[plain]
        module, dot, name = self.name.rpartition(".")
        if dot and not module:
            return lambda receiver, *operands: getattr(receiver, name)(*operands)
        found: Callable[..., Any] = getattr(import_module(module) if dot else builtins, name)
        return found


LIBRARY = {entry[0]: LibraryFunction(*entry) for entry in _machine.FUNCTIONS}


def _in_place(target: Any, result: Any) -> Any:
    if not isinstance(target, list | collections.deque | set):
        return result
    target.clear()
    if isinstance(target, set):
        target.update(result)
    else:
        target.extend(result)
    return target


def _has_type(value: object, mask: int) -> bool:
    own = dict if isinstance(value, dict) else type(value)
    return bool(mask >> PYTHON_TYPES.index(own) & 1)


def _iterable(container: Any) -> Any:
    iter(container)
    return list(container) if isinstance(container, dict | set) else container


def _reversible(container: Any) -> Any:
    reversed(container)
    return _iterable(container)


def _version(container: Any) -> int:
    return len(container) if isinstance(container, dict | set | collections.deque) else 0


def _check_version(container: Any, version: int) -> None:
    if _version(container) != version:
        raise RuntimeError


def _unpack(container: Any, least: int, most: int) -> Any:
    if not least <= len(container) <= most:
        raise ValueError
    return _iterable(container)


def _as_dict(table: Any) -> Any:
    if not isinstance(table, dict):
        raise TypeError
    return table


def _best_by(choose: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return lambda items, keys: choose(zip(keys, items, strict=True), key=operator.itemgetter(0))[1]


def _listed(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *operands: list(function(*operands))


def _sort(items: Any, reverse: bool, keys: Any = None) -> list[Any]:
    pairs = zip(items if keys is None else keys, items, strict=True)
    return [item for _, item in sorted(pairs, key=operator.itemgetter(0), reverse=reverse)]


_DEFINITIONS: dict[str, Callable[..., Any]] = {
    **RELATIONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "true_divide": operator.truediv,
    "divide": operator.floordiv,
    "modulo": operator.mod,
    "power": operator.pow,
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "add_in_place": operator.iadd,
    "in_place": _in_place,
    "negate": operator.neg,
    "positive": operator.pos,
    "absolute": abs,
    "invert": lambda x: ~operator.index(x),
    "operator.index": lambda x: int(operator.index(x)),
    "identical": operator.is_,
    "has_type": _has_type,
    "as_integer": lambda x: int(x) if isinstance(x, int) else 0,
    "as_real": lambda x: float(x) if isinstance(x, int | float) else 0.0,
    "is_close": lambda a, b, relative, gap: math.isclose(a, b, rel_tol=relative, abs_tol=gap),
    "length": len,
    # A feature must not add a key to a defaultdict.
    "load_cell": lambda x, i: (dict(x) if isinstance(x, collections.defaultdict) else x)[i],
    "load_or_add": operator.getitem,
    "store_cell": lambda value, container, index: operator.setitem(container, index, value),
    "delete_cell": operator.delitem,
    "load_slice": lambda container, *bounds: container[slice(*bounds)],
    "store_slice": lambda items, target, *bounds: operator.setitem(target, slice(*bounds), items),
    "delete_slice": lambda container, *bounds: operator.delitem(container, slice(*bounds)),
    "is_member": lambda item, container: item in container,
    "allocate": lambda fill, length: [fill] * length,
    "list_range": lambda *bounds: list(range(*bounds)),
    "make_list": lambda *items: list(items),
    "make_tuple": lambda *items: items,
    "set_display": set,
    "default_dict": lambda i: collections.defaultdict(getattr(builtins, _machine.FACTORIES[i])),
    "iterable": _iterable,
    "reversible": _reversible,
    "version": _version,
    "check_version": _check_version,
    "unpack": _unpack,
    "shortest": lambda rows: min(map(len, rows), default=0),
    "column": lambda rows, position: tuple(row[position] for row in rows),
    "total": lambda items, start, _: sum(items, start),
    "as_dict": _as_dict,
    "counted": lambda counter: list(counter.items()),
    "combinations": _listed(itertools.combinations),
    "combinations_with_replacement": _listed(itertools.combinations_with_replacement),
    "permutations": _listed(itertools.permutations),
    "product": lambda pools, repeat: list(itertools.product(*pools, repeat=repeat)),
    "minimum": min,
    "maximum": max,
    "smallest": min,
    "largest": max,
    "smallest_by": _best_by(min),
    "largest_by": _best_by(max),
    "sort": _sort,
}
