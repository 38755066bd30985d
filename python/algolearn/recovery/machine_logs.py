"""Recovers a machine: a program that goes on as long as its log does, and may read inputs.

Its log may be one long run, so each stretch of it is treated as a run. The program must also say
what to do on each input in each state, and the verdict names the cases that the log never shows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from algolearn.errors import InputError
from algolearn.recovery.column_roles import ColumnRoles
from algolearn.recovery.explanation import Explainer
from algolearn.recovery.log_split import LogSplit
from algolearn.recovery.log_steps import with_one_state
from algolearn.recovery.recovery import Recovery, recovery_of
from algolearn.recovery.search_context import SearchContext
from algolearn.recovery.stretches import stretches_as_runs
from algolearn.recovery.verdict import RecoveryVerdict
from algolearn.traces.log import Log

# A label that chance alone would bring this often to a state, and never does, cannot come there.
_SURELY_SEEN = 5


def recover_machine(log: Log, test: Log | None, roles: ColumnRoles) -> Recovery:
    logs = [x if x.state is not None else with_one_state(x) for x in (log, test) if x]
    whole = Log.concatenate(logs)
    if whole.depth.any():
        raise InputError("inputs can be declared only in a log with no calls")
    split = replace(
        LogSplit.of(*map(stretches_as_runs, logs)),
        inputs=roles.inputs,
        is_machine=True,
        state_variable=roles.state_variable(log),
    )

    def amend(verdict: RecoveryVerdict) -> RecoveryVerdict:
        gaps, notes = [], []
        for case, by_chance in _unseen_inputs(whole, roles.inputs):
            if by_chance:
                gaps.append(f"no run shows {case}")
            else:
                notes.append(f"Never seen, and so a guess: {case}")
        verdict = replace(
            verdict,
            runs=len(whole.run_names),
            steps=len(whole),
            gaps=verdict.gaps or tuple(gaps),
            one_sided=(),
            cut_runs=(),
            endless=False,
            notes=tuple(notes),
        )
        return roles.amended(verdict, log)

    return recovery_of(Explainer(SearchContext()).explain(split), amend, with_alternatives=True)


def _unseen_inputs(log: Log, inputs: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """The labels of an input that a state never read, in words, and whether chance may be why."""
    assert log.state is not None
    acting = ~log.last
    for name in inputs:
        column = log.variables[name]
        if set(map(type, column)) <= {str, bool, type(None)}:
            labels, counts = np.unique(list(map(repr, column)), return_counts=True)
            for state in np.unique(log.state[acting]).tolist():
                read = list(map(repr, column[acting & (log.state == state)]))
                if (missing := ~np.isin(labels, read)).any():
                    expected = counts[missing].min() / len(log) * len(read)
                    case = f"{name} = {', '.join(labels[missing])} at {log.state_names[state]}"
                    yield case, expected < _SURELY_SEEN
