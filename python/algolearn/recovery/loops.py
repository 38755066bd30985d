"""Explains a `for` loop, whose iterator no log shows, by what each whole pass of it runs over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations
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
    forms = (form(solver, passes, names) for form in (_unpacked, _enumerated, _zipped))
    return next(chain.from_iterable(forms), None)


def _tuple(names: Sequence[str | Term]) -> Term:
    terms = [Variable(x) if isinstance(x, str) else x for x in names]
    return op("make_tuple", *terms) if len(terms) > 1 else terms[0]


def _unpacked(solver: Solver, passes: Passes, names: list[str]) -> Iterator[tuple[Term, Term]]:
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


def _enumerated(solver: Solver, passes: Passes, names: list[str]) -> Iterator[tuple[Term, Term]]:
    for name in names:
        own = passes.items[name]
        starts = {x[0] for x in own if x and type(x[0]) is int}
        if len(starts) == 1 and all(x == [*range(min(starts), min(starts) + len(x))] for x in own):
            rest = {x: items for x, items in passes.items.items() if x != name}
            if inner := find_loop(solver, replace(passes, items=rest)):
                start = [] if starts == {0} else [Constant(min(starts))]
                yield _tuple([name, inner[0]]), op("enumerate", inner[1], *start)


def _zipped(solver: Solver, passes: Passes, names: list[str]) -> Iterator[tuple[Term, Term]]:
    entries = passes.entries
    # The shortest of them ends a zip, so each may go on.
    begun = Passes(entries, [False] * len(entries), {}, passes.rounds)
    parts = []
    for name in names:
        own = passes.items[name]
        part = _whole_container(solver, begun, own) or _sequence(solver, passes, own)
        if part is None:
            return
        parts.append(part)
    displays = [operands_of(x, "make_list") for x in parts]
    if displays and all(displays):
        tuples = [op("make_tuple", *x) for x in zip(*displays, strict=False)]
        yield _tuple(names), op("make_list", *tuples)
    records = [list(zip(*x, strict=True)) for x in zip(*passes.items.values(), strict=True)]
    zipped = op("zip", *parts)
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
        for source in (pairs, sliced(pairs, step=MINUS_ONE)):
            if entries.fits(source, passes.wanted(sequences)):
                return _plain(source)
    whole = np.flatnonzero(passes.whole)
    found = solver.term(entries.take(whole), picked(sequences, whole))
    return _plain(found) if found and entries.fits(found, passes.wanted(sequences)) else None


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
