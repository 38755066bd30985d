"""Assembles a draft from the observed graphs and what has been found for their sites.

A draft can be made at any time. A site with no solution yet gets None for its terms, so the program
is whole in shape, and the verdict can name what is missing.

Parameters, and the variables that a program initializes itself, both have a value at a run's first
step. One whose value there is always the same is taken to be initialized. A run that was under way
when the log began has lost its start, and is left out of that.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Term, Variable
from algolearn.recovery.draft import Draft, DraftCall, DraftEdge, DraftNode, DraftRoutine, ForHeader
from algolearn.recovery.fit.branches import Branches
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.cuts import at_head
from algolearn.recovery.observe.frames import END, Frames, ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import Assignment, Statement
from algolearn.rows import Mask
from algolearn.synthesis.terms.building import NONE, tupled
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import same

# Holds a result that must be worked out before the last updates of its function.
RESULT = "<result>"
# With fewer starts than this, what looks like a fixed starting value may be chance.
_STARTS_FOR_A_CONSTANT = 4
_STARTS_FOR_A_TERM = 10
_DEAREST = 6


class DraftBuilder:
    """What has been found for each site so far."""

    def __init__(
        self, graphs: Mapping[str, ObservedGraph], entry: str, hidden: tuple[str, ...]
    ) -> None:
        self._graphs = graphs
        self._entry, self._hidden = entry, hidden
        self.calls: dict[FittingSite, DraftCall] = {}
        # For each function, the parameters whose new value its caller sees.
        self.shared: dict[str, set[str]] = defaultdict(set)
        self.actions: dict[FittingSite, list[Statement]] = {}
        self.branches: dict[FittingSite, Branches] = {}
        # Each with the targets of its header: the body, and the exit if any run took it.
        self.loops: dict[FittingSite, tuple[ForHeader, list[ProgramPoint]]] = {}
        self.results: dict[FittingSite, Term] = {}

    def draft(self) -> Draft:
        routines = {name: self._routine(name, graph) for name, graph in self._graphs.items()}
        return Draft(routines, self._entry, hidden=self._hidden)

    def _routine(self, name: str, graph: ObservedGraph) -> DraftRoutine:
        assert graph.start is not None
        nodes = {point: self._node(FittingSite(name, point), graph) for point in graph.points}
        rows = graph.rows
        shared = frozenset(self.shared[name])
        routine = DraftRoutine(name, rows.variables, rows.parameters, graph.start, nodes, shared)
        return routine.pruned()

    def _node(self, site: FittingSite, graph: ObservedGraph) -> DraftNode:
        name, point = site.function, site.point
        if point.role == END:
            rows, columns = graph.at(point), graph.rows.columns
            logged = (x for x in graph.rows.variables if x not in self._hidden)
            final = [Variable(x) for x in logged if is_set(columns[x][rows]).all()]
            if name != self._entry or not final:
                return DraftNode(result=NONE)
            return DraftNode(result=tupled(final))
        if point.is_exit:
            return DraftNode(result=NONE if point.exception else self.results.get(site))
        if graph.repeats_calls(point.state):
            after = dict.fromkeys(y for x, y in graph.edges if x.state == point.state != y.state)
            return DraftNode(
                [DraftEdge(x, [Assignment(Variable(RESULT), None)]) for x in after],
                [None] * (len(after) - 1),
            )
        targets: Sequence[ProgramPoint] = graph.successors.get(point, ())
        tests: Sequence[Term | None] = [None] * max(len(targets) - 1, 0)
        loop = None
        if site in self.loops:
            loop, targets = self.loops[site]
            tests = []
        elif site in self.branches:
            targets, tests = self.branches[site]
        return DraftNode(
            [self._edge(FittingSite(name, point, x), graph) for x in targets], tests, loop
        )

    def _edge(self, site: FittingSite, graph: ObservedGraph) -> DraftEdge:
        assert site.target is not None
        if site in self.calls or site.target.exception:
            return DraftEdge(site.target, call=self.calls.get(site))
        if site not in self.actions:
            names = graph.changes(graph.edges[site.point, site.target])
            return DraftEdge(site.target, [Assignment(Variable(name), None) for name in names])
        return DraftEdge(site.target, self.actions[site])


def initial_values(frames: Frames, usable: Mask) -> dict[str, Term]:
    """The variables whose first value is always the same.

    A table of integers has a column for every variable from its first row on. There a first value
    may also follow from the variables before it.
    """
    log = frames.log
    rows = frames.functions[frames.entry]
    firsts = np.flatnonzero(rows.first & (log.depth[rows.step] == 0) & usable[rows.step])
    if len(firsts) < _STARTS_FOR_A_CONSTANT:
        return {}
    firsts = firsts[rows.point[firsts] == np.bincount(rows.point[firsts]).argmax()]
    late = at_head(log)[rows.run[firsts]]
    held = {name: rows.columns[name][firsts] for name in rows.parameters}
    table = not is_set(log.returned).any() and all({*map(type, x)} == {int} for x in held.values())
    varied = [name for name, x in held.items() if not all(same(x[0], y) for y in x)]
    values: dict[str, Term] = {}
    for position, name in enumerate(held):
        # A run that lacks its first rows starts at other values, but only of what changes.
        changes = not all(map(same, rows.columns[name][rows.first], rows.columns[name][rows.last]))
        starts = firsts[~late] if changes and 2 * late.sum() < len(late) else firsts
        wanted = rows.columns[name][starts].tolist()
        alike = all(same(wanted[0], x) for x in wanted)
        free = [
            x for x in (varied if alike else list(held)[:position]) if x not in values and x != name
        ]
        examples = Examples(dict.fromkeys(free, 1), rows.run, rows.columns).take(starts)
        distinct = len({*zip(*(map(repr, examples.column(x)) for x in free), strict=True)})
        if alike or (table and distinct >= _STARTS_FOR_A_TERM):
            term = rough_solver().term(examples, wanted)
            if term and (alike or cost(term) <= _DEAREST):
                values[name] = term
    return values
