"""Explains a `for` loop, whose iterator no log shows.

One execution of a loop, from entering it to leaving it, shows the items that its variables took.
The search looks for a term that gives those items from the variables on entry. An execution that
was left early shows only how they start.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.rows import Indices
from algolearn.synthesis.terms.building import (
    MINUS_ONE,
    cell,
    free_variables,
    op,
    operands_of,
    sliced,
    tupled,
)
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.examples import Examples, StartsWith, at_rows
from algolearn.synthesis.terms.ranges import evenly_spaced, find_range
from algolearn.synthesis.terms.solver import Solver

_MOST_UNPACKED = 4


@dataclass(frozen=True)
class LoopExecutions:
    """For each execution of a loop: the variables on entering it, and whether it ran to its end.

    `items` has the values that each loop variable took. `iterations` are the rows at the header
    from which the body was entered, of all executions.
    """

    entries: Examples
    whole: list[bool]
    items: Mapping[str, list[list[Any]]]
    iterations: Examples
    # Where the `entries` are among the function's rows.
    entry_rows: Indices

    def wanted(self, sequences: Sequence[list[Any]]) -> list[Any]:
        return [
            x if whole else StartsWith(x) for x, whole in zip(sequences, self.whole, strict=True)
        ]


def find_loop(solver: Solver, executions: LoopExecutions) -> tuple[Term, Term] | None:
    """The loop's target, and what it runs over."""
    names = list(executions.items)
    if len(names) == 1:
        found = _sequence(solver, executions, executions.items[names[0]])
        return (Variable(names[0]), found) if found else None
    forms = (form(solver, executions, names) for form in (_unpacked, _enumerated, _zipped))
    return next(chain.from_iterable(forms), None)


def has_guessed_bound(items: Term, executions: LoopExecutions) -> bool:
    """`range(10)` fits any loop that was left early or went round ten times, a `while` loop too."""
    ended = any if free_variables(items) else all
    return bool(operands_of(items, "range")) and not ended(executions.whole)


def _tuple(names: Sequence[str | Term]) -> Term:
    return tupled([Variable(x) if isinstance(x, str) else x for x in names])


def _unpacked(
    solver: Solver, executions: LoopExecutions, names: list[str]
) -> Iterator[tuple[Term, Term]]:
    entries = executions.entries
    sources = [term for term, _ in solver.containers(entries)]
    sources += [
        op(".items", x) for x in sources if isinstance(entries.take([0]).values(x)[0], dict)
    ]
    for order in permutations(names) if len(names) <= _MOST_UNPACKED else [tuple(names)]:
        rows = zip(*(executions.items[name] for name in order), strict=True)
        records = [list(zip(*row, strict=True)) for row in rows]
        for shaped in (records, [list(map(list, row)) for row in records]):
            for source in (
                x for term in sources for x in (term, op("reversed", term), op("sorted", term))
            ):
                if entries.fits(op("list", source), executions.wanted(shaped)):
                    yield _tuple(order), source


def _enumerated(
    solver: Solver, executions: LoopExecutions, names: list[str]
) -> Iterator[tuple[Term, Term]]:
    for name in names:
        sequences = executions.items[name]
        starts = {x[0] for x in sequences if x and type(x[0]) is int}
        if len(starts) == 1 and all(
            x == [*range(min(starts), min(starts) + len(x))] for x in sequences
        ):
            rest = {x: items for x, items in executions.items.items() if x != name}
            if inner := find_loop(solver, replace(executions, items=rest)):
                start = [] if starts == {0} else [Constant(min(starts))]
                yield _tuple([name, inner[0]]), op("enumerate", inner[1], *start)


def _zipped(
    solver: Solver, executions: LoopExecutions, names: list[str]
) -> Iterator[tuple[Term, Term]]:
    entries = executions.entries
    # The shortest of them ends a zip, so each may go on.
    begun = replace(executions, whole=[False] * len(entries), items={})
    parts = []
    for name in names:
        sequences = executions.items[name]
        part = _whole_container(solver, begun, sequences) or _sequence(
            solver, executions, sequences
        )
        if part is None:
            return
        parts.append(part)
    displays = [operands_of(x, "make_list") for x in parts]
    if displays and all(displays):
        tuples = [op("make_tuple", *x) for x in zip(*displays, strict=False)]
        yield _tuple(names), op("make_list", *tuples)
    records = [list(zip(*x, strict=True)) for x in zip(*executions.items.values(), strict=True)]
    zipped = op("zip", *parts)
    if entries.fits(op("list", zipped), executions.wanted(records)):
        yield _tuple(names), zipped


def _whole_container(
    solver: Solver, executions: LoopExecutions, sequences: list[list[Any]]
) -> Term | None:
    wanted = executions.wanted(sequences)
    for term, _ in solver.containers(executions.entries):
        for source in (term, op("reversed", term)):
            if executions.entries.fits(op("list", source), wanted):
                solver.found.append(FittedTerm(op("list", source), executions.entries, wanted))
                resized = _is_resized(term, executions, sequences)
                return op("list", source) if resized else source
    return None


def _is_resized(container: Term, executions: LoopExecutions, sequences: list[list[Any]]) -> bool:
    """A loop whose container gains or loses items, and that goes on regardless, is over a copy."""
    length = op("length", container)
    sizes = np.repeat(executions.entries.values(length), list(map(len, sequences))).tolist()
    return not executions.iterations.fits(length, sizes)


def _sequence(
    solver: Solver, executions: LoopExecutions, sequences: list[list[Any]]
) -> Term | None:
    entries = executions.entries
    if evenly_spaced(sequences) and (
        found := find_range(solver, entries, sequences, executions.whole)
    ):
        return found
    if found := _whole_container(solver, executions, sequences) or _growing(
        solver, executions, sequences
    ):
        return found
    for term, _ in solver.containers(entries):
        pairs = op("list", op("enumerate", term))
        for source in (pairs, sliced(pairs, step=MINUS_ONE)):
            if entries.fits(source, executions.wanted(sequences)):
                return _plain(source)
    whole = np.flatnonzero(executions.whole)
    found = solver.term(entries.take(whole), at_rows(sequences, whole))
    return _plain(found) if found and entries.fits(found, executions.wanted(sequences)) else None


def _growing(solver: Solver, executions: LoopExecutions, sequences: list[list[Any]]) -> Term | None:
    """A list that changes while the loop runs over it."""
    positions = [k for sequence in sequences for k in range(len(sequence))]
    iterations = executions.iterations.take(np.arange(len(positions)), {"<round>": positions})
    items = [x for sequence in sequences for x in sequence]
    for term, _ in solver.containers(executions.entries):
        if iterations.fits(cell(term, Variable("<round>")), items):
            return term
    return None


def _plain(term: Term) -> Term:
    """What a loop runs over need not be made into a list first."""
    match term:
        case Operation("list", (Operation() as items,)):
            return items
        case Operation("load_slice", (items, *_)) if term == sliced(items, step=MINUS_ONE):
            return op("reversed", items)
    return term
