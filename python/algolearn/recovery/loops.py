"""Explains a `for` loop, whose iterator no log shows, by what each whole pass of it runs over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.synthesis.terms.building import MINUS_ONE, NONE, op, operands_of, sliced
from algolearn.synthesis.terms.evidence import Finding
from algolearn.synthesis.terms.examples import Examples, picked
from algolearn.synthesis.terms.ranges import evenly_spaced, find_range
from algolearn.synthesis.terms.solver import Solver

_MOST_UNPACKED = 4


@dataclass(frozen=True, eq=False)
class Begins:
    """Equals any list that starts with these items, as when a loop was left early."""

    items: list[Any]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list) and other[: len(self.items)] == self.items

    __hash__ = object.__hash__


@dataclass(frozen=True)
class Passes:
    """For each pass of a loop: the variables on entering it, and whether it ran to its end.

    `items` has the values that each loop variable took. `rounds` are the rows at the header from
    which the body was entered, all passes together.
    """

    entries: Examples
    whole: list[bool]
    items: Mapping[str, list[list[Any]]]
    rounds: Examples

    def wanted(self, sequences: Sequence[list[Any]]) -> list[Any]:
        return [x if whole else Begins(x) for x, whole in zip(sequences, self.whole, strict=True)]


def find_loop(solver: Solver, passes: Passes) -> tuple[Term, Term] | None:
    """The loop's target, and what it runs over."""
    names = list(passes.items)
    if len(names) == 1:
        found = _sequence(solver, passes, passes.items[names[0]])
        return (Variable(names[0]), found) if found else None
    return next(_several(solver, passes, names), None)


def _tuple(names: Sequence[str | Term]) -> Term:
    terms = [Variable(x) if isinstance(x, str) else x for x in names]
    return op("make_tuple", *terms) if len(terms) > 1 else terms[0]


def _several(solver: Solver, passes: Passes, names: list[str]) -> Iterator[tuple[Term, Term]]:
    entries = passes.entries
    sources = [term for term, _ in solver.containers(entries)]
    sources += [
        op(".items", x) for x in sources if isinstance(entries.take([0]).values(x)[0], dict)
    ]
    for order in permutations(names) if len(names) <= _MOST_UNPACKED else [tuple(names)]:
        rows = zip(*(passes.items[name] for name in order), strict=True)
        records = [list(zip(*own, strict=True)) for own in rows]
        for shaped in (records, [list(map(list, own)) for own in records]):
            for source in (
                x for own in sources for x in (own, op("reversed", own), op("sorted", own))
            ):
                if entries.fits(op("list", source), passes.wanted(shaped)):
                    yield _tuple(order), source
    for name in names:
        own = passes.items[name]
        starts = {x[0] for x in own if x and type(x[0]) is int}
        if len(starts) == 1 and all(x == [*range(min(starts), min(starts) + len(x))] for x in own):
            rest = {x: items for x, items in passes.items.items() if x != name}
            if inner := find_loop(solver, Passes(entries, passes.whole, rest, passes.rounds)):
                start = [] if starts == {0} else [Constant(min(starts))]
                yield _tuple([name, inner[0]]), op("enumerate", inner[1], *start)
    # The shortest of them ends a zip, so each may go on.
    parts = []
    for name in names:
        begun = Passes(entries, [False] * len(entries), {}, passes.rounds)
        parts.append(
            _whole_container(solver, begun, passes.items[name])
            or _sequence(solver, passes, passes.items[name])
        )
        if parts[-1] is None:
            break
    else:
        records = [list(zip(*own, strict=True)) for own in zip(*passes.items.values(), strict=True)]
        displays = [items for x in parts if (items := operands_of(x, "make_list"))]
        if displays and len(displays) == len(parts):
            tuples = [op("make_tuple", *x) for x in zip(*displays, strict=False)]
            yield _tuple(names), op("make_list", *tuples)
        zipped = op("zip", *filter(None, parts))
        if entries.fits(op("list", zipped), passes.wanted(records)):
            yield _tuple(names), zipped


def _whole_container(solver: Solver, passes: Passes, sequences: list[list[Any]]) -> Term | None:
    wanted = passes.wanted(sequences)
    for term, _ in solver.containers(passes.entries):
        for source in (term, op("reversed", term)):
            if passes.entries.fits(op("list", source), wanted):
                solver.found.append(Finding(op("list", source), passes.entries, wanted))
                return source
    return None


def _sequence(solver: Solver, passes: Passes, sequences: list[list[Any]]) -> Term | None:
    entries = passes.entries
    if evenly_spaced(sequences) and (found := find_range(solver, entries, sequences, passes.whole)):
        return found
    if found := _whole_container(solver, passes, sequences) or _growing(solver, passes, sequences):
        return found
    for term, _ in solver.containers(entries):
        pairs = op("list", op("enumerate", term))
        if found := next(
            (
                x
                for x in (pairs, sliced(pairs, step=MINUS_ONE))
                if entries.fits(x, passes.wanted(sequences))
            ),
            None,
        ):
            return _plain(found)
    whole = np.flatnonzero(passes.whole)
    for term in solver.terms(entries.take(whole), picked(sequences, whole)):
        return _plain(term) if entries.fits(term, passes.wanted(sequences)) else None
    return None


def _growing(solver: Solver, passes: Passes, sequences: list[list[Any]]) -> Term | None:
    """A list that changes while the loop runs over it."""
    positions = [k for own in sequences for k in range(len(own))]
    rounds = passes.rounds.take(np.arange(len(positions)), {"<round>": positions})
    items = [x for own in sequences for x in own]
    for term, _ in solver.containers(passes.entries):
        if rounds.fits(op("load_cell", term, Variable("<round>")), items):
            return term
    return None


def _plain(term: Term) -> Term:
    """What a loop runs over need not be made into a list first."""
    match term:
        case Operation("list", (Operation() as items,)):
            return items
        case Operation("load_slice", (items, low, high, step)) if (low, high, step) == (
            NONE,
            NONE,
            MINUS_ONE,
        ):
            return op("reversed", items)
    return term
