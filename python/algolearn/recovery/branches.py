"""Finds the conditions under which a point takes each of its ways."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.recovery.frames import END, Point
from algolearn.recovery.graphs import Observed
from algolearn.rows import Indices
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import cost
from algolearn.synthesis.terms.conditions import widest_condition
from algolearn.synthesis.terms.evidence import Finding, is_thin
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.solver import Solver


class Branches(NamedTuple):
    """The first test that holds gives the target, and else it is the last."""

    targets: Sequence[Point]
    tests: Sequence[Term | None]


def find_branches(
    solver: Solver, graph: Observed, point: Point, ways: Mapping[Point, Indices]
) -> Branches:
    ways, targets, tests = dict(ways), [], list[Term | None]()

    def split(target: Point) -> tuple[Examples, Mask]:
        rows = np.sort(np.concatenate(list(ways.values())))
        return graph.examples(point, rows), np.isin(rows, ways[target])

    for end in [x for x in ways if x.role == END and len(ways) > 1]:
        if test := _ending(solver, *split(end)):
            targets.append(end)
            tests.append(test)
        del ways[end]
    while len(ways) > 1:
        # Of two ways, either one's condition is the opposite of the other's.
        options = [next(iter(ways))] if len(ways) == 2 else list(ways)
        # The rarest way often has the plainest reason: it leaves a loop.
        options.sort(key=lambda x: len(ways[x]))
        found: dict[Point, Term] = {}
        for option in options:
            if test := solver.condition(*split(option)):
                found[option] = test
                if solver.effort.thorough:
                    break
        target = min(found, key=lambda x: cost(found[x]), default=options[0])
        targets.append(target)
        tests.append(found.get(target))
        del ways[target]
    return Branches([*targets, *ways], tests)


def _ending(solver: Solver, examples: Examples, stops: Mask) -> Term | None:
    """Why runs stop here, where others go on. Those that it does not explain were cut off."""
    if examples.support(stops) < LEAST_SUPPORT:
        return None
    test = solver.condition(examples, stops)
    if test and not is_thin(Finding(test, examples, stops.tolist(), is_condition=True)):
        return test
    return widest_condition(examples, stops, solver.known, solver.budget)
