"""The terms that a bank starts from.

These are the variables, a few small constants, and the terms that the program uses elsewhere, which
are offered at a low cost. Some calls, such as `a.index(x)`, are leaves too: they are likely only on
plain variables, so the bank need not try them on every pair of terms.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import islice, permutations
from typing import Any

from algolearn.files.snapshots import UNSET
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.bank import Leaves
from algolearn.synthesis.terms.building import ONE, ZERO, cell, op, operands_of, plus
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.texts import letter_places
from algolearn.synthesis.terms.values import CONTAINERS
from algolearn.synthesis.words.open_cases import LETTER_CLASSES

CONSTANTS = tuple(map(Constant, (0, 1, 2, -1, 3, 10, 4, 5, -2)))
# What a term costs once the program is known to use it.
KNOWN_COST = 2
# A test of one bit is an idiom, and so likelier than its length says.
_BIT_COST = 4
_MOST_KNOWN = 40
_MOST_LABELS = 24
_MOST_KEYS = 60
_MOST_FOR_POWERS = 4


def leaves(examples: Examples, known: Sequence[Term], for_conditions: bool = False) -> Leaves:
    costs = _costs(examples, known, for_conditions)
    fixed = {x for x in costs if isinstance(x, Constant)} | set(map(Variable, examples.labels))
    return Leaves(len(examples), costs, cache(examples.values), fixed)


def _costs(examples: Examples, known: Sequence[Term], for_conditions: bool) -> dict[Term, int]:
    found: dict[Term, int] = {constant: cost(constant) for constant in CONSTANTS}
    found |= {Variable(name): price for name, price in examples.costs.items()}
    for term in islice(filter(examples.offers, known), _MOST_KNOWN):
        found.setdefault(term, min(cost(term), KNOWN_COST))
    # A program that reads a cell is likely to read its neighbours.
    for container, index in filter(None, (operands_of(x, "load_cell") for x in list(found))):
        for neighbour in (cell(container, plus(index, step)) for step in (1, -1)):
            if cost(neighbour) > KNOWN_COST + 2:
                found.setdefault(neighbour, KNOWN_COST + 1)
    held = {Variable(name): examples.column(name).tolist() for name in examples.costs}
    for term in (
        *_labels(held, examples.labels, for_conditions),
        *_searches({x: values for x, values in held.items() if x.name not in examples.labels}),
    ):
        found.setdefault(term, cost(term))
    if for_conditions:
        found |= dict.fromkeys(_bits(held), _BIT_COST)
        letters = islice(letter_places(examples), 2)
        found |= {op(test, x): cost(x) + 4 for x in letters for test in LETTER_CLASSES}
    else:
        # As a text, an integer has a length and digits, which the bank finds as any text's.
        texts = (op("str", x) for x, _ in examples.integers())
        found |= {x: cost(x) for x in texts if x not in found}
    return found


def _bits(held: dict[Variable, list[Any]]) -> Iterator[Term]:
    """`mask >> i & 1`, where the mask is wide enough to have the bits that are asked for."""
    naturals = {x: y for x, y in held.items() if all(type(z) is int and z >= 0 for z in y)}
    for mask, place in permutations(naturals, 2):
        if 2 < max(naturals[place], default=0) <= max(naturals[mask], default=0).bit_length():
            yield op("bit_and", op("shift_right", mask, place), ONE)


def _labels(
    held: dict[Variable, list[Any]], categories: Collection[str], for_conditions: bool
) -> Iterator[Term]:
    """Each category, and the other values than ordinary numbers that memory holds, if few."""
    for variable, values in held.items():
        labels = {x: None for x in values if _is_label(x)}
        if variable.name not in categories:
            items = {x: None for value in values[:8] for x in _items(value) if _is_label(x)}
            # A few words may have many letters between them.
            labels = next((x for x in (labels | items, labels) if len(x) <= _MOST_LABELS), {})
        yield from (Constant(x) for x in labels if for_conditions or not isinstance(x, str))


def _items(value: Any) -> list[Any]:
    if isinstance(value, (*CONTAINERS, str)):
        items = list(islice(value, _MOST_LABELS))
        return [
            *items,
            *(x for row in items[:2] if isinstance(row, CONTAINERS) for x in _items(row)),
        ]
    return []


def _is_label(value: Any) -> bool:
    return value is None or isinstance(value, str) or value in (math.inf, -math.inf)


def _searches(held: dict[Variable, list[Any]]) -> Iterator[Term]:
    """Methods that look for a value, tests of a type, and the pairs that a table has as keys."""
    kinds = {variable: set(map(type, values)) for variable, values in held.items()}
    items: list[Term] = [x for x, types in kinds.items() if types <= {int, float, str, tuple}]
    integers = [x for x, types in kinds.items() if types == {int}]
    has_pairs = False
    for variable, types in kinds.items():
        if types == {dict}:
            yield from (op(".get", variable, item, ZERO) for item in items)
            yield from (op(x, op(".values", variable)) for x in ("largest", "smallest", "sum"))
        elif types == {list} or types == {str}:
            for item in (*items, ZERO):
                yield from (op(method, variable, item) for method in (".index", ".count"))
        if types & {dict, set}:
            has_pairs |= any(type(x) is tuple for value in held[variable] for x in _items(value))
    for variable, types in kinds.items():
        types = types - {type(None), type(UNSET)}
        if len(types) > 1 and not types <= {int, float}:
            yield from (
                op("isinstance", variable, op("type_name", Constant(x.__name__)))
                for x in (list, tuple, str, bool)
                if x in types
            )
    if len(integers) <= _MOST_FOR_POWERS:
        yield from (op("pow", *x) for x in permutations(integers, 3))
    if has_pairs:
        yield from (op("make_tuple", *x) for x in islice(permutations(integers, 2), _MOST_KEYS))
