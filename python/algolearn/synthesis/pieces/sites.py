"""The parts of a formula, and how a guard is made for one of them.

A guard needs the tests that lead to its part, or it would refuse inputs that never come there. It
holds on no logged row, so it refuses about one input in as many as were logged.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from textwrap import shorten

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, subterms, variables
from algolearn.rows import Mask
from algolearn.synthesis.pieces.constants import exactly
from algolearn.synthesis.pieces.sums import written
from algolearn.synthesis.pieces.table import Floats, Table
from algolearn.synthesis.terms.building import (
    ORDERS,
    joined,
    negated,
    op,
    operands_of,
    replaced,
    rewritten,
)

# A rival that costs this many bits more is over a hundred times less likely, and is let go.
RIVAL_BITS = 7.0
MOST_POINTS = 2000
_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Guard:
    """Where `test` holds, the log leaves the answer open."""

    test: Term
    reason: str


@dataclass(frozen=True)
class Site:
    """A part of the formula, the way down to it, and the tests that hold when it is reached."""

    term: Term
    path: tuple[int, ...] = ()
    context: tuple[Term, ...] = ()


def sites_in(site: Site) -> Iterator[Site]:
    yield site
    if isinstance(site.term, Operation):
        function, operands = site.term.function, site.term.operands
        for k, operand in enumerate(operands):
            others = operands[:k] + operands[k + 1 :]
            tests: Sequence[Term] = ()
            if function == "choose" and k:
                tests = [operands[0] if k == 1 else opposite(operands[0])]
            elif function in ("and", "or"):
                tests = others if function == "and" else [opposite(x) for x in others]
            parts = (x for test in tests for x in operands_of(test, "and") or (test,))
            yield from sites_in(Site(operand, (*site.path, k), (*site.context, *parts)))


def opposite(test: Term) -> Term:
    return negated(test, total_order=True)


def operand_at(term: Term, position: int) -> Term:
    assert isinstance(term, Operation)
    return term.operands[position]


def with_part(term: Term, path: Sequence[int], part: Term) -> Term:
    if not path:
        return part
    assert isinstance(term, Operation)
    operands = list(term.operands)
    operands[path[0]] = with_part(operands[path[0]], path[1:], part)
    return op(term.function, *operands)


def decided(term: Term) -> Term:
    """Without the branches that a constant test rules out."""
    match term:
        case Operation("choose", (Constant(value), then, otherwise)):
            return then if value else otherwise
        case Operation("and" | "or" as function, parts):
            decisive = Constant(function == "or")
            kept = [x for x in parts if not isinstance(x, Constant)]
            return decisive if decisive in parts else joined(function, *kept or parts[:1])
    return term


def extreme_sums(terms: Sequence[Term], corners: Iterable[Floats]) -> tuple[Term, Term]:
    """The least and the greatest of the sums of these terms that have the corners for weights."""
    digits = ([exactly(float(f"{x:.14g}")) for x in corner] for corner in corners)
    sums = dict.fromkeys(written(dict(zip(terms, x, strict=True)), as_decimal=True) for x in digits)
    return joined("minimum", *sums), joined("maximum", *sums)


class Guarding:
    """`lenient` has, for each test with an open margin, one that holds throughout that margin."""

    def __init__(
        self, table: Table, term: Term, lenient: Mapping[Term, Term] | None = None
    ) -> None:
        self.table, self.term, self._lenient = table, term, dict(lenient or {})

    def _sites(self) -> Iterator[Site]:
        return sites_in(Site(self.term))

    def _named(self, term: Term) -> str:
        return f"`{shorten(str(self.table.written(term)), _LONGEST_QUOTE, placeholder=' ...')}`"

    def _objectors(self, term: Term) -> Mask:
        return ~self.table.fits(term)

    def _guard(
        self, site: Site, test: Term, reason: str, ways: tuple[Term, Term] | None = None
    ) -> Guard:
        """With as little of its context as keeps it off the logged rows.

        Some of those may pass the test and come out the same both `ways`. The guard then asks that
        too, of the smallest part of the formula that will do.
        """
        table = self.table
        masks = {x: table.holds(x) for x in site.context}
        own = table.holds(test)
        # A branch may also keep a term from the inputs on which it has no value.
        sides = (y for x in subterms(test) for y in operands_of(x, *ORDERS, "!="))
        for side in sides:
            own |= ~np.isfinite(table.values(side))
        differs: list[Term] = []
        if ways and (hits := np.logical_and.reduce([own, *masks.values()])).any():
            outers = accumulate(site.path, operand_at, initial=self.term)
            parts = ([with_part(x, site.path[k:], y) for y in ways] for k, x in enumerate(outers))
            tests = [self._differ(*(rewritten(x, decided) for x in pair)) for pair in parts]
            differ = min(reversed(tests), key=lambda x: (table.holds(x) & hits).sum())
            if not table.holds(differ)[hits].all():
                differs, own = [differ], own & table.holds(differ)
        # An input may lie in two margins at once.
        masks = {y: table.holds(y) for x in masks for y in [replaced(x, self._lenient)]}
        least = np.logical_and.reduce([own, *masks.values()]).sum()
        # Tests of categories stay, since each may keep the guard off many inputs.
        for part in [x for x in masks if set(variables(x)) & set(table.numbers)]:
            others = (mask for x, mask in masks.items() if x != part)
            if np.logical_and.reduce([own, *others]).sum() == least:
                del masks[part]
        return Guard(joined("and", *masks, test, *differs), reason)

    def _differ(self, left: Term, right: Term) -> Term:
        if not (self.table.target.rounded and self.table.is_number.all()):
            return op("!=", left, right)
        gap = op("absolute", op("subtract", left, right))
        return op(">", gap, Constant(min(self.table.target.unit, 0.5)))
