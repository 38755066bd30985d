"""Turns the search for a comprehension into a search for its item.

Each row becomes one row for each position in its sequence, with that position as a further
variable. A term that fits those rows is the item, or the filter, of a comprehension.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.ir.expressions import Term, Variable, subterms
from algolearn.rows import Indices
from algolearn.synthesis.terms.building import (
    cell,
    free_variables,
    fresh,
    op,
    operands_of,
    replaced,
)
from algolearn.synthesis.terms.examples import Examples


@dataclass(frozen=True)
class ItemRows:
    """`items` has a row for each position below `length` in each row of `rows`."""

    rows: Examples
    length: Term
    position: Variable
    items: Examples
    # The row that each item is from.
    owners: Indices

    @classmethod
    def of(cls, rows: Examples, length: Term, lengths: Sequence[int]) -> "ItemRows":
        position = fresh("i", rows.costs)
        owners = np.repeat(np.arange(len(rows)), lengths)
        positions = [k for count in lengths for k in range(count)]
        return cls(rows, length, position, rows.take(owners, {position.name: positions}), owners)

    def written(self, function: str, item: Term, *filters: Term) -> Term:
        """Over the items of lists where only those are read, and otherwise over a range."""
        parts = [part for term in (item, *filters) for part in subterms(term)]
        cells = (operands_of(part, "load_cell") for part in parts)
        lengths = self.rows.values(self.length)
        lists = [
            container
            for container in dict.fromkeys(x[0] for x in cells if x and x[1] == self.position)
            if self.rows.offers(container)
        ]
        # A zip ends with the shortest of its lists.
        sizes = [op("length", container) for container in lists]
        if not 1 < len(lists) <= 3 or not self.rows.fits(op("minimum", *sizes), lengths):
            lists = [
                container
                for container, size in zip(lists, sizes, strict=True)
                if self.rows.fits(size, lengths)
            ]
        names = [
            Variable(f"{self.position.name[:-1]}{'xyz'[k]}>") for k in range(min(len(lists), 3))
        ]
        changes: dict[Term, Term] = {
            cell(x, self.position): y for x, y in zip(lists, names, strict=False)
        }
        plain = [replaced(term, changes) for term in (item, *filters)]
        if not lists or any(self.position.name in free_variables(term) for term in plain):
            return op(function, item, op("for", self.position, op("range", self.length), *filters))
        if len(names) == 1:
            return op(function, plain[0], op("for", names[0], lists[0], *plain[1:]))
        clause = op("for", op("make_tuple", *names), op("zip", *lists[:3]), *plain[1:])
        return op(function, plain[0], clause)
