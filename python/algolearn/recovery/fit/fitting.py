"""Fits a draft to a log, site by site: each call, edge, branch, loop and result.

All sites are tried with little effort before any gets more, since the terms of an easy site are
often the parts of a hard one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np

from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Term, Variable, subterms
from algolearn.logs.log import UNSET
from algolearn.recovery.draft import DraftCall, ForHeader
from algolearn.recovery.fit.branches import find_branches
from algolearn.recovery.fit.calls import LoggedCalls
from algolearn.recovery.fit.drafting import RESULT, DraftBuilder
from algolearn.recovery.fit.loops import find_loop, has_guessed_bound
from algolearn.recovery.fit.search_context import FittingSite, SearchContext
from algolearn.recovery.fit.updates import Change, find_action
from algolearn.recovery.observe.frames import (
    IMPLICIT_EXCEPTIONS,
    RETURN,
    Frames,
    ProgramPoint,
    result_name,
)
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import (
    Assignment,
    terms_of,
    unexplained_assignments,
    values_after,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter, Raised, Unexplained
from algolearn.reporting.progress import announce
from algolearn.rows import Indices, Mask
from algolearn.synthesis.terms.building import operands_of, tupled
from algolearn.synthesis.terms.effort import EFFORTS, QUICK, TABULATING, Effort, OutOfBudget
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.terms.values import same, unshared


@dataclass
class _Task:
    """`attempt` gives the terms that it used if it succeeds."""

    site: FittingSite
    rows: int
    attempt: Callable[[Solver], list[Term] | None]


def _fit_arguments(
    calls: LoggedCalls, examples: Examples, arguments: dict[str, Term | None], solver: Solver
) -> list[Term] | None:
    """Fills in those of the `arguments` that have no term yet."""
    for parameter, term in arguments.items():
        if term is None:
            arguments[parameter] = calls.argument(solver, examples, parameter)
    terms = [term for term in arguments.values() if term is not None]
    return terms if len(terms) == len(arguments) else None


def _loop_over_unknown(names: Sequence[str]) -> ForHeader:
    variables = [Variable(name) for name in names or ["<item>"]]
    return ForHeader(tupled(variables), None, frozenset())


class Fitting:
    """`usable` says which of the log's steps to learn from."""

    def __init__(
        self, frames: Frames, usable: Mask, split: LogSplit, context: SearchContext
    ) -> None:
        self.frames = frames
        self.context = context
        self._for_loops = not (split.inferred or split.is_machine or split.is_compiled)
        self._is_compiled = split.is_compiled
        self.was_run = False
        graphs = {
            name: ObservedGraph(rows, usable, split.unit) for name, rows in frames.functions.items()
        }
        self.graphs = {name: graph for name, graph in graphs.items() if graph.start}
        self.fitted_terms: dict[FittingSite, list[FittedTerm]] = {}
        self.out_of_budget: set[FittingSite] = set()
        self.builder = DraftBuilder(self.graphs, frames.entry, split.hidden)
        self.pending = [x for pair in self.graphs.items() for x in self._fit_calls(*pair)]
        self.pending += (x for pair in self.graphs.items() for x in self._tasks(*pair))

    def run(self, efforts: Sequence[Effort] = EFFORTS) -> "Fitting":
        self.was_run = True
        for effort in efforts:
            self._solve_pending(effort)
            # A second pass, since the terms found for one site may be what another lacked.
            self._solve_pending(TABULATING if effort.thorough else effort)
        return self

    def _solve_pending(self, effort: Effort) -> None:
        unsolved: list[_Task] = []
        for k, task in enumerate(self.pending):
            announce(f"searching for {len(self.pending) - k + len(unsolved)} more part(s)")
            if not self._solve(task, effort):
                unsolved.append(task)
        self.pending = unsolved

    def _solve(self, task: _Task, effort: Effort) -> bool:
        solver = self.context.solver(task.site, effort, task.rows)
        attempt = (task.site, effort, task.rows, 0 if effort.thorough else len(solver.known))
        if attempt in self.context.failures:
            return False
        self.context.failures.add(attempt)
        try:
            used = task.attempt(solver)
        except OutOfBudget:
            self.out_of_budget.add(task.site)
            return False
        if used is None and solver.budget.cut_short:
            self.out_of_budget.add(task.site)
        elif used is not None or effort.thorough:
            self.out_of_budget.discard(task.site)
        if used is not None:
            self.context.failures.discard(attempt)
            parts = {part for term in used for part in subterms(term)}
            found = [
                x
                for x in solver.found
                if x.term in parts or operands_of(x.term, "load_cell", "list")
            ]
            self.fitted_terms[task.site] = found
            self.context.learn(task.site, found)
        return used is not None

    def _fit_calls(self, name: str, graph: ObservedGraph) -> Iterator[_Task]:
        """Call by call within a step, since each needs to know what those before it did.

        It gives the tasks of those with an argument that a quick search does not find.
        """
        edges = [edge for edge, rows in graph.edges.items() if graph.rows.callee[rows[0]] >= 0]
        for source, target in sorted(edges, key=lambda edge: len(edge[0].calls)):
            rows = graph.edges[source, target]
            site = FittingSite(name, source, target)
            callees = graph.rows.callee[rows]
            callee = self.frames.functions[self.frames.name_of(callees[0])]
            rows = rows[self.frames.function[callees] == self.frames.function[callees[0]]]
            calls = LoggedCalls(self.frames, graph.rows, rows, callee)
            examples = graph.examples(source, rows)
            arguments: dict[str, Term | None] = dict.fromkeys(callee.parameters)
            if not graph.repeats_calls(source.state):
                task = _Task(site, len(rows), partial(_fit_arguments, calls, examples, arguments))
                if not self._solve(task, QUICK):
                    yield task
            if not self._is_compiled:
                self.builder.shared[callee.name] |= calls.shares(arguments)
            calls.apply(examples, arguments, self.builder.shared[callee.name])
            self.builder.calls[site] = DraftCall(
                callee.name, arguments, result_name(source, callee.name)
            )
        graph.forget_changes()

    def _tasks(self, name: str, graph: ObservedGraph) -> Iterator[_Task]:
        headers = {}
        for point in graph.points:
            targets = graph.loop_targets(point) if self._for_loops else None
            # A `for` loop assigns its variables on the way into its body.
            if targets and graph.changes(graph.edges[point, targets[0]]):
                headers[point] = targets
        # An edge that leaves a loop or returns may repeat what another does, so it comes later.
        later = []
        for (source, target), rows in graph.edges.items():
            site = FittingSite(name, source, target)
            if graph.repeats_calls(source.state) or (
                source in headers and target == headers[source][0]
            ):
                continue
            if site not in self.builder.calls and not target.exception:
                task = _Task(site, len(rows), partial(self._fit_edge, site))
                if source in headers or (target.is_exit and len(graph.successors[source]) > 1):
                    later.append(task)
                else:
                    yield task
        for point in graph.points:
            site = FittingSite(name, point)
            count = sum(len(graph.edges[point, x]) for x in graph.successors.get(point, ()))
            if graph.repeats_calls(point.state):
                continue
            if point in headers:
                yield _Task(site, count, partial(self._fit_loop, site, *headers[point]))
            elif point.role == RETURN and point.before is None:
                yield _Task(site, len(graph.at(point)), partial(self._fit_result, site))
            elif len(graph.successors.get(point, ())) > 1:
                yield _Task(site, count, partial(self._fit_branch, site))
            yield from (x for x in later if x.site.point == point)

    def _fit_edge(self, site: FittingSite, solver: Solver) -> list[Term] | None:
        graph = self.graphs[site.function]
        target = site.target
        assert target is not None
        rows = graph.edges[site.point, target]
        examples = graph.examples(site.point, rows)
        changes = graph.changes(rows)
        results = []
        if target.role == RETURN and not changes and (held := self._held_result(site, examples)):
            name, value = held
            self.builder.actions[site] = [Assignment(name, value)] if value != name else []
            self.builder.results[FittingSite(site.function, target)] = name
            return [value]
        if target.role == RETURN:
            results = self._fit_result(FittingSite(site.function, target), solver) or []
            if not results and changes:
                # As with `return stack.pop()`, the value may be gone by then.
                returned = self.frames.log.returned[graph.rows.step[rows + 1]].tolist()
                changes[RESULT] = Change(returned, np.ones(len(rows), bool))
        # A step's updates are often the same whichever way it then goes.
        usual = [
            y for x in self._other_updates(site) for name, y in x.items() if str(name) in changes
        ]
        action = find_action(replace(solver, earlier=[*usual, *solver.earlier]), examples, changes)
        self.builder.actions[site] = action
        if unexplained_assignments(action):
            return None
        if RESULT in changes:
            self.builder.results[FittingSite(site.function, target)] = Variable(RESULT)
        elif target.role == RETURN and not results:
            return None
        return [*terms_of(action), *results]

    def _other_updates(self, site: FittingSite) -> list[dict[Term, Term]]:
        """Those found so far for the other edges from the same point."""
        targets = self.graphs[site.function].successors[site.point]
        others = (site._replace(target=x) for x in targets if x != site.target)
        return [values_after(self.builder.actions.get(x, ())) for x in others]

    def _held_result(self, site: FittingSite, examples: Examples) -> tuple[Term, Term] | None:
        """A variable that the returning row leaves out, and its last update, if it is the result.

        That row alone would suggest another way to the result, such as counting what a bisection
        has just found. The last update is none, or the one that another edge from here makes.
        """
        graph = self.graphs[site.function]
        assert site.target is not None
        rows = graph.edges[site.point, site.target] + 1
        returned = self.frames.log.returned[graph.rows.step[rows]].tolist()
        lost = [x for x, y in graph.rows.columns.items() if not is_set(y[rows]).any()]
        if not lost or all(same(x, returned[0]) for x in returned):
            return None
        for update, name in product([{}, *self._other_updates(site)], map(Variable, lost)):
            value = update.get(name, name)
            if examples.offers(value) and examples.fits(value, returned):
                return name, value
        return None

    def _fit_result(self, site: FittingSite, solver: Solver) -> list[Term] | None:
        graph = self.graphs[site.function]
        rows = graph.at(site.point)
        wanted = self.frames.log.returned[graph.rows.step[rows]].tolist()
        examples = graph.examples(site.point, rows)
        if (result := solver.term(examples, wanted)) is None:
            return None
        self.builder.results[site] = result
        return [result]

    def _fit_loop(
        self, site: FittingSite, body: ProgramPoint, exit: ProgramPoint | None, solver: Solver
    ) -> list[Term] | None:
        """As a `for` loop, or as a `while` loop whose first statements have no step."""
        graph = self.graphs[site.function]
        header = site.point
        executions = graph.executions(header, body, exit)
        plain = all(executions.entries.costs.get(name) == 1 for name in executions.items)
        edge = FittingSite(site.function, header, body)
        if plain:
            choices = 2 if body == header else 0
            if (terms := self._fit_while(site, edge, replace(solver, choices=choices))) is not None:
                return terms
        targets = [body, exit] if exit else [body]
        if (
            len(executions.entries)
            and executions.items
            and (found := find_loop(solver, executions))
        ):
            self.builder.loops[site] = ForHeader(*found, graph.latches(header)), targets
            self.builder.actions[edge] = []
            if not plain and has_guessed_bound(found[1], executions):
                terms = self._refit_as_while(site, edge, replace(solver.lighter(), choices=0))
                return [found[1]] if terms is None else terms
            return [found[1]]
        if plain and body == header:
            return None
        if not plain and not solver.effort.thorough:
            self.builder.loops[site] = _loop_over_unknown(list(executions.items)), targets
            self.builder.actions[edge] = []
            return None
        return self._refit_as_while(site, edge, solver)

    def _fit_while(self, site: FittingSite, edge: FittingSite, solver: Solver) -> list[Term] | None:
        """The statements on the `edge` into the body, and the test at the header."""
        # A loop with one state is seldom a `for`, so its test is wanted whatever its body does.
        if edge.target == site.point and site not in self.builder.branches:
            self._fit_branch(site, solver)
        if (terms := self._fit_edge(edge, solver)) is None:
            return None
        if (tests := self._fit_branch(site, solver)) is None:
            return None
        return terms + tests

    def _refit_as_while(
        self, site: FittingSite, edge: FittingSite, solver: Solver
    ) -> list[Term] | None:
        """An unexplained `for` loop gives way only to a `while` loop that is explained."""
        held = self.builder.actions.get(edge, [])
        self.builder.actions[edge] = []
        if (terms := self._fit_while(site, edge, solver)) is not None:
            self.builder.loops.pop(site, None)
        elif site in self.builder.loops:
            self.builder.actions[edge] = held
        return terms

    def _fit_branch(self, site: FittingSite, solver: Solver) -> list[Term] | None:
        graph = self.graphs[site.function]
        edges = {x: graph.edges[site.point, x] for x in graph.successors[site.point]}
        solver.budget.left *= max(len(edges) / 2, 1)
        raising = {}
        for target in list(edges):
            if target.exception and len(edges) > 1:
                raising[target] = edges.pop(target)
        branches = find_branches(solver, graph, site.point, edges)
        self.builder.branches[site] = branches
        if None in branches.tests:
            return None
        # An exception needs a branch only where the statement does not raise it anyway.
        raising = {
            x: unraised
            for x, rows in raising.items()
            if x.exception not in IMPLICIT_EXCEPTIONS
            and len(unraised := self._unraised(site, x, rows))
        }
        if raising:
            branches = find_branches(solver, graph, site.point, raising | edges)
            self.builder.branches[site] = branches
        return None if None in branches.tests else list(filter(None, branches.tests))

    def _unraised(self, site: FittingSite, target: ProgramPoint, rows: Indices) -> Indices:
        interpreter = DraftInterpreter(self.builder.draft())
        columns = self.graphs[site.function].rows.columns

        def raises(row: int) -> bool:
            variables = {
                x: unshared(column[row])
                for x, column in columns.items()
                if column[row] is not UNSET
            }
            try:
                list(islice(interpreter.visits(site.function, site.point, variables), 2))
            except Raised as raised:
                return raised.name == target.exception
            except Unexplained:
                return True
            return False

        with suppress(KeyError):
            return rows[[not raises(row) for row in rows.tolist()]]
        return rows
