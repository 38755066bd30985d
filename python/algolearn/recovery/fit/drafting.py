"""Assembles a draft from the observed graphs and what has been found for their sites.

A draft can be made at any time. A site with no solution yet gets None for its terms, so the program
is whole in shape, and the verdict can name what is missing.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Term, Variable
from algolearn.recovery.draft import Draft, DraftCall, DraftEdge, DraftNode, DraftRoutine, ForHeader
from algolearn.recovery.fit.branches import Branches
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import END, ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import Assignment, Statement
from algolearn.synthesis.terms.building import NONE, tupled

# Holds a result that must be worked out before the last updates of its function.
RESULT = "<result>"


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
