"""What the log shows of each function's variables, beyond what the draft says.

A draft can be written as source in many ways. These observations decide which of them read well,
and which would change its meaning.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from algolearn.recovery.draft import DraftRoutine
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.observe.frames import FunctionRows
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import IfStatement, nested
from algolearn.synthesis.terms.building import negated
from algolearn.synthesis.terms.examples import Examples, subsample
from algolearn.synthesis.terms.values import CONTAINERS

_ROWS_LOOKED_AT = 500


@dataclass(frozen=True)
class Usage:
    """What the log shows of one function's variables, by which the source is made to read well."""

    # How often each gets a new value.
    activity: Mapping[str, int]
    # Those that hold a container or a text.
    containers: frozenset[str]
    # Whether of `x < y` and `x >= y` one held wherever a test compared them. With NaN neither does.
    total_order: bool


def usage_of(explanation: LogExplanation) -> dict[str, Usage]:
    graphs = explanation.fitting.graphs
    return {
        name: _usage(graphs[name], routine) for name, routine in explanation.draft.routines.items()
    }


def _usage(graph: ObservedGraph, routine: DraftRoutine) -> Usage:
    rows = graph.rows
    drawn = subsample(np.arange(len(rows.step)), _ROWS_LOOKED_AT)
    containers = frozenset(
        name
        for name, column in rows.columns.items()
        if any(isinstance(x, (*CONTAINERS, str)) for x in (*column[drawn], *column[rows.last]))
    )
    activity = {x: int(graph.changed(x).sum()) for x in rows.variables if x not in containers}
    activity |= dict.fromkeys(rows.results, len(rows.step))
    return Usage(activity, containers, not _compares_unordered(rows, routine))


def _compares_unordered(rows: FunctionRows, routine: DraftRoutine) -> bool:
    """Whether on some row a test comes out as it does with its comparisons turned round."""
    every_row = Examples({}, rows.run, rows.columns)
    for point, node in routine.nodes.items():
        statements = nested(x for edge in node.edges for x in edge.statements)
        tests = [*node.tests, *(x.value for x in statements if isinstance(x, IfStatement))]
        for test in filter(None, tests):
            examples = every_row.take(rows.point == rows.points.index(point))
            truths, defined = examples.truths(test)
            opposite, _ = examples.truths(negated(test, total_order=True))
            if (defined & (truths == opposite)).any():
                return True
    return False
