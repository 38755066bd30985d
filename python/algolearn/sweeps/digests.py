"""A digest of code and values that is the same in every process, and changes when they do.

A pickle would not serve: it holds paths, line numbers and addresses. Here a user's function is its
byte code with all that it reads from outside, followed to any depth. A library's is its name.
"""

import dis
import hashlib
import pickle
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch.nn.parameter import is_lazy

from algolearn.compiler.unit import CachedFunction
from algolearn.sweeps.pickling import is_library, unsendable

_PLAIN = (type(None), bool, int, float, complex, str, type(...))


def digest(value: object) -> str:
    try:
        return _Digests().of(value).hex()[:16]
    except (RuntimeError, TypeError, pickle.PicklingError) as error:
        raise unsendable(error) from error


class _Digests:
    def __init__(self) -> None:
        # An entry holds its object, so that no other can take the address.
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) in (bytes, bytearray, memoryview):
            return hashlib.sha256(value).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"a circle"
            parts = b"".join(map(self.of, self._parts(value)))
            self._known[id(value)] = value, hashlib.sha256(parts).digest()
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind is dict:
            return ["dict", *value.items()]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.of, value))]
        if isinstance(value, torch.Tensor):
            return _tensor_parts(value)
        if isinstance(value, np.ndarray):
            flat = np.ascontiguousarray(value).reshape(-1)
            content = flat.tolist() if value.dtype.hasobject else flat.view(np.uint8).data
            return [str(value.dtype), value.shape, content]
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, type):
            return _class_parts(value)
        if kind is FunctionType:
            return _function_parts(value)
        if kind is CodeType:
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            if "__firstlineno__" in value.co_names:
                return [_class_body(value), arguments]
            return [value.co_code, value.co_consts, value.co_names, arguments]
        if kind is CachedFunction:
            return [value.__wrapped__]
        if kind is cached_property:
            return [value.func]
        return _reduced(value)


def _tensor_parts(tensor: torch.Tensor) -> list[Any]:
    if is_lazy(tensor):
        return ["lazy"]
    flat = tensor.detach().to_dense().cpu().flatten().clone(memory_format=torch.contiguous_format)
    content = flat.view(torch.uint8).numpy().data
    return [str(tensor.dtype), tuple(tensor.shape), tensor.requires_grad, content]


def _class_parts(kind: type) -> list[Any]:
    if is_library(kind.__module__):
        return [kind.__module__, kind.__qualname__]
    # Python's own notes on a class say where it stands, or come and go with its use.
    members = {
        name: member
        for name, member in sorted(vars(kind).items())
        if (isinstance(member, FunctionType) and not name.startswith("__annotate"))
        or not name.startswith(("__", "_abc_"))
    }
    return [kind.__bases__, members]


def _class_body(code: CodeType) -> list[Any]:
    """Its instructions, less the line number that a class stores since Python 3.13."""
    pairs = pairwise(dis.get_instructions(code))
    return [(own.opname, own.argval) for own, after in pairs if after.argval != "__firstlineno__"]


def _function_parts(function: FunctionType) -> list[Any]:
    code, outside = function.__code__, function.__globals__
    if is_library(outside.get("__name__")):
        name = [outside["__name__"], code.co_qualname]
        # A decorator's wrapper holds what it wraps, and its options.
        wraps = "<locals>" in code.co_qualname or function.__closure__
        return [*name, _enclosed(function)] if wraps else name
    names = sorted(set(_names(code)))
    read = {name: outside[name] for name in names if name in outside and name != "__name__"}
    enclosed = _enclosed(function)
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    attributes = _attributes([*read.values(), *enclosed, *defaults], names)
    attributes += [item for item in vars(function).items() if not item[0].startswith("__")]
    return [code, function.__defaults__, function.__kwdefaults__, enclosed, read, attributes]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _enclosed(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]


def _attributes(values: list[Any], names: list[str]) -> list[Any]:
    """What code with these names can read from the user's modules among `values`."""
    found, waiting, seen = [], list(values), set()
    while waiting:
        module = waiting.pop()
        if isinstance(module, ModuleType) and not is_library(module.__name__):
            if module not in seen:
                own = [vars(module)[name] for name in names if name in vars(module)]
                found += own
                waiting += own
            seen.add(module)
    return found


def _reduced(value: Any) -> list[Any]:
    """What a pickle would make the object from."""
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [type(value), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
