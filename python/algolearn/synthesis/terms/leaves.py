"""The terms that a bank starts from: variables, constants, and what the program uses elsewhere."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import Any

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import CONTAINERS, ZERO, cost, op
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.operations import CONSTANTS
from algolearn.traces.snapshots import UNSET

# What a term costs once the program is known to use it.
KNOWN_COST = 2
_MOST_KNOWN, _MOST_LABELS, _MOST_KEYS, _MOST_FOR_POWERS = 40, 24, 60, 4


def leaves(examples: Examples, known: Sequence[Term], for_conditions: bool) -> dict[Term, int]:
    """Each with its cost. Of two with the same cost and values, the earlier one is used."""
    found: dict[Term, int] = {constant: cost(constant) for constant in CONSTANTS}
    found |= {Variable(name): price for name, price in examples.costs.items()}
    for term in islice(filter(examples.offers, known), _MOST_KNOWN):
        found.setdefault(term, min(cost(term), KNOWN_COST))
    held = {Variable(name): examples.column(name).tolist() for name in examples.costs}
    for term in (
        *_labels(held, for_conditions),
        *_searches({x: own for x, own in held.items() if x.name not in examples.labels}),
    ):
        found.setdefault(term, cost(term))
    return found


def _labels(held: dict[Variable, list[Any]], for_conditions: bool) -> Iterator[Term]:
    """The values other than ordinary numbers that memory holds, if they are few."""
    for values in held.values():
        firsts = [x for value in values[:8] for x in _items(value)]
        labels = {x: None for x in (*values, *firsts) if _is_label(x)}
        if len(labels) <= _MOST_LABELS:
            yield from (Constant(x) for x in labels if for_conditions or not isinstance(x, str))


def _items(value: Any) -> list[Any]:
    if isinstance(value, (*CONTAINERS, str)):
        own = list(islice(value, _MOST_LABELS))
        return [*own, *(x for row in own[:2] if isinstance(row, CONTAINERS) for x in _items(row))]
    return []


def _is_label(value: Any) -> bool:
    return value is None or isinstance(value, str) or value in (math.inf, -math.inf)


def _searches(held: dict[Variable, list[Any]]) -> Iterator[Term]:
    """Methods that look for a value, tests of a type, and the pairs that a table has as keys."""
    kinds = {variable: set(map(type, values)) for variable, values in held.items()}
    items: list[Term] = [x for x, own in kinds.items() if own <= {int, float, str, tuple}]
    integers = [x for x, own in kinds.items() if own == {int}]
    has_pairs = False
    for variable, own in kinds.items():
        if own == {dict}:
            yield from (op(".get", variable, item, ZERO) for item in items)
            yield from (op(x, op(".values", variable)) for x in ("largest", "smallest", "sum"))
        elif own == {list} or own == {str}:
            for item in (*items, ZERO):
                yield from (op(method, variable, item) for method in (".index", ".count"))
        if own & {dict, set}:
            has_pairs |= any(type(x) is tuple for value in held[variable] for x in _items(value))
    for variable, own in kinds.items():
        own = own - {type(None), type(UNSET)}
        if len(own) > 1 and not own <= {int, float}:
            yield from (
                op("isinstance", variable, op("type_name", Constant(x.__name__)))
                for x in (list, tuple, str, bool)
                if x in own
            )
    yield from (op("length", op("str", x)) for x in integers)
    if len(integers) <= _MOST_FOR_POWERS:
        yield from (op("pow", *x) for x in permutations(integers, 3))
    if has_pairs:
        yield from (op("make_tuple", *x) for x in islice(permutations(integers, 2), _MOST_KEYS))
