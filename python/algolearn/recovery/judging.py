"""Says how far a log bears out a program: what was wrong with the log, and what is in doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from algolearn.recovery.draft import Draft, Node
from algolearn.recovery.ends import doubtful_ends
from algolearn.recovery.explanation import Explanation
from algolearn.recovery.faults import excused, named_wrongly
from algolearn.recovery.fitting import RESULT, Site
from algolearn.recovery.following import Course, Ending
from algolearn.recovery.frames import PLAIN, RETURN, Point
from algolearn.recovery.inputs import has_ties
from algolearn.recovery.rivals import telling_rivals
from algolearn.recovery.sequencing import written_by
from algolearn.recovery.starts import at_head
from algolearn.recovery.statements import Assign, nested
from algolearn.recovery.verdict import Verdict
from algolearn.recovery.writing import shown
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.terms.building import CONTAINERS
from algolearn.synthesis.terms.evidence import is_thin
from algolearn.traces.runs import RowName, listed

_LEAST_HELD_OUT, _MOST_RIVALS = 2, 3


@dataclass
class Judge:
    found: Explanation
    # The draft as it is written, if that is a smaller one. Whoever made it weighs its evidence.
    smaller: Draft | None = None

    def __post_init__(self) -> None:
        self.log = self.found.faults.log
        self.draft, self.fitting = self.found.draft, self.found.fitting

    def verdict(self, with_rivals: bool) -> Verdict:
        found, log = self.found, self.log
        gaps = [*self._holes(), *self._departures(), *self._thin_evidence()]
        # The finer doubts are of no use beside plain gaps, and need a program that runs.
        if not gaps and not found.sample.is_machine:
            gaps = list(doubtful_ends(found, self.run_name))
        if not gaps and with_rivals:
            gaps = list(islice(self._rivals(), _MOST_RIVALS))
        wrong = found.faults.wrong | named_wrongly(log)
        wrong[[step for _, step in self._excused]] = True
        cut = [x.run for x in found.courses if x.ending is Ending.CUT or x in self._late_starts]
        return Verdict(
            len(log.run_names),
            len(np.unique(log.run[found.sample.held_out & found.accounted])),
            tuple(dict.fromkeys(gaps)),
            tuple(self._sizes()),
            tuple(self._one_sided()),
            cut_runs=tuple(map(self.run_name, cut)),
            wrong_rows=tuple(map(self.row_name, np.flatnonzero(wrong))),
            endless=self.draft.endless,
            notes=tuple(self._failures()),
            outside=tuple(dict.fromkeys(name for _, name in self.unexplained())),
        )

    def _rivals(self) -> Iterator[str]:
        for rival, arguments in telling_rivals(self.found):
            if self._is_written(rival.site):
                yield (
                    f"no run tells {shown(rival.finding.term)} from {shown(rival.term)} "
                    f"{self.place(rival.site)}, "
                    f"as the input {', '.join(map(repr, arguments))} would"
                )

    def _failures(self) -> Iterator[str]:
        if runs := [self.run_name(x.run) for x in self.found.courses if x.ending is Ending.FAILED]:
            yield f"On invalid input it does not fail as {listed(runs)} did"

    def row_name(self, step: Any) -> RowName:
        log, run = self.log, self.log.run[step]
        return RowName(
            log.domains[run] if log.domains else None,
            log.run_names[run],
            int(step) - self.found.follower.steps(run).start,
        )

    def run_name(self, run: int) -> str:
        return self.row_name(self.found.follower.steps(run).start).run_name

    def place(self, site: Site) -> str:
        within = ""
        if len(self.draft.routines) > 1 and not self.found.sample.inferred:
            within = f" in {site.function}"
        if site.target is None or (site.target.state == site.point.state and site.target.calls):
            return f"at {site.point}{within}"
        return f"on the way from {site.point} to {site.target}{within}"

    def unexplained(self) -> Iterator[tuple[Site, str]]:
        """Each edge and variable for which no term fits."""
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                for way in node.ways:
                    holes = (
                        x
                        for x in nested(way.statements)
                        if isinstance(x, Assign) and x.value is None
                    )
                    names = dict.fromkeys(name for x in holes for name in written_by(x))
                    yield from ((Site(name, point, way.target), x) for x in names if x != RESULT)

    def _holes(self) -> Iterator[str]:
        for site, variable in self.unexplained():
            yield self._nothing_explains(variable, site)
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                yield from self._holes_in_flow(Site(name, point), node)
                yield from self._holes_in_calls(Site(name, point), node)

    def _holes_in_flow(self, site: Site, node: Node) -> Iterator[str]:
        name, point = site.function, site.point
        if self.fitting.repeats_calls(name, point.state):
            yield f"nothing explains the calls that one statement repeats {self.place(site)}"
        elif point.role == RETURN and node.result is None:
            yield self._nothing_explains("the result", Site(name, point.before or point))
        elif node.loop and node.loop.items is None:
            yield self._nothing_explains("what the loop runs over", site)
        elif None in node.tests:
            yield self._nothing_explains("the branch", site)
        elif not node.ways and not point.is_exit:
            yield f"no run shows what happens after {point}"

    def _holes_in_calls(self, site: Site, node: Node) -> Iterator[str]:
        for call in (way.call for way in node.ways if way.call):
            for name, argument in call.arguments.items():
                if argument is None:
                    yield self._nothing_explains(f"the argument {name} of {call.function}", site)

    def _nothing_explains(self, what: str, site: Site) -> str:
        gap = f"nothing explains {what} {self.place(site)}"
        if {site, site._replace(target=None)} & self.fitting.out_of_budget:
            return f"{gap}, and the search ran out of budget"
        return gap

    @cached_property
    def _late_starts(self) -> list[Course]:
        """The runs that were under way when the log began."""
        head, steps = at_head(self.log), self.found.follower.steps
        assert self.log.state is not None
        states = {
            point.state for routine in self.draft.routines.values() for point in routine.nodes
        }
        return [
            x
            for x in self.found.departures
            if x.step == steps(x.run).start
            and head[x.run]
            and self.log.state_names[self.log.state[x.step]] in states
        ]

    @cached_property
    def _excused(self) -> list[tuple[Course, int]]:
        courses = [x for x in self.found.courses if x not in self._late_starts]
        return list(excused(self.found.faults, self.found.follower, courses))

    def _departures(self) -> Iterator[str]:
        found, pardoned = self.found, [*self._late_starts, *(x for x, _ in self._excused)]
        departures = [x for x in found.departures if x not in pardoned]
        starts = [x for x in departures if x.step == found.follower.steps(x.run).start]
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
        stuck = [x for x in found.courses if x.ending is Ending.UNEXPLAINED]
        if stuck and not any(self._holes()):
            rows = [self.row_name(max(x.step - 1, 0)) for x in stuck]
            yield f"the program cannot go on after {listed(rows)}"

    def _thin_evidence(self) -> Iterator[str]:
        sample = self.found.sample
        # A machine that goes round a short circle shows all that it does, however alike the rounds.
        circling = sample.in_stretches or sample.is_machine or self.draft.endless
        kinds = len(
            np.unique(sample.witness[~sample.tests]) if circling else sample.kinds(~sample.tests)
        )
        if kinds < ENOUGH_RUNS or (sample.in_stretches and not self.draft.endless):
            runs = len(np.unique(sample.log.run[~sample.tests])) if sample.in_stretches else kinds
            yield f"it rests on {runs} different run(s), and needs at least {ENOUGH_RUNS}"
            return
        if not self.smaller:
            yield from self._rare_edges()
        for site, findings in self.fitting.findings.items():
            if self._is_written(site):
                yield from (
                    f"too few runs bear out {shown(x.term)} {self.place(site)}"
                    for x in findings
                    if is_thin(x)
                )
        fresh = np.setdiff1d(sample.kinds(sample.held_out), sample.kinds(~sample.held_out))
        if len(fresh) < _LEAST_HELD_OUT and not sample.tests.any() and not circling:
            yield "it had to learn from nearly every run, so too few are left to check it"

    def _rare_edges(self) -> Iterator[str]:
        for name, routine in self.draft.routines.items():
            graph = self.fitting.graphs[name]
            for edge in routine.edges:
                taken = self._taking(name, edge)
                count = len(np.unique(self.found.sample.witness[taken]))
                if count < LEAST_SUPPORT and len(graph.successors[edge[0]]) > 1 and len(taken):
                    way = self.place(Site(name, *edge))[len("on ") :]
                    rows = listed([self.row_name(step) for step in taken])
                    yield f"too few runs go {way}: {count} did, at {rows}"

    def _is_written(self, site: Site) -> bool:
        nodes = (self.smaller or self.draft).routines[site.function].nodes
        return site.point in nodes or any(
            x.state.startswith(f"{site.point.state}, ") for x in nodes
        )

    def _taking(self, function: str, edge: tuple[Point, Point]) -> Any:
        """The steps, held-out ones too, from which the log takes this edge."""
        rows = self.fitting.graphs[function].rows
        source, target = map(rows.points.index, edge)
        return rows.step[(rows.point == source) & (np.roll(rows.point, -1) == target) & ~rows.last]

    def _one_sided(self) -> Iterator[str]:
        for name, routine in self.draft.routines.items():
            for point, node in routine.nodes.items():
                if point.role == PLAIN and not point.calls and len(node.ways) == 1:
                    way = node.ways[0]
                    if node.loop or not (way.statements or way.call or way.target.is_exit):
                        yield self.place(Site(name, point)).removeprefix("at ")

    def _sizes(self) -> Iterator[str]:
        firsts = [self.found.follower.steps(run).start for run in range(len(self.log.run_names))]
        for name in self.draft.parameters:
            column = self.log.variables[name]
            values = (column if self.draft.resumable else column[firsts]).tolist()
            if name in self.draft.inputs and isinstance(values[0], str):
                continue
            if size := _extent(values):
                apart = " items, each from" in size and not any(map(has_ties, values))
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


def _span(counts: Sequence[int]) -> str:
    return f"{min(counts):,} to {max(counts):,}" if min(counts) < max(counts) else f"{counts[0]:,}"
