"""Recovers a machine: a program that goes on as long as its log does, and may read inputs.

Its log may be one long run, so each stretch of it is treated as a run.
"""

from dataclasses import replace

from algolearn.errors import InputError
from algolearn.logs.log import Log
from algolearn.recovery.fit.explanation import Explainer
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.observe.column_roles import ColumnRoles
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import stretches_as_runs, with_one_state
from algolearn.recovery.result import Recovery, recovery_of
from algolearn.recovery.verify.findings import Coverage
from algolearn.recovery.verify.trial import Trial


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
    found = recovery_of(Trial.of(Explainer(SearchContext()).explain(split)))
    findings = (
        replace(x, runs=len(whole.run_names), steps=len(whole)) if isinstance(x, Coverage) else x
        for x in found.findings
    )
    return replace(found, findings=tuple(findings))
