"""Runs the source as it is written on the logged inputs.

Replay checks the draft, and several passes lie between that and the source. A mistake in one of
them would show here, as a result that differs from the log's.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algolearn.logs.log import UNSET, Log
from algolearn.recovery.ask.outcomes import outcome_of
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.replay import ReplayStatus
from algolearn.recovery.write.source import loaded, loaded_step
from algolearn.recovery.write.step_function import is_machine, state_values, step_function
from algolearn.rows import Indices
from algolearn.synthesis.terms.examples import subsample
from algolearn.synthesis.terms.values import same, unshared

# The source may take this many lines for each logged step, since comprehensions have no steps.
_LINES_FOR_A_STEP = 50
_LINES_FOR_A_RUN = 1_000_000
_STEPS_OF_THE_SOURCE = 4_000
_ROWS_OF_A_MACHINE = 5_000
_REFUSAL = NotImplementedError.__name__


def miswritten_runs(explanation: LogExplanation, source: str) -> Iterator[int]:
    """The runs that the draft replays, and whose end the source does not come to."""
    draft = explanation.draft
    if is_machine(draft):
        yield from _missteps(explanation, loaded_step(draft, source))
    if draft.resumable:
        return
    function = loaded(source)
    whole = np.array(
        [x.run for x in explanation.replays if x.status is ReplayStatus.WHOLE], np.int64
    )
    covering = _covering(explanation.repaired.log, whole)
    count = _STEPS_OF_THE_SOURCE * len(explanation.replays) // len(explanation.repaired.log)
    interpreter = DraftInterpreter(draft)
    for run in np.union1d(subsample(whole, count), covering).tolist():
        if not _ends_as_logged(explanation, interpreter, function, run):
            yield run


def _covering(log: Log, runs: Indices) -> Indices:
    """Some of these runs that together take each of their edges, since a sample may miss one."""
    assert log.state is not None
    steps = np.flatnonzero(np.isin(log.run, runs) & ~log.last)
    edges = log.state[steps] * len(log.state_names) + log.state[steps + 1]
    return log.run[steps[np.unique(edges, return_index=True)[1]]]


def _ends_as_logged(
    explanation: LogExplanation,
    interpreter: DraftInterpreter,
    function: Callable[..., Any],
    run: int,
) -> bool:
    log = explanation.repaired.log
    steps = explanation.replayer.steps(run)
    arguments = explanation.replayer.arguments(explanation.draft, run)
    lines = _LINES_FOR_A_STEP * len(steps) + _LINES_FOR_A_RUN
    outcome = outcome_of(function, list(arguments.values()), lines)
    if outcome is None:
        return False
    if outcome.exception == _REFUSAL:
        return True
    if outcome.exception or log.raised[steps[-1]]:
        return bool(outcome.exception and log.raised[steps[-1]])
    result = log.returned[steps[-1]]
    if result is UNSET:
        visits = interpreter.run(unshared(arguments))
        result = deque(visits, maxlen=1)[0].result
    expected = explanation.replayer.left_to_the_caller(run)
    after = zip(arguments, outcome.arguments, strict=True)
    return same(outcome.result, result) and all(
        same(value, expected[name]) for name, value in after if name in expected
    )


def _as_result(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _missteps(explanation: LogExplanation, step: Callable[..., Any]) -> Iterator[int]:
    """The runs of a machine in which the step function does not lead from a row to the next."""
    log = explanation.repaired.log
    draft = explanation.draft
    parameters = step_function(draft)[0]
    labels = state_values(draft)

    def given(row: int) -> list[Any]:
        assert log.state is not None
        state = labels.get(log.state_names[log.state[row]])
        return [log.variables[x][row] if x in log.variables else state for x in parameters]

    linked = np.flatnonzero((np.diff(log.run) == 0) & explanation.accounted[1:])
    for row in subsample(linked, _ROWS_OF_A_MACHINE).tolist():
        expected = given(row + 1)[: len(parameters) - len(draft.inputs)]
        outcome = outcome_of(step, given(row), _LINES_FOR_A_RUN)
        if not outcome or not (
            outcome.exception == _REFUSAL or same(outcome.result, _as_result(expected))
        ):
            yield int(log.run[row])
