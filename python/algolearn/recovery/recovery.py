"""A recovered program with its verdict, and how one is made of an explanation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.machine.program import Program
from algolearn.recovery.draft import Draft
from algolearn.recovery.explanation import Explanation
from algolearn.recovery.following import Ending, Follower
from algolearn.recovery.frames import Frames
from algolearn.recovery.judging import Judge
from algolearn.recovery.labels.changes import Changes
from algolearn.recovery.logs import as_log
from algolearn.recovery.machines import diagram_of, is_machine, state_values, step_function
from algolearn.recovery.outcomes import outcome_of
from algolearn.recovery.replay import Runner
from algolearn.recovery.source import STEP, Usage, loaded, source_of
from algolearn.recovery.verdict import Verdict
from algolearn.reporting.diagram import Diagram
from algolearn.reporting.previews import listing_html
from algolearn.storage import PathLike, write_atomically
from algolearn.synthesis.terms.building import CONTAINERS
from algolearn.synthesis.terms.examples import same, some
from algolearn.traces import Traces
from algolearn.traces.columns import respellings
from algolearn.traces.log import UNSET, Log
from algolearn.traces.runs import RowName, listed

_REFUSAL = "the recovered program has gaps, which its verdict lists"
# The source may take this many lines for each logged step, since comprehensions have no steps.
_LINES_FOR_A_STEP, _LINES_FOR_A_RUN = 50, 1_000_000
_RUNS_OF_THE_SOURCE, _ROWS_OF_A_MACHINE = 200, 5_000


@dataclass(frozen=True, repr=False)
class Recovery:
    """A program that explains some runs. `source` defines `recovered`, which takes `parameters`.

    Printing and saving put the `verdict` above it.
    """

    source: str
    verdict: Verdict
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    # The edges and variables for which no term fits.
    unexplained: tuple[tuple[tuple[str, str], str], ...]
    draft: Draft = field(compare=False)

    def __str__(self) -> str:
        gap = "" if self.source.startswith(("import", "from")) else "\n"
        return f"{self.verdict}\n{gap}{self.source}"

    def __repr__(self) -> str:
        return f"<Recovery: {'verified' if self.verified else f'{len(self.gaps)} gap(s)'}>"

    def _repr_html_(self) -> str:
        return listing_html(self)

    @property
    def verified(self) -> bool:
        return not self.verdict.gaps

    @property
    def gaps(self) -> list[str]:
        """A sentence for each thing that the program does not get right, or that is in doubt."""
        return list(self.verdict.gaps)

    @property
    def cut_runs(self) -> list[str]:
        """The runs whose start or end the log lacks."""
        return list(self.verdict.cut_runs)

    @property
    def wrong_rows(self) -> list[RowName]:
        return list(self.verdict.wrong_rows)

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The program as plain Python."""
        if self.gaps:
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")
        return loaded(self.source)

    @cached_property
    def program(self) -> Program:
        """The program on the machine."""
        return Program(self.function)

    @cached_property
    def step(self) -> Callable[..., Any]:
        """One step of a machine: from its state, variables and inputs to the next of those."""
        if not is_machine(self.draft):
            raise InputError(
                "only a machine has a step function: a program that never ends, or that has inputs"
            )
        function = self.function  # This refuses a program that cannot be run.
        return function if self.draft.resumable else loaded(self.source, STEP)

    @cached_property
    def diagram(self) -> Diagram:
        return diagram_of(self.draft)

    def replay(self, runs: Log | Traces) -> tuple[int, int]:
        """How many of these runs the program replays step by step, of how many.

        Runs that are cut off are left out.
        """
        log = as_log(runs)
        respelled = respellings(tuple(log.variables), self.variables)
        spelling = {str(name): str(own) for name, own in respelled.items()}
        log = replace(
            log,
            variables={spelling.get(name, name): x for name, x in log.variables.items()},
            order=tuple(tuple(spelling.get(name, name) for name in own) for own in log.order),
        )
        if missing := [name for name in self.variables if name not in log.variables]:
            raise InputError(f"these runs lack the variables {', '.join(missing)}")
        if log.state is None:
            runs_ended = np.flatnonzero(~log.cut).tolist()
            return len(runs_ended) - len(Changes(log).failing(Runner(self.draft), runs_ended)), len(
                runs_ended
            )
        courses = Follower(Frames(log, self.draft.inputs)).courses(
            self.draft, range(len(log.run_names))
        )
        endings = [x.ending for x in courses if x.ending not in (Ending.CUT, Ending.FAILED)]
        return endings.count(Ending.WHOLE), len(endings)

    def save(self, path: PathLike) -> None:
        write_atomically(path, str(self))


def recovery_of(
    found: Explanation,
    amend: Callable[[Verdict], Verdict],
    with_rivals: bool,
    written: Draft | None = None,
) -> Recovery:
    """`amend` adds what the caller knows to the verdict. `written` is the draft, made smaller."""
    judge, draft, usage = Judge(found, written), written or found.draft, dict(_usage(found))
    verdict, source = amend(judge.verdict(with_rivals)), source_of(draft, usage)
    if not verdict.gaps and (runs := list(map(judge.run_name, _miswritten(found, source)))):
        verdict = replace(verdict, gaps=(f"the source as written fails on {listed(runs)}",))
    holes = tuple(((str(x.point), str(x.target)), name) for x, name in judge.unexplained())
    # An unexplained update fails where it stands. Any other gap has no place in the function.
    if len(verdict.gaps) > len(holes):
        source = source_of(draft, usage, _REFUSAL)
    parameters = tuple(step_function(draft)[0]) if draft.resumable else draft.parameters
    return Recovery(
        source, verdict, draft.routines[draft.entry].variables, parameters, holes, draft
    )


def _usage(found: Explanation) -> Iterator[tuple[str, Usage]]:
    for name, graph in found.fitting.graphs.items():
        columns, rows = graph.rows.columns, some(np.arange(len(graph.rows.step)), 500)
        held = {x: [*own[rows], *own[graph.rows.last]] for x, own in columns.items()}
        containers = frozenset(
            x for x in held if any(isinstance(y, (*CONTAINERS, str)) for y in held[x])
        )
        activity = {
            x: int(graph.changed(x).sum()) for x in graph.rows.variables if x not in containers
        }
        yield (
            name,
            Usage(activity | dict.fromkeys(graph.rows.results, len(graph.rows.step)), containers),
        )


def _miswritten(found: Explanation, source: str) -> Iterator[int]:
    """The runs that the draft replays, and whose end the source does not come to."""
    log, follower, draft, function = found.faults.log, found.follower, found.draft, loaded(source)
    if is_machine(draft):
        yield from _missteps(found, function if draft.resumable else loaded(source, STEP))
    whole = np.array(
        [x.run for x in found.courses if x.ending is Ending.WHOLE and not draft.resumable], np.int64
    )
    for run in some(whole, _RUNS_OF_THE_SOURCE).tolist():
        steps, arguments = follower.steps(run), follower.arguments(draft, run)
        own = outcome_of(
            function, list(arguments.values()), _LINES_FOR_A_STEP * len(steps) + _LINES_FOR_A_RUN
        )
        result, exception = log.returned[steps[-1]], log.raised[steps[-1]]
        if result is UNSET and not exception:
            final = [
                x
                for name in draft.routines[draft.entry].variables
                if (x := log.variables[name][steps[-1]]) is not UNSET
            ]
            result = tuple(final) if len(final) > 1 else final[0] if final else None
        if own is None or bool(own.exception) != bool(exception):
            yield run
        elif not exception:
            left, after = (
                follower.left_to_the_caller(run),
                dict(zip(arguments, own.arguments, strict=True)),
            )
            if not same(own.result, result) or not all(
                same(after[x], left[x]) for x in left if x in after
            ):
                yield run


def _missteps(found: Explanation, step: Callable[..., Any]) -> Iterator[int]:
    """The runs of a machine in which the step function does not lead from a row to the next."""
    log, draft = found.faults.log, found.draft
    parameters, labels = step_function(draft)[0], state_values(draft)

    def given(row: int) -> list[Any]:
        assert log.state is not None
        state = labels.get(log.state_names[log.state[row]])
        return [log.variables[x][row] if x in log.variables else state for x in parameters]

    linked = np.flatnonzero((np.diff(log.run) == 0) & found.accounted[1:])
    for row in some(linked, _ROWS_OF_A_MACHINE).tolist():
        expected = given(row + 1)[: len(parameters) - len(draft.inputs)]
        own = outcome_of(step, given(row), _LINES_FOR_A_RUN)
        if not own or not same(own.result, expected[0] if len(expected) == 1 else tuple(expected)):
            yield int(log.run[row])
