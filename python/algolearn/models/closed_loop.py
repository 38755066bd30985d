"""Closed-loop runs: a model takes every branch, and the outcome is set beside the program's own."""

import reprlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from algolearn.errors import InputError, RunError
from algolearn.files.arrays import Features
from algolearn.limits import MAX_STEPS, check_count
from algolearn.machine.execution import Execution, Machine
from algolearn.machine.program import Program, as_program, run_on_machine
from algolearn.models.alignment import Alignment
from algolearn.models.lookahead import agreed_decisions
from algolearn.models.model import Model, check_model
from algolearn.models.rules.model import RuleModel
from algolearn.models.rules.native import NativeRules
from algolearn.rows import Indices
from algolearn.sampling.inputs import as_arguments, informed_by
from algolearn.traces import ControlFlow

SOLVED, WRONG_OUTPUT, FAULT, STEP_LIMIT = "solved", "wrong output", "fault", "step limit"

# How many runs advance in step.
_BATCH = 1024
# The causes of a `raise` and of a failed `assert`. They are the program's answer to such an input.
BY_DESIGN = ("raised", "assertion")


@dataclass(frozen=True)
class Mistake:
    """A decision in which the model differs from the program. `order` counts decisions from 0."""

    order: int
    state: int
    description: str
    features: dict[str, float]
    chosen: int
    expected: int

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.features.items())
        return (
            f"decision {self.order + 1:,}, at state {self.state} ({self.description}), went to "
            f"{self.chosen} where the program goes to {self.expected}; there, {values}"
        )


@dataclass
class Outcome:
    """How one run ended.

    It is solved if it gives the program's output and leaves all arguments as the program does, in
    value and in type, even after a wrong decision. Where the program ends in a `raise` or a failed
    `assert`, that is the `expected_error`, and the run must end there too.
    """

    arguments: Sequence[Any]
    expected: Any
    expected_arguments: Sequence[Any]
    status: str = ""
    output: Any = None
    error: RunError | None = None
    mistake: Mistake | None = None
    expected_error: RunError | None = None

    @property
    def solved(self) -> bool:
        return self.status == SOLVED

    @property
    def explanation(self) -> str:
        """What went wrong in a run that is not solved."""
        right = f"gives {reprlib.repr(self.expected)}"
        if self.expected_error:
            right = f"stops: {self.expected_error}"
        elif _identical(self.output, self.expected):
            right = f"leaves its arguments as {reprlib.repr(tuple(self.expected_arguments))}"
        problem = self.error or f"wrong output; the program {right}"
        return f"{problem}\nFirst mistake: {self.mistake}" if self.mistake else str(problem)

    def finish(self, output: Any, arguments: Sequence[Any]) -> None:
        self.output = output
        alike = _identical((output, arguments), (self.expected, self.expected_arguments))
        self.status = SOLVED if alike and not self.expected_error else WRONG_OUTPUT

    def fail(self, error: RunError) -> None:
        self.error = error.with_traceback(None)
        if self.expected_error and str(error) == str(self.expected_error):
            self.status = SOLVED
        else:
            self.status = STEP_LIMIT if error.cause == "step_limit" else FAULT


def _identical(first: Any, second: Any) -> bool:
    """Unlike `==`, this tells True from 1 and from 1.0, and takes a NaN for equal to itself."""
    return repr(first) == repr(second) or _canonical(first) == _canonical(second)


def _canonical(value: Any) -> str:
    """A text that does not depend on the order within dicts and sets."""
    if isinstance(value, list | tuple | deque):
        parts = list(map(_canonical, value))
    elif isinstance(value, dict | set):
        parts = sorted(map(_canonical, value.items() if isinstance(value, dict) else value))
    else:
        return repr(value)
    return f"{type(value).__name__}({', '.join(parts)})"


@dataclass(frozen=True)
class Outcomes:
    """The outcome of each input, in order."""

    runs: list[Outcome] = field(repr=False)
    # The program's calls, such as `min(x, y)`, that chose among values without the model.
    choices: tuple[str, ...] = ()

    @property
    def solved(self) -> float:
        """The share of the inputs that were solved."""
        return sum(run.solved for run in self.runs) / len(self.runs)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(run.status for run in self.runs))

    def __repr__(self) -> str:
        counts = ", ".join(f"{n:,} {status}" for status, n in self.counts.items())
        given = f"; chosen without the model: {'; '.join(self.choices)}" if self.choices else ""
        return f"<Outcomes: {counts}{given}>"


def run(
    program: Program, *arguments: object, model: Model | None = None, max_steps: int | None = None
) -> Any:
    """Run on the machine, on copies of the arguments. A model, if given, takes every branch.

    Gives what the program returns or, if it returns nothing, its first list. A run that faults or
    goes past the step limit raises RunError. `solve` describes the limit for a model.
    """
    if model is None:
        return run_on_machine(as_program(program), arguments, max_steps)
    program = as_program(program).specialize_to([arguments])
    if native := _Driver(program, model, max_steps).native:
        # The machine reaches the general step limit within a second, so no own run is needed.
        # A run that fails is made again, to explain it.
        with suppress(RunError):
            execution = native.driven.start(
                *program.completed(arguments), max_steps=max_steps or MAX_STEPS
            )
            return program.output(execution.finish())
    outcome = solve(program, model, [arguments], max_steps=max_steps).runs[0]
    if outcome.error and outcome.solved:
        raise outcome.error
    if outcome.error:
        raise RunError(outcome.explanation, outcome.error.cause)
    return outcome.output


def solve(
    program: Program,
    model: Model,
    inputs: Iterable[Any],
    *,
    max_steps: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Outcomes:
    """Let the model run the program on each input, and compare with the program's own output.

    By default a run may take four times the steps that the program takes, and 1,000 more.
    """
    if not isinstance(inputs, Iterable):
        raise InputError(f"expected a list of inputs, not {inputs!r}")
    if not (inputs := list(inputs)):
        raise InputError("there is no input to run")
    program = informed_by(as_program(program), inputs)
    entries = [as_arguments(program, entry) for entry in inputs]
    driver = _Driver(program.specialize_to(entries), model, max_steps)
    outcomes: list[Outcome] = []

    def report(ended: int) -> None:
        if progress:
            progress(len(outcomes) + ended, len(entries))

    for start in range(0, len(entries), _BATCH):
        outcomes += driver.run(entries[start : start + _BATCH], report)
    return Outcomes(outcomes, program.choices)


@lru_cache(maxsize=16)
def _prepare(
    program: Program, machine: Machine, model: Model
) -> tuple[Alignment, NativeRules | None]:
    """Refuse a model that does not suit the program. Rules go onto the machine."""
    flow, schema = ControlFlow.of_program(program), model.schema
    alignment = schema.alignment(flow, machine.graph.feature_names)
    if not schema.flow.fingerprint:
        for state, successors in schema.flow.successors.items():
            if not set(successors) <= set(flow.successors.get(state, ())):
                raise InputError(f"the model's state {state!r} is not one of {program.name}'s")
    if missing := [state for state in flow.branching if state not in alignment.own_states]:
        raise InputError(f"the model has not seen state {missing[0]} of {program.name} branch")
    if isinstance(model, RuleModel):
        return alignment, NativeRules(model, machine, alignment)
    return alignment, None


class _LiveRun(NamedTuple):
    outcome: Outcome
    execution: Execution
    # The decisions that it had behind it when it began to go step by step.
    skipped: int


class _Driver:
    def __init__(self, program: Program, model: Model, max_steps: int | None) -> None:
        self.program, self.model = program, check_model(model)
        self.max_steps = None if max_steps is None else check_count(max_steps, "max_steps")
        self.alignment, self.native = _prepare(program, program.machine, model)
        own = {state: position for position, state in enumerate(model.schema.states)}
        self._branching = np.array(sorted(self.alignment.own_states), np.int64)
        self._positions = np.array(
            [own[self.alignment.own_states[state]] for state in self._branching.tolist()], np.int64
        )

    def _choices(self, states: Indices, features: Features) -> Indices:
        """The model's successor of each state. It is -1 if the model names none of them."""
        classes, successors = self.model.schema.classes, self.alignment.successors
        positions = self._positions[np.searchsorted(self._branching, states)]
        chosen = self.model.choose(self.alignment.features(features), positions)
        keys, places = np.unique(states * len(classes) + chosen, return_inverse=True)
        pairs = (divmod(key, len(classes)) for key in keys.tolist())
        found = [successors.get((state, classes[choice]), -1) for state, choice in pairs]
        return np.array(found, np.int64)[places]

    def run(self, entries: list[Sequence[Any]], report: Callable[[int], None]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        waiting: list[tuple[Outcome, int]] = []
        for arguments in entries:
            outcome, own_steps = self._own_run(arguments)
            outcomes.append(outcome)
            limit = self.max_steps or 4 * own_steps + 1000
            if self.native and self._run_on_machine(outcome, self.native, limit):
                report(len(outcomes) - len(waiting))
            else:
                waiting.append((outcome, limit))
        live = self._run_ahead(waiting, lambda left: report(len(outcomes) - left))
        self._advance(live, lambda left: report(len(outcomes) - left))
        return outcomes

    def _run_ahead(
        self, waiting: list[tuple[Outcome, int]], report: Callable[[int], None]
    ) -> list[_LiveRun]:
        """Take each run, within its step limit, as far as the model agrees with the program."""
        machine, live = self.program.machine, []
        ending = [outcome.arguments for outcome, _ in waiting if not outcome.expected_error]
        ahead = agreed_decisions(machine, ending, self._branching, self._choices)
        for done, (outcome, limit) in enumerate(waiting, 1):
            agreed = 0 if outcome.expected_error else next(ahead)
            try:
                execution = machine.start(*outcome.arguments, max_steps=limit)
                if agreed is None:
                    self._end(outcome, execution.finish())
                else:
                    for _ in range(agreed):
                        execution.resume()
                    live.append(_LiveRun(outcome, execution, agreed))
            except RunError as error:
                outcome.fail(error)
            report(len(waiting) - done + len(live))
        return live

    def _own_run(self, arguments: Sequence[Any]) -> tuple[Outcome, int]:
        """An outcome that has only what is expected, and the steps that the program takes."""
        limit = max(self.max_steps or 0, MAX_STEPS)
        try:
            own = self.program.machine.start(*arguments, max_steps=limit).finish()
        except RunError as error:
            if error.cause not in BY_DESIGN:
                raise
            outcome = Outcome(arguments, None, (), expected_error=error.with_traceback(None))
            return outcome, self._steps_to_error(arguments, limit)
        return Outcome(arguments, self.program.output(own), own.arguments), own.steps

    def _steps_to_error(self, arguments: Sequence[Any], limit: int) -> int:
        steps = 0
        with suppress(RunError):
            execution = self.program.machine.start(*arguments, max_steps=limit)
            while not execution.finished:
                steps = execution.steps
                execution.resume()
        return steps

    def _run_on_machine(self, outcome: Outcome, native: NativeRules, limit: int) -> bool:
        """False if a term of a rule may have passed 64 bits, which only Python's integers hold."""
        mistake = None
        try:
            mistake = self._first_mistake(outcome.arguments, native)
            self._end(outcome, native.driven.start(*outcome.arguments, max_steps=limit).finish())
        except RunError as error:
            if error.cause == "overflow" and native.computes:
                return False
            outcome.fail(error)
        outcome.mistake = mistake
        return True

    def _advance(self, live: list[_LiveRun], report: Callable[[int], None]) -> None:
        """Move all runs on in step, so that the model sees batches."""
        for taken in count():
            for outcome, execution, _ in live:
                if execution.finished:
                    self._end(outcome, execution)
            live = [run for run in live if not run.outcome.status]
            report(len(live))
            if not live:
                return
            states = np.array([run.execution.state for run in live])
            choices = self._choices(states, np.array([run.execution.features for run in live]))
            for (outcome, execution, skipped), chosen in zip(live, choices.tolist(), strict=True):
                try:
                    if outcome.mistake is None and chosen != execution.successor:
                        order = skipped + taken
                        outcome.mistake = self._mistake(order, execution.state, execution, chosen)
                    execution.resume(chosen)
                except RunError as error:
                    outcome.fail(error)
                except InputError as error:
                    # The raw encoder has no mask, and may choose a state that cannot follow.
                    outcome.fail(RunError(str(error), "no_such_edge"))

    def _end(self, outcome: Outcome, execution: Execution) -> None:
        outcome.finish(self.program.output(execution), execution.arguments)

    def _first_mistake(self, arguments: Sequence[Any], native: NativeRules) -> Mistake | None:
        try:
            execution = native.checked.start(*arguments, max_steps=2**62)
        except RunError as error:
            if error.cause in BY_DESIGN:
                return None
            raise
        if execution.finished:
            return None
        state, features = -1 - execution.state, execution.features
        (chosen,) = self._choices(np.array([state]), features[None]).tolist()
        return self._mistake(int(features[-1]), state, execution, chosen)

    def _mistake(self, order: int, state: int, execution: Execution, chosen: int) -> Mistake:
        graph = self.program.graph
        columns = zip(graph.feature_names, graph.real, execution.features.tolist(), strict=False)
        features = {name: value if real else int(value) for name, real, value in columns}
        line = graph.nodes[state].line
        return Mistake(
            order, state, line.text if line else "", features, chosen, execution.successor
        )
