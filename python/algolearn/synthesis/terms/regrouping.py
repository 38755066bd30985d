"""Writes a sum or a product in its other orders.

Floats round at each operation, so `(a + b) + c` and `a + (b + c)` can differ in their last digits.
A term that fits the log but for rounding is tried in each order, until one fits exactly.
"""

from collections.abc import Iterator
from itertools import islice, permutations, product

from algolearn.ir.expressions import Operation, Term
from algolearn.synthesis.terms.building import op

_MOST_GROUPINGS = 600
_FAMILIES = (("add", "subtract"), ("multiply", "true_divide"))


def regroupings(term: Term) -> Iterator[Term]:
    """The term with its sums and products in other orders, which round otherwise."""
    return islice(_regrouped(term), _MOST_GROUPINGS)


def _regrouped(term: Term) -> Iterator[Term]:
    if not isinstance(term, Operation) or term.function == "load_cell":
        yield term
        return
    family = next((x for x in _FAMILIES if term.function in x), None)
    if family is None:
        yield from (op(term.function, *x) for x in product(*map(_regrouped, term.operands)))
        return
    inverted, parts = zip(*_signed_operands(term, family), strict=True)
    for operands in product(*(list(islice(_regrouped(part), 12)) for part in parts)):
        for first, *order in islice(permutations(range(len(operands))), 120):
            # The first two commute.
            if inverted[first] or (not inverted[order[0]] and order[0] < first):
                continue
            total = operands[first]
            for k in order:
                total = op(family[1] if inverted[k] else family[0], total, operands[k])
            yield total
    yield term


def _signed_operands(
    term: Term, family: tuple[str, str], inverse: bool = False
) -> list[tuple[bool, Term]]:
    """The operands of a chain of + and -, or of * and /, each with whether it is inverted."""
    if not isinstance(term, Operation) or term.function not in family:
        return [(inverse, term)]
    left, right = term.operands
    right_inverse = not inverse if term.function == family[1] else inverse
    return _signed_operands(left, family, inverse) + _signed_operands(right, family, right_inverse)
