"""`recover`: from a log, or from a function that can be logged, to Python source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.errors import InputError, unknown
from algolearn.recovery.asides import asides
from algolearn.recovery.experiments import Experiments
from algolearn.recovery.explanation import Explainer, Sample
from algolearn.recovery.fitting import Memory
from algolearn.recovery.labels.columns import entropy, state_column, with_state
from algolearn.recovery.labels.inference import recover_unlabelled
from algolearn.recovery.logs import as_log, check_recoverable
from algolearn.recovery.machines import in_stretches, shifted, unseen_inputs
from algolearn.recovery.recovery import Recovery, recovery_of
from algolearn.recovery.verdict import Verdict
from algolearn.traces import Traces
from algolearn.traces.log import Log
from algolearn.traces.steps import is_set, numbered

_STATE = "state"


def recover(
    source: Log | Traces | Callable[..., Any],
    inputs: Any = None,
    *,
    test: Log | Traces | None = None,
    runs: int | None = None,
    seed: int = 0,
) -> Recovery:
    """Write the program that made a log, and say how far the log bears it out.

    Of a log, `inputs` names the variables that are read from outside at each step. The runs of
    `test` are not learned from, but the program must replay them too. With inputs, or with no
    states, they simply join the log.

    A function is recorded on `inputs`, which are as for `record`, with `runs` and `seed`. The
    program is then tried against it, and more is recorded wherever the two differ.
    """
    if callable(source):
        if test is not None:
            raise InputError("`test` goes with a log; a function is tested on made-up inputs")
        return Experiments.of(source, inputs, runs, seed).recover()
    log, names = as_log(source), _input_names(inputs)
    for name in names:
        if name not in log.variables:
            raise unknown("variable", name, log.variables)
    check_recoverable(log)
    tests = None if test is None else as_log(test)
    column = state_column(log, names) if log.state is None else None
    if column:
        log, tests = with_state(log, column), tests and with_state(tests, column)
    ignored = [name for name in asides(log) if name not in names]
    log = log.without(*ignored)
    tests = tests and tests.without(*(name for name in ignored if name in tests.variables))
    remarks = _Remarks(column, ignored, names, bool(is_set(log.returned).any()))
    if names or (log.state is None and not remarks.returns and len(log.run_names) == 1):
        return _machine(Log.concatenate([log, tests]) if tests else log, remarks)
    if log.state is None:
        return recover_unlabelled(Log.concatenate([log, tests]) if tests else log, remarks.amend)
    sample = replace(Sample.of(log, tests), state_variable=remarks.state_variable(log))
    return recovery_of(Explainer(Memory()).explain(sample), remarks.amend, with_rivals=True)


def _input_names(inputs: Any) -> tuple[str, ...]:
    if inputs is None:
        return ()
    names = (inputs,) if isinstance(inputs, str) else inputs
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the inputs of a log are the names of its variables, not {inputs!r}")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class _Remarks:
    """What was made of the log's columns before the search."""

    column: str | None
    ignored: Sequence[str]
    inputs: Sequence[str]
    returns: bool

    def state_variable(self, log: Log) -> str:
        return self.column or (_STATE if _STATE not in log.variables else f"<{_STATE}>")

    def amend(self, verdict: Verdict) -> Verdict:
        notes = []
        if self.column:
            notes.append(
                f"The column {self.column} acts as the program counter, and was taken for the state"
            )
        gaps = list(verdict.gaps)
        outside = dict.fromkeys(self.ignored or verdict.outside)
        if outside and gaps and not self.returns:
            name = next(iter(outside))
            gaps[0] += (
                f"; if {' or '.join(outside)} is read from outside, "
                f"declare it an input (--input {name})"
            )
        return replace(
            verdict, gaps=tuple(gaps), ignored=tuple(self.ignored), notes=(*notes, *verdict.notes)
        )


def _machine(log: Log, remarks: _Remarks) -> Recovery:
    if log.depth.any():
        raise InputError("inputs can be declared only in a log with no calls")
    if log.state is None:
        log = replace(log, state=np.zeros(len(log), np.int64), state_names=("the only state",))
    orders = [
        (log, ""),
        (shifted(log, remarks.inputs), "Each row was taken to hold the input that led to it"),
    ]
    # The order in which the inputs say more of what happens next is the likelier one.
    ordered, note = min(orders, key=lambda x: _doubt(x[0], remarks.inputs))

    def amend(verdict: Verdict) -> Verdict:
        gaps, notes = [], [note] if note else []
        for state, name, labels, doubtful in unseen_inputs(ordered, remarks.inputs):
            case = f"{name} = {', '.join(labels)} at {state}"
            if doubtful:
                gaps.append(f"no run shows {case}")
            else:
                notes.append(f"Never seen, and so a guess: {case}")
        verdict = replace(
            verdict,
            runs=len(log.run_names),
            steps=len(log),
            gaps=verdict.gaps or tuple(gaps),
            one_sided=(),
            cut_runs=(),
            endless=False,
            notes=tuple(notes),
        )
        return remarks.amend(verdict)

    sample = replace(
        Sample.of(in_stretches(ordered)),
        inputs=tuple(remarks.inputs),
        is_machine=True,
        state_variable=remarks.state_variable(log),
    )
    return recovery_of(Explainer(Memory()).explain(sample), amend, with_rivals=True)


def _doubt(log: Log, inputs: Sequence[str]) -> float:
    """The bits that it takes to say how each step changes things, given its state and inputs."""
    assert log.state is not None
    rows = np.flatnonzero(np.diff(log.run) == 0)
    held = [x for name, x in log.variables.items() if name not in inputs]
    effects = zip(
        log.state[rows + 1].tolist(),
        *((x[rows] != x[rows + 1]).tolist() for x in held),
        strict=True,
    )
    causes = list(
        zip(
            log.state[rows].tolist(),
            *(map(repr, log.variables[x][rows]) for x in inputs),
            strict=True,
        )
    )
    _, both = numbered(list(zip(causes, effects, strict=True)))
    return entropy(both) - entropy(numbered(causes)[1])
