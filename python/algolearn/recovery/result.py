"""A recovered program with its verdict, which is what `recover` returns.

The source is checked once more as it is written. A program with a gap is still written out, but in
a form that raises an error, so that no one takes its results for the original's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import respellings
from algolearn.logs.log import Log
from algolearn.machine.program import Program
from algolearn.recovery.draft import Draft
from algolearn.recovery.infer.digits import with_digits
from algolearn.recovery.observe.column_roles import ColumnRoles
from algolearn.recovery.observe.log_steps import first_steps, with_one_state
from algolearn.recovery.observe.program_counter import state_column
from algolearn.recovery.observe.recoverable import as_log
from algolearn.recovery.verify.findings import (
    Finding,
    Mismatch,
    MismatchedRuns,
    RoundedReals,
    Unexplained,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.policy import has_gap, with_guards
from algolearn.recovery.verify.replay import Replayer, ReplayStatus
from algolearn.recovery.verify.source_check import miswritten_runs
from algolearn.recovery.verify.trial import Trial
from algolearn.recovery.verify.verdict import RecoveryVerdict, verdict_of
from algolearn.recovery.verify.verification import findings_of
from algolearn.recovery.write.diagram import diagram_of
from algolearn.recovery.write.source import Source, loaded, loaded_step, source_of
from algolearn.recovery.write.step_function import is_machine, state_values, step_function
from algolearn.recovery.write.usage import Usage, usage_of
from algolearn.reporting.diagram import Diagram
from algolearn.reporting.previews import listing_html
from algolearn.storage import PathLike, write_atomically
from algolearn.traces import Traces
from algolearn.traces.runs import RowName

REFUSAL = "the recovered program has gaps, which its verdict lists"


@dataclass(frozen=True, repr=False)
class Recovery:
    """A program that explains some runs. `source` defines `recovered`, which takes `parameters`.

    Printing and saving put the `verdict` above it. With `guess`, it refuses nothing.
    """

    draft: Draft
    findings: tuple[Finding, ...]
    usage: Mapping[str, Usage]
    # What was made of the log's columns. Other runs are read in the same way.
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    guess: bool = False
    # Sources that were rewritten to read well, and then replayed. Any other is written plainly.
    rewritten: Sequence[tuple[Draft, Source]] = ()
    # Of a compiled function: what makes the source take and give what its signature says.
    adapter: Callable[[Source], Source] | None = None

    def with_findings(self, *findings: Finding) -> "Recovery":
        return replace(self, findings=(*self.findings, *findings))

    @cached_property
    def _written(self) -> Source:
        return self.adapter(self.unadapted) if self.adapter else self.unadapted

    @cached_property
    def unadapted(self) -> Source:
        draft = self.draft if self.guess else with_guards(self.draft, self.findings)
        if has_gap(self.findings):
            return source_of(draft, self.usage, "" if self.guess else REFUSAL)
        ready = (source for own, source in self.rewritten if own == draft)
        return next(ready, None) or source_of(draft, self.usage)

    @property
    def source(self) -> str:
        return self._written.text

    @cached_property
    def verdict(self) -> RecoveryVerdict:
        return verdict_of(self.findings, self.draft, self._written, self.guess)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(x for x in self.draft.main.variables if x not in self.draft.hidden)

    @property
    def parameters(self) -> tuple[str, ...]:
        draft = self.draft
        return tuple(step_function(draft)[0]) if draft.resumable else draft.parameters

    @property
    def unexplained(self) -> tuple[tuple[tuple[str, str], str], ...]:
        """The edges and variables for which no term fits."""
        holes = (x for x in self.findings if isinstance(x, Unexplained) and x.is_variable)
        return tuple(((str(y.point), str(y.target)), x.what) for x in holes for y in x.sites)

    def __str__(self) -> str:
        return self.verdict.above(self.source)

    def __repr__(self) -> str:
        return f"<Recovery: {'verified' if self.verified else f'{len(self.gaps)} gap(s)'}>"

    def _repr_html_(self) -> str:
        return listing_html(self)

    @property
    def verified(self) -> bool:
        return not has_gap(self.findings)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each thing that the program does not get right, or that is in doubt."""
        return list(self.verdict.gaps)

    @property
    def guards(self) -> list[str]:
        """A sentence for each case that the log leaves open, and that the program refuses."""
        return list(self.verdict.guards)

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
        self._check_runnable()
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
        self._check_runnable()
        return loaded_step(self.draft, self.source)

    def _check_runnable(self) -> None:
        if self.gaps and (not self.guess or any(isinstance(x, Unexplained) for x in self.findings)):
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")

    @cached_property
    def diagram(self) -> Diagram:
        return diagram_of(self.draft)

    def replay(self, runs: Log | Traces) -> tuple[int, int]:
        """How many of these runs the program replays step by step, of how many.

        Runs that are cut off are left out, except of a machine, all of whose runs are. Guards
        play no part: a run that one would refuse counts if the likeliest program replays it.
        """
        log = self._prepared(as_log(runs))
        if log.state is not None and any(isinstance(x, RoundedReals) for x in self.findings):
            log = with_digits(log, self.draft)
        replayer = Replayer(log)
        if log.state is None:
            interpreter, ended = DraftInterpreter(self.draft), np.flatnonzero(~log.cut).tolist()
            return sum(replayer.makes_the_changes(interpreter, x) for x in ended), len(ended)
        replays = replayer.replays(self.draft, range(len(log.run_names)))
        good = [ReplayStatus.WHOLE]
        if is_machine(self.draft):
            good.append(ReplayStatus.CUT)
        counted = [*good, ReplayStatus.DEPARTS, ReplayStatus.UNEXPLAINED]
        right = sum(x.status in good and not x.filled_in for x in replays)
        return right, sum(x.status in counted for x in replays)

    def _prepared(self, log: Log) -> Log:
        """The log as recovery would have read it, under the program's names."""
        respelled = respellings(tuple(log.variables), self.variables)
        spelling = {str(name): str(known) for name, known in respelled.items()}
        log = replace(
            log,
            variables={spelling.get(name, name): x for name, x in log.variables.items()},
            order=tuple(tuple(spelling.get(name, name) for name in names) for names in log.order),
        )
        if missing := [name for name in self.variables if name not in log.variables]:
            raise InputError(f"these runs lack the variables {', '.join(missing)}")
        log = replace(self.roles, state=self._state_column(log)).applied(log)
        if log.state is not None:
            return log
        if self.draft.resumable:
            if self.roles.state or len(state_values(self.draft)) > 1:
                raise InputError(f"these runs lack the state, {self.roles.state_variable(log)}")
            return replace(with_one_state(log), state_names=(self.draft.main.start.state,))
        known = {name for routine in self.draft.routines.values() for name in routine.variables}
        return log.without(*(name for name in log.variables if name not in known))

    def _state_column(self, log: Log) -> str | None:
        """The column that has the program's states, if the log names none."""
        if log.state is not None:
            return None
        if self.roles.state in log.variables:
            return self.roles.state
        column = state_column(log, self.roles.inputs)
        if column is None or column in self.variables:
            return None
        return column if self.draft.main.start.state in map(str, log.variables[column]) else None

    def save(self, path: PathLike) -> None:
        write_atomically(path, str(self))


def recovery_of(trial: Trial, findings: Sequence[Finding] | None = None) -> Recovery:
    findings = findings_of(trial) if findings is None else findings
    found = Recovery(trial.draft, tuple(findings), usage_of(trial.explanation))
    if not found.verified:
        return found
    guarded = with_guards(found.draft, found.findings)
    drafts = [guarded] if guarded == found.draft else [guarded, found.draft]
    rewritten = [(x, source_of(x, found.usage, rewrite=True)) for x in drafts]
    if not any(list(miswritten_runs(trial.explanation, x.text)) for _, x in rewritten):
        return replace(found, rewritten=rewritten)
    if runs := list(miswritten_runs(trial.explanation, found.source)):
        firsts = first_steps(trial.explanation.repaired.log)[runs]
        names = trial.run_names(trial.log.run[trial.steps_of(firsts)])
        return found.with_findings(MismatchedRuns(Mismatch.SOURCE, names))
    return found
