"""Runs terms as Python.

Each term is compiled once, to a function of its variables. Most terms that a search tries are
wrong, and a wrong `2 ** n` could take all time or memory. So the operations that can make a huge
value are replaced by ones that refuse to.
"""

import ast
import heapq
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, syntax
from algolearn.synthesis.terms.building import free_variables, op, operands_of, replaced, rewritten
from algolearn.synthesis.terms.intervals import MATH

_MOST_BITS = 1 << 14
_MOST_ITEMS = 1 << 20


class Failed:
    """The value of a term that raised an exception. It equals nothing."""

    def __eq__(self, other: object) -> bool:
        return False

    __hash__ = object.__hash__


class TooLarge(Exception):
    """A value would be larger than any that a log holds."""


def _multiply(x: Any, y: Any) -> Any:
    if type(x) is int and type(y) is int:
        too_large = x.bit_length() > _MOST_BITS
    elif type(x) is int and type(y) is not float:
        too_large = x > _MOST_ITEMS
    else:
        too_large = type(y) is int and not isinstance(x, int | float) and len(x) * y > _MOST_ITEMS
    if too_large:
        raise TooLarge
    return x * y


def _power(x: Any, y: Any) -> Any:
    if type(x) is int and type(y) is int and (x.bit_length() - 1) * y > _MOST_BITS:
        raise TooLarge
    return x**y


def _shift_left(x: int, y: int) -> int:
    if y > _MOST_BITS:
        raise TooLarge
    return x << y


def _range(*bounds: int) -> range:
    items = range(*bounds)
    # `len` would overflow on a huge range.
    if items[_MOST_ITEMS:]:
        raise TooLarge
    return items


_GUARDED: dict[str, Callable[..., Any]] = {
    "multiply": _multiply,
    "power": _power,
    "shift_left": _shift_left,
    "range": _range,
}
_MUTATING = (
    ".pop",
    ".popleft",
    ".append",
    ".appendleft",
    ".extend",
    ".insert",
    ".remove",
    ".add",
    ".discard",
    ".reverse",
    ".rotate",
    ".setdefault",
    ".sort",
    ".update",
    ".difference_update",
    ".intersection_update",
    "heapq.heappush",
    "heapq.heappop",
    "heapq.heapify",
    "heapq.heapreplace",
)
# What terms can name, beside Python's built-in functions.
_SCOPE: dict[str, Any] = {"math": MATH, "heapq": heapq, "deque": deque, "Failed": Failed}
_SCOPE |= {"array": array} | {f"_{name}": function for name, function in _GUARDED.items()}


def guarded(term: Term, read: Callable[[str], Term]) -> Term:
    """The term with its limits, `read` in place of each free variable, and plain bound names."""

    def limited(part: Term) -> Term:
        if isinstance(part, Operation) and part.function in _GUARDED:
            return op("call", Constant(f"_{part.function}"), *part.operands)
        return part

    free = free_variables(term)
    names = dict.fromkeys(x for x in subterms(term) if isinstance(x, Variable))
    changes: dict[Term, Term] = {
        x: read(x.name) if x.name in free else Variable(f"b{k}") for k, x in enumerate(names)
    }
    return rewritten(replaced(term, changes), limited)


def define(parameters: Sequence[str], lines: Sequence[str], **names: Any) -> Callable[..., Any]:
    """A function with this body, which may read `names` too.

    The body must come from guarded terms, since those hold no names from a log.
    """
    scope = _SCOPE | names
    exec("\n    ".join([f"def run({', '.join(parameters)}):", *lines]), scope)
    function: Callable[..., Any] = scope["run"]
    return function


@lru_cache(maxsize=1 << 14)
def shared_function(term: Term) -> tuple[Callable[..., Any], tuple[Term, ...]]:
    """A function that gives the term, and its arguments: the term's free variables and integers.

    Compiling takes longer than most runs do, and so terms that differ only in those share it.
    """
    free = free_variables(term)
    parameters: dict[Term, Variable] = {}

    def lifted(part: Term) -> Term:
        match part:
            case Operation(function, operands):
                return Operation(function, tuple(map(lifted, operands)))
            case Variable(name) if name not in free:
                return part
            case Constant(value) if type(value) is not int:
                return part
        return parameters.setdefault(part, Variable(f"#{len(parameters)}"))

    return function_of(lifted(term)), tuple(parameters)


@lru_cache(maxsize=1 << 12)
def function_of(term: Term) -> Callable[..., Any]:
    """A function of the term's free variables. It returns `Failed` where the term raises.

    It is run on a log's own values, so a term that would change one has no value.
    """
    if operands_of(term, "keyword") or any(
        operands_of(part, *_MUTATING) for part in subterms(term)
    ):
        return lambda *_: Failed()
    names = {name: f"v{k}" for k, name in enumerate(free_variables(term))}
    text = ast.unparse(syntax(guarded(term, lambda name: Variable(names[name]))))
    body = ["try:", f"    return ({text})", "except Exception:", "    return Failed()"]
    return define(list(names.values()), body)
