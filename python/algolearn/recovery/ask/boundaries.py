"""Finds neighbouring inputs between which a comparison of a program turns.

Inputs drawn at random seldom fall on a threshold, so they leave it open. Bisection between two
inputs that take it different ways finds it in a few steps, whether it tests an argument, a length
or a running total.
"""

import ast
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from algolearn.recovery.ask.fuzzing import Arguments, InputFuzzer, items_of, rebuilt
from algolearn.recovery.ask.outcomes import outcome_of
from algolearn.recovery.write.source import loaded
from algolearn.synthesis.terms.coincidence import roundest
from algolearn.synthesis.terms.values import CONTAINERS, same

_RELATIONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
# For all the runs that look for one program's boundaries.
_LINES = 600_000
_TRIES = 24
_PAIRS = 3
# Closer than this, two reals may differ only by how a formula rounds.
_PRECISION = 1e-9
_DIGITS_OF_A_CONSTANT = 7


class Boundary(NamedTuple):
    """Two neighbouring inputs, and those from which the search came to each."""

    near: tuple[Arguments, Arguments]
    far: tuple[Arguments, Arguments]


class _Comparison(NamedTuple):
    holds: bool
    distance: float


class _Watcher(ast.NodeTransformer):
    """Runs a program, and notes each comparison of numbers under its text."""

    def __init__(self, source: str, settled: Collection[str]) -> None:
        self._settled = settled
        self._relations: dict[str, Callable[[Any, Any], Any]] = {}
        self._seen: dict[str, list[_Comparison]] = {}
        self.lines = _LINES
        self._function = loaded(ast.unparse(self.visit(ast.parse(source))))
        self._function.__globals__["__compared__"] = self._compared

    @property
    def texts(self) -> list[str]:
        return list(self._relations)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        text, relation = ast.unparse(node), _RELATIONS.get(type(node.ops[0]))
        self.generic_visit(node)
        if not relation or len(node.ops) > 1 or text in self._settled:
            return node
        self._relations[text] = relation
        return ast.Call(
            ast.Name("__compared__"), [ast.Constant(text), node.left, *node.comparators], []
        )

    def _compared(self, text: str, x: Any, y: Any) -> Any:
        holds = self._relations[text](x, y)
        if type(x) in (int, float) and type(y) in (int, float):
            self._seen[text].append(_Comparison(holds, abs(x - y)))
        return holds

    def comparisons(self, arguments: Arguments) -> dict[str, list[_Comparison]]:
        self._seen = defaultdict(list)
        if self.lines > 0:
            outcome = outcome_of(self._function, arguments, self.lines)
            self.lines -= outcome.lines if outcome else self.lines
        return self._seen

    def parts_ways(self, text: str, known: list[_Comparison], arguments: Arguments) -> bool:
        """Whether the comparison, at some turn, comes out otherwise than it is `known` to."""
        own = self.comparisons(arguments)[text]
        return any(x.holds != y.holds for x, y in zip(known, own, strict=False))


def boundaries(
    source: str, inputs: Sequence[Arguments], fuzzer: InputFuzzer, settled: set[str]
) -> Iterator[Boundary]:
    """A few for each comparison that the inputs do not pin down, which is then `settled`."""
    watcher = _Watcher(source, settled)
    nearest = _nearest(watcher, inputs)
    for text in watcher.texts:
        settled.add(text)
        sides = [nearest[text, x] for x in (True, False) if (text, x) in nearest]
        if len(sides) == 2 and not _is_pinned(nearest, text):
            yield from islice(_crossings(watcher, text, [x for _, x in sides], fuzzer), _PAIRS)


_Nearest = dict[tuple[str, bool], tuple[float, Arguments]]


def _nearest(watcher: _Watcher, inputs: Sequence[Arguments]) -> _Nearest:
    """For each outcome of each comparison, the input at which its two sides are closest."""
    nearest: _Nearest = {}
    for arguments in inputs:
        if watcher.lines < _LINES / 2 or all(_is_pinned(nearest, x) for x in watcher.texts):
            break
        for text, comparisons in watcher.comparisons(arguments).items():
            for holds, distance in comparisons:
                if distance < nearest.get((text, holds), (math.inf,))[0]:
                    nearest[text, holds] = distance, arguments
    return nearest


def _is_pinned(nearest: _Nearest, text: str) -> bool:
    distances = (nearest.get((text, x), (math.inf,))[0] for x in (True, False))
    return all(type(x) is int and x <= 1 for x in distances)


def _crossings(
    watcher: _Watcher, text: str, sides: list[Arguments], fuzzer: InputFuzzer
) -> Iterator[Boundary]:
    starts = (sides[k % 2] for k in range(_TRIES))
    for start, end in chain([sides], ((x, fuzzer.similar(x)) for x in starts)):
        differs = partial(watcher.parts_ways, text, watcher.comparisons(start)[text])
        if differs(end):
            before, after = bisected(start, end, differs)
            if watcher.parts_ways(text, watcher.comparisons(before)[text], after):
                yield Boundary((before, after), (start, end))


def bisected(
    start: Arguments, end: Arguments, test: Callable[[Arguments], bool]
) -> tuple[Arguments, Arguments]:
    """Neighbours, of which the first fails the test as `start` does, and the second passes it."""
    while (middle := _between(start, end)) is not None:
        if same(middle, start) or same(middle, end):
            break
        start, end = (start, middle) if test(middle) else (middle, end)
    return start, end


def _between(x: Any, y: Any) -> Any:
    """A value on the way from one to the other, or None if they are neighbours."""
    if type(x) is int is type(y):
        return (x + y) // 2 if abs(x - y) > 1 else None
    if type(x) is float is type(y):
        return _real_between(min(x, y), max(x, y)) if math.isfinite(x - y) else None
    if type(x) is not type(y) or not isinstance(x, (*CONTAINERS, str)):
        return None
    first, second = items_of(x), items_of(y)
    if len(first) != len(second):
        shorter, longer = sorted((first, second), key=len)
        begins = same(shorter, longer[: len(shorter)])
        return rebuilt(x, longer[: (len(first) + len(second)) // 2 if begins else len(shorter)])
    places = [k for k in range(len(first)) if not same(first[k], second[k])]
    if len(places) == 1 and not isinstance(x, str):
        second[places[0]] = _between(first[places[0]], second[places[0]])
        return None if second[places[0]] is None else rebuilt(x, second)
    for k in places[: len(places) // 2]:
        first[k] = second[k]
    return rebuilt(x, first)


def _real_between(low: float, high: float) -> float | None:
    """Round numbers come first, so a threshold is itself asked about, and then the next real."""
    above, below = math.nextafter(low, high), math.nextafter(high, low)
    if not math.isclose(low, high, rel_tol=_PRECISION, abs_tol=_PRECISION):
        return float(roundest(above, below))
    for end, inner in ((low, above), (high, below)):
        if end and float(f"{end:.{_DIGITS_OF_A_CONSTANT}g}") == end:
            return inner
    return None
