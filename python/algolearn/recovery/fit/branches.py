"""Finds the conditions under which a point takes each of its edges.

The edges are split off one at a time, as in `if`, `elif` and `else`. So each condition need only
tell its edge's rows from those of the edges that are left.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.recovery.observe.frames import END, ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.conditions import widest_condition
from algolearn.synthesis.terms.evidence import FittedTerm, lacks_support
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import Solver


class Branches(NamedTuple):
    """The first test that holds gives the target, and else it is the last."""

    targets: Sequence[ProgramPoint]
    tests: Sequence[Term | None]


def find_branches(
    solver: Solver, graph: ObservedGraph, point: ProgramPoint, edges: Mapping[ProgramPoint, Indices]
) -> Branches:
    edges = dict(edges)
    targets = []
    tests: list[Term | None] = []

    def split(target: ProgramPoint) -> tuple[Examples, Mask]:
        rows = np.sort(np.concatenate(list(edges.values())))
        return graph.examples(point, rows), np.isin(rows, edges[target])

    for end in [x for x in edges if x.role == END and len(edges) > 1]:
        if test := _ending(solver, *split(end)):
            targets.append(end)
            tests.append(test)
        del edges[end]
    while len(edges) > 1:
        # Of two edges, either one's condition is the opposite of the other's.
        options = [next(iter(edges))] if len(edges) == 2 else list(edges)
        # The rarest edge often has the plainest reason: it leaves a loop.
        options.sort(key=lambda x: len(edges[x]))
        found: dict[ProgramPoint, Term] = {}
        for option in options:
            if test := solver.condition(*split(option)):
                found[option] = test
                if solver.effort.thorough:
                    break
        target = min(found, key=lambda x: cost(found[x]), default=options[0])
        targets.append(target)
        tests.append(found.get(target))
        del edges[target]
    return Branches([*targets, *edges], tests)


def _ending(solver: Solver, examples: Examples, stops: Mask) -> Term | None:
    """Why runs stop here, where others go on. Those that it does not explain were cut off."""
    if examples.support(stops) < LEAST_SUPPORT:
        return None
    test = solver.condition(examples, stops)
    if test and not lacks_support(FittedTerm(test, examples, stops.tolist(), is_condition=True)):
        return test
    return widest_condition(examples, stops, solver.known, solver.budget)
