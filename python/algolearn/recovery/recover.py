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
from algolearn.traces import Traces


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
    it gives the likeliest answer to those too.
    """
    if callable(source):
        if test is not None:
            raise InputError("`test` goes with a log; a function is tested on made-up inputs")
        if variables:
            raise InputError("`variables` goes with a log; those of a function are known")
        if outputs:
            raise InputError("`outputs` goes with a log; a function's output is what it returns")
        if isinstance(source, Binary):
            # This needs the extra that `binary` has checked for.
            from algolearn.recovery.ask.binary_functions import BinaryRecovery

            return replace(BinaryRecovery(source, inputs, runs, seed).recover(), guess=guess)
        return replace(FunctionRecovery.of(source, inputs, runs, seed).recover(), guess=guess)
    log, names, plain = as_log(source), _names(inputs, "inputs"), _names(variables, "`variables`")
    if outputs:
        if plain:
            raise InputError("with `outputs`, a logged variable is named as one more output")
        tested = None if test is None else as_log(test)
        return replace(recover_outputs(log, names, _names(outputs, "outputs"), tested), guess=guess)
    log = log.unnested(*names, *plain)
    for name in (*names, *plain):
        if name not in log.variables:
            raise unknown("variable", name, log.variables)
    check_recoverable(log)
    roles = ColumnRoles.of(log, names, plain)
    if not roles.state and len(roles.ignored) == len(log.variables):
        raise InputError(f"this log has only times and fixed texts: {', '.join(roles.ignored)}")
    test_log = None if test is None else roles.applied(as_log(test).unnested(*names, *plain))
    found = _recover_log(roles.applied(log), test_log, roles)
    columns = ColumnsRead(roles.state, roles.ignored, roles.late_inputs)
    return replace(found.with_findings(columns), roles=roles, guess=guess)


def _recover_log(log: Log, test: Log | None, roles: ColumnRoles) -> Recovery:
    if test and (log.state is None) != (test.state is None):
        raise InputError("the log and `test` must both have states, or both have none")
    one_endless_run = len(log.run_names) == 1 and not is_set(log.returned).any()
    if roles.inputs or (log.state is None and one_endless_run):
        return recover_machine(log, test, roles)
    if log.state is None:
        return recover_unlabelled(log, test)
    split = replace(LogSplit.of(log, test), state_variable=roles.state_variable(log))
    return recovery_of(Trial.of(explain_with_variables(split)))


def _names(given: Any, what: str) -> tuple[str, ...]:
    if given is None:
        return ()
    names = (given,) if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the {what} of a log are the names of its variables, not {given!r}")
    return tuple(dict.fromkeys(names))
