"""Says how far a log bears out a program.

Three things make a gap: a site that nothing explains, a run that the program does not replay, and a
part that too few runs support. If there is none of those, finer doubts are looked into: whether
runs ended or were cut off, and whether another term fits the log as well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from algolearn.recovery.ambiguity import distinguishing_inputs
from algolearn.recovery.draft import Draft, DraftNode
from algolearn.recovery.drafting import RESULT
from algolearn.recovery.explanation import LogExplanation
from algolearn.recovery.frames import PLAIN, RETURN, ProgramPoint
from algolearn.recovery.fuzzing import has_ties
from algolearn.recovery.initial_values import at_head
from algolearn.recovery.log_steps import first_steps
from algolearn.recovery.printing import term_text
from algolearn.recovery.repair import excused, named_wrongly
from algolearn.recovery.replay import ReplayStatus, RunReplay
from algolearn.recovery.search_context import FittingSite
from algolearn.recovery.statements import unexplained_assignments, written_by
from algolearn.recovery.termination import doubtful_ends
from algolearn.recovery.verdict import RecoveryVerdict
from algolearn.rows import Indices
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.terms.evidence import lacks_support
from algolearn.synthesis.terms.values import CONTAINERS
from algolearn.traces.runs import RowName, listed

_LEAST_HELD_OUT = 2
_MOST_ALTERNATIVES = 3


@dataclass
class Verifier:
    explanation: LogExplanation
    # The draft as it is written, if that is a smaller one. Whoever made it weighs its evidence.
    smaller: Draft | None = None

    def __post_init__(self) -> None:
        self.log = self.explanation.repaired.log
        self.draft = self.explanation.draft
        self.fitting = self.explanation.fitting

    def verdict(self, with_alternatives: bool) -> RecoveryVerdict:
        explanation, log = self.explanation, self.log
        gaps = [*self._holes(), *self._departures(), *self._lack_of_support()]
        # The finer doubts are of no use beside plain gaps, and need a program that runs.
        if not gaps and not explanation.split.is_machine:
            gaps = list(doubtful_ends(explanation, self.run_name))
        if not gaps and with_alternatives:
            gaps = list(islice(self._ambiguities(), _MOST_ALTERNATIVES))
        wrong = explanation.repaired.wrong | named_wrongly(log)
        wrong[[step for _, step in self._excused]] = True
        cut = [
            x.run
            for x in explanation.replays
            if x.status is ReplayStatus.CUT or x in self._late_starts
        ]
        return RecoveryVerdict(
            len(log.run_names),
            len(np.unique(log.run[explanation.split.held_out & explanation.accounted])),
            tuple(dict.fromkeys(gaps)),
            tuple(self._sizes()),
            tuple(self._one_sided()),
            cut_runs=tuple(map(self.run_name, cut)),
            wrong_rows=tuple(map(self.row_name, np.flatnonzero(wrong))),
            endless=self.draft.endless,
            notes=tuple(self._failures()),
            outside=tuple(dict.fromkeys(name for _, name in self.unexplained())),
        )

    def _ambiguities(self) -> Iterator[str]:
        for alternative, arguments in distinguishing_inputs(self.explanation):
            if self._is_written(alternative.site):
                chosen, other = term_text(alternative.fitted.term), term_text(alternative.term)
                yield (
                    f"no run tells `{chosen}` from `{other}` {self.place(alternative.site)}, "
                    f"as the input {', '.join(map(repr, arguments))} would"
                )

    def _failures(self) -> Iterator[str]:
        if runs := [
            self.run_name(x.run)
            for x in self.explanation.replays
            if x.status is ReplayStatus.FAILED
        ]:
            yield f"On invalid input it does not fail as {listed(runs)} did"

    def row_name(self, step: Any) -> RowName:
        log, run = self.log, self.log.run[step]
        return RowName(
            log.domains[run] if log.domains else None,
            log.run_names[run],
            int(step) - self.explanation.replayer.steps(run).start,
        )

    def run_name(self, run: int) -> str:
        return self.row_name(self.explanation.replayer.steps(run).start).run_name

    def place(self, site: FittingSite) -> str:
        within = ""
        if len(self.draft.routines) > 1 and not self.explanation.split.inferred:
            within = f" in {site.function}"
        if site.target is None or (site.target.state == site.point.state and site.target.calls):
            return f"at {site.point}{within}"
        return f"on the way from {site.point} to {site.target}{within}"

    def unexplained(self) -> Iterator[tuple[FittingSite, str]]:
        """Each edge and variable for which no term fits."""
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                for edge in node.edges:
                    holes = unexplained_assignments(edge.statements)
                    names = dict.fromkeys(name for x in holes for name in written_by(x))
                    yield from (
                        (FittingSite(name, point, edge.target), x) for x in names if x != RESULT
                    )

    def _holes(self) -> Iterator[str]:
        for site, variable in self.unexplained():
            yield self._nothing_explains(variable, site)
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                yield from self._holes_in_flow(FittingSite(name, point), node)
                yield from self._holes_in_calls(FittingSite(name, point), node)

    def _holes_in_flow(self, site: FittingSite, node: DraftNode) -> Iterator[str]:
        name, point = site.function, site.point
        if self.fitting.graphs[name].repeats_calls(point.state):
            yield f"nothing explains the calls that one statement repeats {self.place(site)}"
        elif point.role == RETURN and node.result is None:
            yield self._nothing_explains("the result", FittingSite(name, point.before or point))
        elif node.loop and node.loop.items is None:
            yield self._nothing_explains("what the loop runs over", site)
        elif None in node.tests:
            yield self._nothing_explains("the branch", site)
        elif not node.edges and not point.is_exit:
            yield f"no run shows what happens after {point}"

    def _holes_in_calls(self, site: FittingSite, node: DraftNode) -> Iterator[str]:
        for call in (edge.call for edge in node.edges if edge.call):
            for name, argument in call.arguments.items():
                if argument is None:
                    yield self._nothing_explains(f"the argument {name} of {call.function}", site)

    def _nothing_explains(self, what: str, site: FittingSite) -> str:
        gap = f"nothing explains {what} {self.place(site)}"
        if {site, site._replace(target=None)} & self.fitting.out_of_budget:
            return f"{gap}, and the search ran out of budget"
        return gap

    @cached_property
    def _late_starts(self) -> list[RunReplay]:
        """The runs that were under way when the log began."""
        head = at_head(self.log)
        steps = self.explanation.replayer.steps
        assert self.log.state is not None
        states = {
            point.state for routine in self.draft.routines.values() for point in routine.nodes
        }
        return [
            x
            for x in self.explanation.departures
            if x.step == steps(x.run).start
            and head[x.run]
            and self.log.state_names[self.log.state[x.step]] in states
        ]

    @cached_property
    def _excused(self) -> list[tuple[RunReplay, int]]:
        replays = [x for x in self.explanation.replays if x not in self._late_starts]
        return list(excused(self.explanation.repaired, self.explanation.replayer, replays))

    def _departures(self) -> Iterator[str]:
        explanation = self.explanation
        excused_runs = [*self._late_starts, *(x for x, _ in self._excused)]
        departures = [x for x in explanation.departures if x not in excused_runs]
        starts = [x for x in departures if x.step == explanation.replayer.steps(x.run).start]
        if starts:
            runs = listed([self.run_name(x.run) for x in starts])
            yield f"the program does not start as {runs} did"
        if rows := [self.row_name(x.step - 1) for x in departures if x not in starts]:
            names = dict.fromkeys(name for x in departures for name in x.differing)
            where = f", in {listed(list(names))}" if names else ""
            yield (
                f"the log goes another way than the program after {listed(rows)}{where}: "
                "a row there is wrong, or the program lacks a rare branch"
            )
        stuck = [x for x in explanation.replays if x.status is ReplayStatus.UNEXPLAINED]
        if stuck and not any(self._holes()):
            rows = [self.row_name(max(x.step - 1, 0)) for x in stuck]
            yield f"the program cannot go on after {listed(rows)}"

    def _lack_of_support(self) -> Iterator[str]:
        split = self.explanation.split
        # A machine that goes round a short circle shows all that it does, however alike the rounds.
        circling = split.in_stretches or split.is_machine or self.draft.endless
        units = len(np.unique(split.unit[~split.tests]) if circling else split.groups(~split.tests))
        if units < ENOUGH_RUNS or (split.in_stretches and not self.draft.endless):
            runs = len(np.unique(split.log.run[~split.tests])) if split.in_stretches else units
            yield f"it rests on {runs} different run(s), and needs at least {ENOUGH_RUNS}"
            return
        if not self.smaller:
            yield from self._rare_edges()
        for site, fitted_terms in self.fitting.fitted_terms.items():
            if self._is_written(site):
                yield from (
                    f"too few runs bear out `{term_text(x.term)}` {self.place(site)}"
                    for x in fitted_terms
                    if lacks_support(x)
                )
        fresh = np.setdiff1d(split.groups(split.held_out), split.groups(~split.held_out))
        if len(fresh) < _LEAST_HELD_OUT and not split.tests.any() and not circling:
            yield "it had to learn from nearly every run, so too few are left to check it"

    def _rare_edges(self) -> Iterator[str]:
        for name, routine in self.draft.routines.items():
            graph = self.fitting.graphs[name]
            for edge in routine.point_pairs:
                taken = self._taking(name, edge)
                count = len(np.unique(self.explanation.split.unit[taken]))
                if count < LEAST_SUPPORT and len(graph.successors[edge[0]]) > 1 and len(taken):
                    route = self.place(FittingSite(name, *edge)).removeprefix("on ")
                    rows = listed([self.row_name(step) for step in taken])
                    yield f"too few runs go {route}: {count} did, at {rows}"

    def _is_written(self, site: FittingSite) -> bool:
        nodes = (self.smaller or self.draft).routines[site.function].nodes
        return site.point in nodes or any(
            x.state.startswith(f"{site.point.state}, ") for x in nodes
        )

    def _taking(self, function: str, edge: tuple[ProgramPoint, ProgramPoint]) -> Indices:
        """The steps, held-out ones too, from which the log takes this edge."""
        rows = self.fitting.graphs[function].rows
        source, target = map(rows.points.index, edge)
        taking = (rows.point == source) & (np.roll(rows.point, -1) == target) & ~rows.last
        return np.asarray(rows.step[taking])

    def _one_sided(self) -> Iterator[str]:
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                if point.role == PLAIN and not point.calls and len(node.edges) == 1:
                    edge = node.edges[0]
                    if node.loop or not (edge.statements or edge.call or edge.target.is_exit):
                        yield self.place(FittingSite(name, point)).removeprefix("at ")

    def _sizes(self) -> Iterator[str]:
        firsts = first_steps(self.log)
        for name in self.draft.parameters:
            column = self.log.variables[name]
            values = (column if self.draft.resumable else column[firsts]).tolist()
            if name in self.draft.inputs and isinstance(values[0], str):
                continue
            if size := _extent(values):
                apart = _hold_numbers(values) and not any(map(has_ties, values))
                yield f"{name} {size}{', with no ties' if apart else ''}"


def _extent(values: Sequence[Any]) -> str:
    lengths = [len(x) for x in values if isinstance(x, (*CONTAINERS, str))]
    if lengths:
        items = _extent([y for x in values if isinstance(x, CONTAINERS) for y in x])
        return f"of {_span(lengths)} items{', each ' if items else ''}{items}"
    numbers = [x for x in values if type(x) in (int, float)]
    if numbers and max(map(abs, numbers)) < 1e300:
        return f"from {min(numbers):.10g} to {max(numbers):.10g}"
    return ""


def _hold_numbers(values: Sequence[Any]) -> bool:
    """Whether these are containers, at any depth, of numbers whose range can be given."""
    items = [y for x in values if isinstance(x, CONTAINERS) for y in x]
    if any(isinstance(x, (*CONTAINERS, str)) for x in items):
        return _hold_numbers(items)
    return bool(_extent(items))


def _span(counts: Sequence[int]) -> str:
    return f"{min(counts):,} to {max(counts):,}" if min(counts) < max(counts) else f"{counts[0]:,}"
