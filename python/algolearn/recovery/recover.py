"""`recover`: from whole runs to a Python function."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.machine.program import Program
from algolearn.models.rules.model import RuleModel
from algolearn.recovery.faults import find_faults
from algolearn.recovery.fitting import fit_program
from algolearn.recovery.log import Log
from algolearn.recovery.source import compiled, results_of, source_of
from algolearn.recovery.updates import unexplained
from algolearn.recovery.verdict import Verdict, inexact_states, judge
from algolearn.sampling.sampler import Progress
from algolearn.storage import PathLike, write_atomically
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.rule import Rule
from algolearn.synthesis.table import MAX_DERIVED_COLUMNS
from algolearn.traces import ControlFlow, Traces
from algolearn.traces.columns import Label, respellings
from algolearn.traces.runs import Reconstruction, RowName, reconstruct

MAX_EDGES = 200


@dataclass(frozen=True, repr=False)
class Recovery:
    """A program that explains some runs. `source` defines `recovered`.

    The function takes the `parameters`, and returns the final value of each of the `variables`.
    Printing and saving put the `verdict` above it.
    """

    source: str
    graph: Reconstruction
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    # The edges and variables for which no expression fits, and the states with no exact rule.
    unexplained: tuple[tuple[tuple[Label, Label], str], ...]
    inexact: tuple[Label, ...]
    verdict: Verdict

    def __str__(self) -> str:
        return f"{self.verdict}\n\n{self.source}"

    def __repr__(self) -> str:
        return f"<Recovery: {len(self.gaps)} gap(s)>"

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
    def program(self) -> Program:
        if self.gaps:
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")
        return compiled(self.source)

    def replay(self, traces: Traces) -> tuple[int, int]:
        """How many of these runs the program ends alike from their start, of how many.

        Runs that are known to be cut off are left out.
        """
        cut = {*reconstruct(traces).cut, *self.cut_runs}
        spelling = respellings(traces.feature_names, self.variables)
        own = [spelling.get(name, name) for name in traces.feature_names]
        if missing := [name for name in self.variables if name not in own]:
            raise InputError(f"these traces lack the variables {', '.join(missing)}")
        given, kept = (
            [own.index(name) for name in names] for names in (self.parameters, self.variables)
        )
        log = Log.of(traces)
        outcomes = [
            results_of(self.program, log.features[first, given].tolist(), int(last - first))
            == log.features[last, kept].tolist()
            for first, last in zip(np.flatnonzero(log.first), np.flatnonzero(log.last), strict=True)
            if log.names[first].run_name not in cut
        ]
        return sum(outcomes), len(outcomes)

    def save(self, path: PathLike) -> None:
        write_atomically(path, str(self))


def check_recoverable(traces: Traces) -> Reconstruction:
    graph, names = reconstruct(traces), traces.feature_names
    if real := [name for name, real in zip(names, traces.real, strict=True) if real]:
        raise InputError(f"recovery needs integer variables, unlike {', '.join(real)}")
    # Wrong rows make edges of their own, which no program will have.
    edges = sum(count >= LEAST_SUPPORT for count in graph.edges.values())
    if not 0 < len(names) <= MAX_DERIVED_COLUMNS or edges > MAX_EDGES:
        raise LimitError(
            f"recovery takes 1 to {MAX_DERIVED_COLUMNS} variables and up to {MAX_EDGES} edges, "
            f"but there are {len(names)} and {edges:,}"
        )
    if 2 * max(graph.starts.values()) <= sum(graph.starts.values()):
        starts = ", ".join(map(str, graph.starts))
        raise InputError(f"recovery needs runs that start in one state, but they start in {starts}")
    return graph


def recover(
    traces: Traces,
    rules: RuleModel | None = None,
    *,
    test: Traces | None = None,
    progress: Progress | None = None,
) -> Recovery:
    """Infer a program from whole runs, in which a row holds the variables before its state acts.

    `rules` are those of these very traces, if they have been fitted already. The runs of `test`
    are not learned from, but the program must account for them too.
    """
    graph, variables = check_recoverable(traces), traces.feature_names
    if test is not None:
        reconstruct(test)
        if (test.feature_names, test.real) != (variables, traces.real):
            raise InputError(f"test runs need the integer variables {', '.join(variables)}")
    log = Log.of(traces, test)
    draft = fit_program(log, _given(rules, traces, log), progress or (lambda done, total: None))
    verdict = judge(draft, find_faults(log, draft), variables)
    lacking = tuple(
        ((log.labels[source], log.labels[target]), variables[column])
        for (source, target), action in draft.actions.items()
        for column in unexplained(action)
    )
    source = source_of(draft, variables)
    return Recovery(
        # An unexplained update fails where it stands. Any other gap has no place in the function.
        _refusing(source) if len(verdict.gaps) > len(lacking) else source,
        graph,
        variables,
        tuple(name for j, name in enumerate(variables) if j not in draft.starting),
        lacking,
        tuple(log.labels[state] for state in inexact_states(draft)),
        verdict,
    )


def _given(model: RuleModel | None, traces: Traces, log: Log) -> dict[int, Rule]:
    """The model's rules over the log's states, if they were fitted on the same graph."""
    flow = ControlFlow.observed(traces.state, traces.successor)
    if not model or (model.schema.flow, model.schema.feature_names) != (flow, traces.feature_names):
        return {}
    numbers = [log.labels.index(label) for label in model.schema.classes]
    return {
        log.labels.index(state): replace(
            rule,
            cases=tuple((formula, numbers[to]) for formula, to in rule.cases),
            otherwise=numbers[rule.otherwise],
        )
        for state, rule in zip(model.schema.states, model.rules, strict=True)
    }


def _refusing(source: str) -> str:
    signature, body = source.split("\n", 1)
    refusal = 'raise NotImplementedError("the recovered program has gaps, which its verdict lists")'
    return f"{signature}\n    {refusal}\n{body}"
