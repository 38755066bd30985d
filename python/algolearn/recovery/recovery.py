"""A recovered program with its verdict, which is what `recover` returns.

The source is checked once more as it is written. A program with a gap is still written out, but in
a form that raises an error, so that no one takes its results for the original's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.machine.program import Program
from algolearn.recovery.column_roles import ColumnRoles
from algolearn.recovery.draft import Draft
from algolearn.recovery.draft_diagram import diagram_of
from algolearn.recovery.explanation import LogExplanation
from algolearn.recovery.frames import Frames
from algolearn.recovery.interpreter import DraftInterpreter
from algolearn.recovery.labels.change_replay import ChangeReplayer
from algolearn.recovery.labels.program_counter import state_column
from algolearn.recovery.log_steps import with_one_state
from algolearn.recovery.logs import as_log
from algolearn.recovery.replay import Replayer, ReplayStatus
from algolearn.recovery.source import loaded, loaded_step, source_of
from algolearn.recovery.source_check import miswritten_runs
from algolearn.recovery.step_function import is_machine, state_values, step_function
from algolearn.recovery.usage import usage_of
from algolearn.recovery.verdict import RecoveryVerdict
from algolearn.recovery.verification import Verifier
from algolearn.reporting.diagram import Diagram
from algolearn.reporting.previews import listing_html
from algolearn.storage import PathLike, write_atomically
from algolearn.traces import Traces
from algolearn.traces.columns import respellings
from algolearn.traces.log import Log
from algolearn.traces.runs import RowName, listed

_REFUSAL = "the recovered program has gaps, which its verdict lists"


@dataclass(frozen=True, repr=False)
class Recovery:
    """A program that explains some runs. `source` defines `recovered`, which takes `parameters`.

    Printing and saving put the `verdict` above it.
    """

    source: str
    verdict: RecoveryVerdict
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    # The edges and variables for which no term fits.
    unexplained: tuple[tuple[tuple[str, str], str], ...]
    draft: Draft = field(compare=False)
    # What was made of the log's columns. Other runs are read in the same way.
    roles: ColumnRoles = field(default_factory=ColumnRoles, compare=False)

    def __str__(self) -> str:
        blank_line = "" if self.source.startswith(("import", "from")) else "\n"
        return f"{self.verdict}\n{blank_line}{self.source}"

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
        if self.gaps:
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")

    @cached_property
    def diagram(self) -> Diagram:
        return diagram_of(self.draft)

    def replay(self, runs: Log | Traces) -> tuple[int, int]:
        """How many of these runs the program replays step by step, of how many.

        Runs that are cut off are left out, except of a machine, all of whose runs are.
        """
        log = self._prepared(as_log(runs))
        if log.state is None:
            ended = np.flatnonzero(~log.cut).tolist()
            failing = ChangeReplayer(log).failing(DraftInterpreter(self.draft), ended)
            return len(ended) - len(failing), len(ended)
        replayer = Replayer(Frames(log, self.draft.inputs))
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


def recovery_of(
    explanation: LogExplanation,
    amend: Callable[[RecoveryVerdict], RecoveryVerdict],
    with_alternatives: bool,
    written: Draft | None = None,
) -> Recovery:
    """`amend` adds what the caller knows to the verdict. `written` is the draft, made smaller."""
    verifier = Verifier(explanation, written)
    draft = written or explanation.draft
    usage = usage_of(explanation)
    verdict = amend(verifier.verdict(with_alternatives))
    source = source_of(draft, usage)
    if not verdict.gaps and (
        runs := list(map(verifier.run_name, miswritten_runs(explanation, source)))
    ):
        verdict = replace(verdict, gaps=(f"the source as written fails on {listed(runs)}",))
    holes = tuple(((str(x.point), str(x.target)), name) for x, name in verifier.unexplained())
    # An unexplained update fails where it stands. Any other gap has no place in the function.
    if len(verdict.gaps) > len(holes):
        source = source_of(draft, usage, _REFUSAL)
    parameters = tuple(step_function(draft)[0]) if draft.resumable else draft.parameters
    return Recovery(source, verdict, draft.main.variables, parameters, holes, draft)
