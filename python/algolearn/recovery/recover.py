"""`recover`: from a log, or from a function that can be logged, to Python source.

Every source becomes a log, and goes through the same stages. Each has a folder:

1. `observe` settles what the columns are, where runs end, and which runs are held out.
2. `infer` adds what the log lacks: its states, or variables that the program hides.
3. `fit` finds a term for each update, branch, loop, call and output.
4. `verify` replays the log and looks for rivals. One policy makes gaps and guards of its findings.
5. `write` lays the program out as Python, under its verdict.

A function can also be asked (`ask`), which adds runs to its log. This file checks the arguments,
and chooses among the kinds of log: inputs and outputs alone, a machine's, one with no states, and
one with states.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from algolearn.binaries.function import Binary
from algolearn.errors import InputError, unknown
from algolearn.files.object_columns import is_set
from algolearn.limits import rarer_collections
from algolearn.logs.log import Log
from algolearn.recovery.ask.python_functions import FunctionRecovery
from algolearn.recovery.ask.rounds import ActiveRecovery
from algolearn.recovery.infer.states import recover_unlabelled
from algolearn.recovery.infer.variables import explain_with_variables
from algolearn.recovery.machine_logs import recover_machine
from algolearn.recovery.observe.column_roles import ColumnRoles
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.recoverable import as_log, check_recoverable
from algolearn.recovery.output_logs import recover_outputs
from algolearn.recovery.result import Recovery, recovery_of
from algolearn.recovery.verify.findings import ColumnsRead
from algolearn.recovery.verify.trial import Trial
from algolearn.reporting.progress import status_line
from algolearn.traces import Traces

Names = tuple[str, ...]


@rarer_collections()
def recover(
    source: Log | Traces | Callable[..., Any],
    inputs: Any = None,
    *,
    outputs: Sequence[str] = (),
    test: Log | Traces | None = None,
    runs: int | None = None,
    seed: int = 0,
    guess: bool = False,
    variables: Sequence[str] = (),
    progress: bool = False,
) -> Recovery:
    """Write the program that made a log, and say how far the log bears it out.

    Of a log, `inputs` names the variables that are read from outside at each step. The runs of
    `test` are not learned from, but the program must replay them too. The columns that
    `variables` names are never taken for the program counter, nor left out.

    With `outputs`, a row holds one step's inputs and the outputs that they caused. No other column
    is read, and whatever else the program remembers is inferred.

    A function is recorded on `inputs`, which are as for `record`, with `runs` and `seed`. The
    program is then tried against it, and more is recorded wherever the two differ.

    The program raises NotImplementedError for the inputs that the log leaves open. With `guess`,
    it gives the likeliest answer to those too. With `progress`, a long recovery says on standard
    error what it is doing.
    """
    names = _names(outputs, "outputs"), _names(variables, "`variables`")
    with status_line("recover", progress):
        if callable(source):
            _check_for_function(test, *names)
            found = _asked(source, inputs, runs, seed).recover()
        else:
            tested = None if test is None else as_log(test)
            found = _recover_log(as_log(source), tested, _names(inputs, "inputs"), *names)
    return replace(found, guess=guess)


def _recover_log(
    log: Log, test: Log | None, inputs: Names, outputs: Names, variables: Names
) -> Recovery:
    if outputs:
        if variables:
            raise InputError("with `outputs`, a logged variable is named as one more output")
        return recover_outputs(log, inputs, outputs, test)
    log = log.unnested(*inputs, *variables)
    for name in (*inputs, *variables):
        if name not in log.variables:
            raise unknown("variable", name, log.variables)
    check_recoverable(log)
    roles = ColumnRoles.of(log, inputs, variables)
    if not roles.state and len(roles.ignored) == len(log.variables):
        raise InputError(f"this log has only times and fixed texts: {', '.join(roles.ignored)}")
    test = None if test is None else roles.applied(test.unnested(*inputs, *variables))
    found = _recover_steps(roles.applied(log), test, roles)
    columns = ColumnsRead(roles.state, roles.ignored, roles.late_inputs)
    return replace(found.with_findings(columns), roles=roles)


def _recover_steps(log: Log, test: Log | None, roles: ColumnRoles) -> Recovery:
    if test and (log.state is None) != (test.state is None):
        raise InputError("the log and `test` must both have states, or both have none")
    one_endless_run = len(log.run_names) == 1 and not is_set(log.returned).any()
    if roles.inputs or (log.state is None and one_endless_run):
        return recover_machine(log, test, roles)
    if log.state is None:
        return recover_unlabelled(log, test)
    observed = replace(LogSplit.of(log, test), state_variable=roles.state_variable(log))
    fitted = explain_with_variables(observed)
    return recovery_of(Trial.of(fitted))  # Verified, and then written.


def _asked(
    function: Callable[..., Any], inputs: Any, runs: int | None, seed: int
) -> ActiveRecovery:
    if isinstance(function, Binary):
        # This needs the extra that `binary` has checked for.
        from algolearn.recovery.ask.binary_functions import BinaryRecovery

        return BinaryRecovery(function, inputs, runs, seed)
    return FunctionRecovery.of(function, inputs, runs, seed)


def _check_for_function(test: Log | Traces | None, outputs: Names, variables: Names) -> None:
    if test is not None:
        raise InputError("`test` goes with a log; a function is tested on made-up inputs")
    if variables:
        raise InputError("`variables` goes with a log; those of a function are known")
    if outputs:
        raise InputError("`outputs` goes with a log; a function's output is what it returns")


def _names(given: Any, what: str) -> Names:
    if given is None:
        return ()
    names = (given,) if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the {what} of a log are the names of its variables, not {given!r}")
    return tuple(dict.fromkeys(names))
