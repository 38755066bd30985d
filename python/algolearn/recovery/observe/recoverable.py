"""Makes a log fit to recover from, or says why it is not."""

import re

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.files.snapshots import FROM_CACHE
from algolearn.limits import MAX_RECOVERED_STATES, MAX_RECOVERED_VARIABLES
from algolearn.logs.log import Log
from algolearn.recovery.observe.log_steps import steps_at
from algolearn.traces import Traces


def as_log(runs: Log | Traces) -> Log:
    if isinstance(runs, Log):
        return runs
    if not isinstance(runs, Traces):
        raise InputError(f"expected a Log, or Traces that are whole runs, not {runs!r}")
    log = Log.from_traces(runs)
    if not runs.flow.fingerprint:
        return log
    shows_cells = any("[" in name or name.startswith("len(") for name in log.variables)
    if shows_cells or any(log.variables["call_depth"]):
        raise InputError(
            "these traces show only some cells of the program's lists, and only the innermost of "
            "its calls; recover from the log that `record` makes of it"
        )
    # The machine's first state has yet to store the arguments, and its other features are derived.
    kept = np.flatnonzero(np.diff(log.run, prepend=-1) == 0)
    derived = [x for x in log.variables if x == "call_depth" or not re.fullmatch(r"[\w.]+", x)]
    return steps_at(log, kept).without(*derived)


def check_recoverable(log: Log) -> None:
    if not log.variables:
        raise InputError("this log has no variables")
    if FROM_CACHE in log.returned.tolist():
        raise InputError(
            "a cache answered some calls, so the log lacks their arguments and results; "
            "record the function without its cache"
        )
    name, variables = max(zip(log.function_names, log.order, strict=True), key=lambda x: len(x[1]))
    if len(variables) > MAX_RECOVERED_VARIABLES:
        raise LimitError(
            f"recovery takes up to {MAX_RECOVERED_VARIABLES} variables in a function, "
            f"but {name} has {len(variables):,}"
        )
    if log.state is None:
        return
    if (states := len(np.unique(log.state))) > MAX_RECOVERED_STATES:
        raise LimitError(
            f"recovery takes up to {MAX_RECOVERED_STATES} states, but there are {states:,}"
        )
