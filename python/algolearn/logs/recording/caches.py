"""Finds the caches that a function uses, and the calls that they answer, which no tracer sees."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from algolearn.compiler.source import nested_codes
from algolearn.compiler.unit import CachedFunction
from algolearn.logs.recording.outlines import is_own
from algolearn.machine.program import Program


class CacheHits(dict[Any, int]):
    """The cached functions that are watched, with the hits that each had at the last look."""

    def watch(self, value: Any) -> bool:
        """Whether it is a cached function that is watched from now on."""
        if is_new := type(value) is CachedFunction and value not in self:
            self[value] = value.cache_info().hits
        return is_new

    def since_last_look(self) -> Iterator[Any]:
        """The function that a cache wraps, once for each call that was kept from it."""
        for cached, before in list(self.items()):
            self[cached] = hits = cached.cache_info().hits
            yield from repeat(cached.__wrapped__, hits - before)


def caches_of(function: object, package: str) -> list[Any]:
    """The functions under `functools.cache` or `lru_cache` that its own code names, at any depth.

    `package` is as for `is_own`.
    """
    seen, waiting = {id(function): function}, [function]
    while waiting:
        for value in _reached_from(waiting.pop(), package):
            if id(value) not in seen:
                seen[id(value)] = value
                waiting.append(value)
    cached: list[Any] = [value for value in seen.values() if type(value) is CachedFunction]
    return [value for value in cached if _is_own(value, package)]


def _is_own(value: Any, package: str) -> bool:
    module = str(getattr(value, "__module__", None))
    return is_own(module, getattr(sys.modules.get(module), "__file__", None), package)


def _reached_from(value: Any, package: str) -> Iterator[Any]:
    kind = type(value)
    if kind is FunctionType:
        for cell in value.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:
                continue
        if is_own(str(value.__globals__.get("__name__")), value.__code__.co_filename, package):
            yield from value.__defaults__ or ()
            yield from _named(value.__code__, value.__globals__)
    elif kind in (CachedFunction, staticmethod, classmethod):
        yield value.__wrapped__
    elif kind is MethodType:
        yield from (value.__func__, value.__self__)
    elif kind is partial:
        yield from (value.func, *value.args, *value.keywords.values())
    elif kind is Program:
        yield value.callable
    elif kind in (dict, list, tuple):
        yield from filter(callable, value.values() if kind is dict else value)
    elif not issubclass(kind, type):
        yield kind
        if _is_own(kind, package):
            yield from getattr(value, "__dict__", {}).values()
    elif _is_own(value, package):
        yield from (*value.__bases__, *vars(value).values())


def _named(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The global values that the code names, and those that it may take from a module of them."""
    names = {name for own in (code, *nested_codes(code)) for name in own.co_names}
    for value in (namespace[name] for name in names & namespace.keys()):
        yield value
        if isinstance(value, ModuleType):
            yield from (vars(value)[name] for name in names & vars(value).keys())
