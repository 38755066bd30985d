"""Fits a draft to a log, site by site: each call, edge, branch, loop and result.

All sites are tried with little effort before any gets more, since the terms of an easy site are
often the parts of a hard one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable, subterms
from algolearn.recovery.branches import Branches, find_branches
from algolearn.recovery.calls import CallSite
from algolearn.recovery.draft import Call, Draft, Loop, Node, Routine, Way
from algolearn.recovery.flow import reached
from algolearn.recovery.frames import ACCIDENTS, END, MOST_CALLS, RETURN, Frames, Point, result_name
from algolearn.recovery.graphs import Observed
from algolearn.recovery.loops import find_loop
from algolearn.recovery.replay import Raised, Runner, Unexplained, unshared
from algolearn.recovery.statements import Assign, Statement, nested, terms_of
from algolearn.recovery.updates import Change, find_action
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import NONE, constant_cost, cost, op, operands_of
from algolearn.synthesis.terms.effort import EFFORTS, QUICK, SECOND, Budget, Effort, OutOfBudget
from algolearn.synthesis.terms.evidence import Finding
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.solver import Solver
from algolearn.traces.log import UNSET

RESULT = "<result>"
_QUICK_WORK, _THOROUGH_WORK, _WORK_FOR_A_ROW = 8 * SECOND, 20 * SECOND, 4_000
# A site may take this many times the work of one term.
_TERMS_IN_A_SITE = 2
_NUMERIC = (
    "load_cell",
    "add",
    "subtract",
    "multiply",
    "divide",
    "modulo",
    "true_divide",
    "absolute",
    "minimum",
    "maximum",
    "bit_and",
    "bit_or",
    "bit_xor",
    "shift_left",
    "make_tuple",
)


class Site(NamedTuple):
    """A place that needs terms: what happens at a point, or on the way from it to `target`."""

    function: str
    point: Point
    target: Point | None = None


@dataclass
class Memory:
    """What the fits of one recovery share: the budget, and the terms found for each site so far."""

    # Quick searches have their own, so that an easy site never fails for the sake of a hard one.
    budgets: tuple[Budget, Budget] = field(
        default_factory=lambda: (Budget(_QUICK_WORK), Budget(_THOROUGH_WORK))
    )
    earlier: dict[Site, list[Term]] = field(default_factory=dict)
    # The sites that a search of some effort failed on, with the rows and known terms that it had.
    failures: set[tuple[Site, Effort, int, int]] = field(default_factory=set)
    known: dict[str, dict[Term, None]] = field(default_factory=dict)
    constants: dict[Term, None] = field(default_factory=dict)

    def solver(self, site: Site, effort: Effort, rows: int) -> Solver:
        # Checking on all rows comes on top, or a long log would fail where a short one does not.
        whole, checking = self.budgets[effort.thorough], _WORK_FOR_A_ROW * rows
        if whole.left > 0:
            whole.left += checking
        effort = replace(effort, work=effort.work + checking / 2)
        budget = Budget(_TERMS_IN_A_SITE * effort.work, whole)
        known = [*self.constants, *self.known.get(site.function, ())]
        return Solver(effort, budget, known, self.earlier.get(site, ()))

    def learn(self, site: Site, findings: Sequence[Finding]) -> None:
        self.earlier[site] = sorted(dict.fromkeys(x.term for x in findings), key=cost)
        known = self.known.setdefault(site.function, {})
        for part in (part for term in self.earlier[site] for part in subterms(term)):
            if isinstance(part, Constant) and constant_cost(part.value) > 2:
                self.constants[part] = None
            elif operands_of(part, *_NUMERIC) and cost(part) > 2:
                known[part] = None


@dataclass
class _Task:
    """`attempt` gives the terms that it used if it succeeds."""

    site: Site
    rows: int
    attempt: Callable[[Solver], list[Term] | None]


def _fit_arguments(
    calls: CallSite, examples: Examples, arguments: dict[str, Term | None], solver: Solver
) -> list[Term] | None:
    """Fills in those of the `arguments` that have no term yet."""
    for parameter, term in arguments.items():
        if term is None:
            arguments[parameter] = calls.argument(solver, examples, parameter)
    terms = [term for term in arguments.values() if term is not None]
    return terms if len(terms) == len(arguments) else None


def _loop_over_unknown(names: Sequence[str]) -> Loop:
    variables = [Variable(name) for name in names or ["<item>"]]
    target = op("make_tuple", *variables) if len(variables) > 1 else variables[0]
    return Loop(target, None, frozenset())


class Fitting:
    """`usable` says which of the log's steps to learn from, and `witness` numbers their runs."""

    def __init__(
        self, frames: Frames, usable: Mask, witness: Indices, memory: Memory, for_loops: bool
    ) -> None:
        self.frames, self.memory, self._for_loops = frames, memory, for_loops
        graphs = {name: Observed(rows, usable, witness) for name, rows in frames.functions.items()}
        self.graphs = {name: graph for name, graph in graphs.items() if graph.start}
        self.findings: dict[Site, list[Finding]] = {}
        self.out_of_budget: set[Site] = set()
        self._calls: dict[Site, Call] = {}
        self._shared: dict[str, set[str]] = {name: set() for name in frames.functions}
        self._actions: dict[Site, list[Statement]] = {}
        self._branches: dict[Site, Branches] = {}
        self._loops: dict[Site, tuple[Loop, list[Point]]] = {}
        self._results: dict[Site, Term] = {}
        for name, graph in self.graphs.items():
            self._fit_calls(name, graph)
        self.pending = [
            task for name, graph in self.graphs.items() for task in self._tasks(name, graph)
        ]

    def run(self, efforts: Sequence[Effort] = EFFORTS) -> "Fitting":
        for effort in efforts:
            # A second pass, since the terms found for one site may be what another lacked.
            for own in (effort, QUICK if effort.thorough else effort):
                self._solve_pending(own)
        return self

    def _solve_pending(self, effort: Effort) -> None:
        unsolved = []
        for task in self.pending:
            if not self._solve(task, effort):
                unsolved.append(task)
        self.pending = unsolved

    def _solve(self, task: _Task, effort: Effort) -> bool:
        solver = self.memory.solver(task.site, effort, task.rows)
        attempt = (task.site, effort, task.rows, 0 if effort.thorough else len(solver.known))
        if attempt in self.memory.failures:
            return False
        self.memory.failures.add(attempt)
        try:
            used = task.attempt(solver)
            self.out_of_budget.discard(task.site)
        except OutOfBudget:
            self.out_of_budget.add(task.site)
            return False
        if used is not None:
            self.memory.failures.discard(attempt)
            parts = {part for term in used for part in subterms(term)}
            found = [
                x
                for x in solver.found
                if x.term in parts or operands_of(x.term, "load_cell", "list")
            ]
            self.findings[task.site] = found
            self.memory.learn(task.site, found)
        return used is not None

    def _fit_calls(self, name: str, graph: Observed) -> None:
        """Call by call within a step, since each needs to know what those before it did."""
        edges = [edge for edge, rows in graph.edges.items() if graph.rows.callee[rows[0]] >= 0]
        for source, target in sorted(edges, key=lambda edge: len(edge[0].calls)):
            rows, site = graph.edges[source, target], Site(name, source, target)
            callees = graph.rows.callee[rows]
            callee = self.frames.functions[self.frames.name_of(callees[0])]
            rows = rows[self.frames.function[callees] == self.frames.function[callees[0]]]
            calls = CallSite(self.frames, graph.rows, rows, callee)
            examples = graph.examples(source, rows)
            arguments: dict[str, Term | None] = dict.fromkeys(callee.parameters)
            if not self.repeats_calls(name, source.state):
                task = _Task(site, len(rows), partial(_fit_arguments, calls, examples, arguments))
                for effort in EFFORTS[:2]:
                    if self._solve(task, effort):
                        break
            self._shared[callee.name] |= calls.shares(arguments)
            calls.apply(examples, arguments, self._shared[callee.name])
            self._calls[site] = Call(callee.name, arguments, result_name(source, callee.name))
        graph.forget_changes()

    def repeats_calls(self, function: str, state: str) -> bool:
        """Whether the state makes calls in a loop of its own, as a comprehension does."""
        return any(
            x.state == state and len(x.calls) > MOST_CALLS for x in self.graphs[function].points
        )

    def _tasks(self, name: str, graph: Observed) -> Iterator[_Task]:
        heads = {x: ways for x in graph.points if self._for_loops and (ways := graph.loop_ways(x))}
        heads = {x: ways for x, ways in heads.items() if graph.changes(graph.edges[x, ways[0]])}
        for (source, target), rows in graph.edges.items():
            site = Site(name, source, target)
            if self.repeats_calls(name, source.state) or (
                source in heads and target == heads[source][0]
            ):
                continue
            if site not in self._calls and not target.exception:
                yield _Task(site, len(rows), partial(self._fit_edge, site))
        for point in graph.points:
            site = Site(name, point)
            count = sum(len(graph.edges[point, x]) for x in graph.successors.get(point, ()))
            if self.repeats_calls(name, point.state):
                continue
            if point in heads:
                yield _Task(site, count, partial(self._fit_loop, site, *heads[point]))
            elif point.role == RETURN and point.before is None:
                yield _Task(site, len(graph.at(point)), partial(self._fit_result, site))
            elif len(graph.successors.get(point, ())) > 1:
                yield _Task(site, count, partial(self._fit_branch, site))

    def _fit_edge(self, site: Site, solver: Solver) -> list[Term] | None:
        graph, target = self.graphs[site.function], site.target
        assert target is not None
        rows = graph.edges[site.point, target]
        examples, changes, results = graph.examples(site.point, rows), graph.changes(rows), []
        if target.role == RETURN:
            results = self._fit_result(Site(site.function, target), solver) or []
            if not results and changes:
                # As with `return stack.pop()`, the value may be gone by then.
                returned = self.frames.log.returned[graph.rows.step[rows + 1]].tolist()
                changes[RESULT] = Change(returned, np.ones(len(rows), bool))
        action = self._actions[site] = find_action(solver, examples, changes)
        if any(isinstance(x, Assign) and x.value is None for x in nested(action)):
            return None
        if RESULT in changes:
            self._results[Site(site.function, target)] = Variable(RESULT)
        elif target.role == RETURN and not results:
            return None
        return [*terms_of(action), *results]

    def _fit_result(self, site: Site, solver: Solver) -> list[Term] | None:
        graph = self.graphs[site.function]
        rows = graph.at(site.point)
        wanted = self.frames.log.returned[graph.rows.step[rows]].tolist()
        examples = graph.examples(site.point, rows)
        if (result := solver.term(examples, wanted)) is None:
            return None
        self._results[site] = result
        return [result]

    def _fit_loop(
        self, site: Site, body: Point, exit: Point | None, solver: Solver
    ) -> list[Term] | None:
        """As a `for` loop, or as a `while` loop whose first statements have no step."""
        graph, head = self.graphs[site.function], site.point
        passes = graph.passes(head, body, exit)
        plain = all(passes.entries.costs.get(name) == 1 for name in passes.items)
        edge = Site(site.function, head, body)
        if plain:
            choices = 2 if body == head else 0
            if (terms := self._fit_while(site, edge, replace(solver, choices=choices))) is not None:
                return terms
        targets = [body, exit] if exit else [body]
        if len(passes.entries) and passes.items and (found := find_loop(solver, passes)):
            again = frozenset(source for source, target in graph.back if target == head)
            self._loops[site] = Loop(*found, again), targets
            self._actions[edge] = []
            return [found[1]]
        if plain and body == head:
            return None
        if not plain and not solver.effort.thorough:
            self._loops[site] = _loop_over_unknown(list(passes.items)), targets
            self._actions[edge] = []
            return None
        return self._refit_as_while(site, edge, solver)

    def _fit_while(self, site: Site, edge: Site, solver: Solver) -> list[Term] | None:
        """The statements on the `edge` into the body, and the test at the head."""
        # A loop with one state is seldom a `for`, so its test is wanted whatever its body does.
        if edge.target == site.point and site not in self._branches:
            self._fit_branch(site, solver)
        if (terms := self._fit_edge(edge, solver)) is None:
            return None
        if (tests := self._fit_branch(site, solver)) is None:
            return None
        return terms + tests

    def _refit_as_while(self, site: Site, edge: Site, solver: Solver) -> list[Term] | None:
        """An unexplained `for` loop gives way only to a `while` loop that is explained."""
        held = self._actions.get(edge, [])
        self._actions[edge] = []
        if (terms := self._fit_while(site, edge, solver)) is not None:
            self._loops.pop(site, None)
        elif site in self._loops:
            self._actions[edge] = held
        return terms

    def _fit_branch(self, site: Site, solver: Solver) -> list[Term] | None:
        graph = self.graphs[site.function]
        ways = {x: graph.edges[site.point, x] for x in graph.successors[site.point]}
        solver.budget.left *= max(len(ways) / 2, 1)
        raising = {}
        for target in list(ways):
            if target.exception and len(ways) > 1:
                raising[target] = ways.pop(target)
        branches = self._branches[site] = find_branches(solver, graph, site.point, ways)
        if None in branches.tests:
            return None
        # An exception needs a branch only where the statement does not raise it anyway.
        raising = {
            x: own
            for x, rows in raising.items()
            if x.exception not in ACCIDENTS and len(own := self._unraised(site, x, rows))
        }
        if raising:
            branches = self._branches[site] = find_branches(
                solver, graph, site.point, raising | ways
            )
        return None if None in branches.tests else list(filter(None, branches.tests))

    def _unraised(self, site: Site, target: Point, rows: Indices) -> Indices:
        runner, columns = Runner(self.draft()), self.graphs[site.function].rows.columns

        def raises(row: int) -> bool:
            variables = {
                x: unshared(own[row]) for x, own in columns.items() if own[row] is not UNSET
            }
            try:
                list(islice(runner.visits(site.function, site.point, variables), 2))
            except Raised as raised:
                return bool(raised.args[0] == target.exception)
            except Unexplained:
                return True
            return False

        with suppress(KeyError):
            return rows[[not raises(row) for row in rows.tolist()]]
        return rows

    def draft(self) -> Draft:
        routines = {name: self._routine(name, graph) for name, graph in self.graphs.items()}
        return Draft(routines, self.frames.entry)

    def _routine(self, name: str, graph: Observed) -> Routine:
        assert graph.start is not None
        nodes = {point: self._node(Site(name, point), graph) for point in graph.points}
        edges = [(point, way.target) for point, node in nodes.items() for way in node.ways]
        nodes = {point: nodes[point] for point in reached(edges, [graph.start])}
        rows = graph.rows
        return Routine(
            name, rows.variables, rows.parameters, graph.start, nodes, frozenset(self._shared[name])
        )

    def _node(self, site: Site, graph: Observed) -> Node:
        name, point = site.function, site.point
        if point.role == END:
            held = graph.examples(point, graph.at(point)).costs
            final = [Variable(x) for x in graph.rows.variables if x in held]
            if name != self.frames.entry or not final:
                return Node(result=NONE)
            return Node(result=op("make_tuple", *final) if len(final) > 1 else final[0])
        if point.is_exit:
            return Node(result=NONE if point.exception else self._results.get(site))
        if self.repeats_calls(name, point.state):
            after = dict.fromkeys(y for x, y in graph.edges if x.state == point.state != y.state)
            return Node(
                [Way(x, [Assign(Variable(RESULT), None)]) for x in after], [None] * (len(after) - 1)
            )
        targets: Sequence[Point] = graph.successors.get(point, ())
        tests: Sequence[Term | None] = [None] * max(len(targets) - 1, 0)
        loop = None
        if site in self._loops:
            (loop, targets), tests = self._loops[site], []
        elif site in self._branches:
            targets, tests = self._branches[site]
        return Node([self._way(Site(name, point, x), graph) for x in targets], tests, loop)

    def _way(self, site: Site, graph: Observed) -> Way:
        assert site.target is not None
        if site in self._calls or site.target.exception:
            return Way(site.target, call=self._calls.get(site))
        if site not in self._actions:
            names = graph.changes(graph.edges[site.point, site.target])
            return Way(site.target, [Assign(Variable(name), None) for name in names])
        return Way(site.target, self._actions[site])
