"""Finds the `range` that gives some integers on each row.

The first item gives the start, and the first two give the step. The stop is known only to lie past
the last item and no further than the next, so it is fitted to that interval.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.terms.building import ONE, ZERO, op
from algolearn.synthesis.terms.examples import Between, Examples, at_rows, between
from algolearn.synthesis.terms.term_search import TermSearch

_FURTHEST = 2**63


def evenly_spaced(sequences: Sequence[Sequence[Any]]) -> bool:
    def even(items: Sequence[Any]) -> bool:
        if not all(type(x) is int for x in items):
            return False
        step = items[1] - items[0] if len(items) > 1 else 1
        return bool(step) and all(y - x == step for x, y in pairwise(items))

    return any(sequences) and all(map(even, sequences))


def find_range(
    search: TermSearch,
    examples: Examples,
    sequences: Sequence[Sequence[int]],
    whole: Sequence[bool],
) -> Term | None:
    """A sequence that is not `whole` is the start of its range, and may be all of it."""
    begun = [k for k, x in enumerate(sequences) if len(x) > 0]
    long = [k for k, x in enumerate(sequences) if len(x) > 1]
    start = search.term(examples.take(begun), [x[0] for x in at_rows(sequences, begun)])
    step: Term | None = ONE
    if long:
        step = search.term(examples.take(long), [x[1] - x[0] for x in at_rows(sequences, long)])
    if start is None or step is None:
        return None
    wanted = []
    for first, stride, items, ended in zip(
        examples.values(start), examples.values(step), sequences, whole, strict=True
    ):
        if type(first) is not int or type(stride) is not int or not stride:
            return None
        sign = 1 if stride > 0 else -1
        near = items[-1] + sign if items else -sign * math.inf
        far = first + stride * len(items) if ended else sign * _FURTHEST
        wanted.append(between(min(near, far), max(near, far)))
    # Where no sequence is whole, a length is a better guess than a constant.
    sizes = [] if any(whole) else [op("length", x) for x, _ in search.containers(examples)]
    stop: Term | None = next((x for x in sizes if examples.fits(x, wanted)), None)
    if (stop := stop or _stop(search, examples, wanted, isinstance(step, Constant))) is None:
        return None
    if step != ONE:
        return op("range", start, stop, step)
    return op("range", stop) if start == ZERO else op("range", start, stop)


def _stop(search: TermSearch, examples: Examples, wanted: list[Any], fixed: bool) -> Term | None:
    exact = [k for k, x in enumerate(wanted) if not isinstance(x, Between)]
    if fixed and 2 * len(exact) > len(wanted) > len(exact):
        # The rows that pin the bound down say more, and more kinds of search can use them.
        found = search.term(examples.take(exact), at_rows(wanted, exact))
        if found is not None and examples.fits(found, wanted):
            return found
    return search.term(examples, wanted)
