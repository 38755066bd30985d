"""Closed-loop runs: a model takes every branch, and the outcome is set beside the program's own."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from algolearn.errors import InputError, RunError
from algolearn.limits import MAX_STEPS, check_count
from algolearn.machine.execution import Execution, Machine
from algolearn.machine.program import Program, as_program
from algolearn.models.alignment import Alignment
from algolearn.models.model import Model, check_model
from algolearn.models.rules.model import RuleModel
from algolearn.models.rules.native import NativeRules, NotNative
from algolearn.sampling.inputs import as_arguments
from algolearn.traces import ControlFlow
from algolearn.traces.columns import Features

SOLVED, WRONG_OUTPUT, FAULT, STEP_LIMIT = "solved", "wrong output", "fault", "step limit"

# How many runs advance in step.
_BATCH = 1024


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

    It is solved if it gives the program's output and leaves all arrays as the program does, even
    after a wrong decision.
    """

    arguments: Sequence[Any]
    expected: Any
    expected_arguments: Sequence[Any]
    status: str = ""
    output: Any = None
    error: RunError | None = None
    mistake: Mistake | None = None

    @property
    def solved(self) -> bool:
        return self.status == SOLVED

    @property
    def explanation(self) -> str:
        """What went wrong in a run that is not solved."""
        right = f"gives {reprlib.repr(self.expected)}"
        if self.output == self.expected:
            right = f"leaves its arguments as {reprlib.repr(tuple(self.expected_arguments))}"
        problem = self.error or f"wrong output; the program {right}"
        return f"{problem}\nFirst mistake: {self.mistake}" if self.mistake else str(problem)

    def fail(self, error: RunError) -> None:
        self.status = STEP_LIMIT if error.cause == "step_limit" else FAULT
        self.error = error.with_traceback(None)


@dataclass(frozen=True)
class Outcomes:
    """The outcome of each input, in order."""

    runs: list[Outcome] = field(repr=False)

    @property
    def solved(self) -> float:
        """The share of the inputs that were solved."""
        return sum(run.solved for run in self.runs) / len(self.runs)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(run.status for run in self.runs))

    def __repr__(self) -> str:
        return f"<Outcomes: {', '.join(f'{n:,} {status}' for status, n in self.counts.items())}>"


def run(
    program: Program, *arguments: object, model: Model | None = None, max_steps: int | None = None
) -> Any:
    """Run on the machine, on copies of the arguments. A model, if given, takes every branch.

    Gives what the program returns or, if it returns nothing, its first list. A run that faults or
    goes past the step limit raises RunError. `solve` describes the limit for a model.
    """
    program = as_program(program).specialize_to([arguments])
    if model is None:
        limit = MAX_STEPS if max_steps is None else max_steps
        return program.output(program.start(*arguments, max_steps=limit).finish())
    if native := _Driver(program, model, max_steps).native:
        # The machine reaches the general step limit within a second, so no own run is needed.
        with suppress(RunError):
            execution = native.driven.start(
                *program.completed(arguments), max_steps=max_steps or MAX_STEPS
            )
            return program.output(execution.finish())
    outcome = solve(program, model, [arguments], max_steps=max_steps).runs[0]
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
    program = as_program(program)
    entries = [as_arguments(program, entry) for entry in inputs]
    driver = _Driver(program.specialize_to(entries), model, max_steps)
    outcomes: list[Outcome] = []

    def report(ended: int) -> None:
        if progress:
            progress(len(outcomes) + ended, len(entries))

    for start in range(0, len(entries), _BATCH):
        outcomes += driver.run(entries[start : start + _BATCH], report)
    return Outcomes(outcomes)


@lru_cache(maxsize=16)
def _prepare(
    program: Program, machine: Machine, model: Model
) -> tuple[Alignment, NativeRules | None]:
    """Refuse a model that does not suit the program. Rules go onto the machine if they can."""
    flow, schema = ControlFlow.of_program(program), model.schema
    alignment = schema.alignment(flow, machine.graph.feature_names)
    if not schema.flow.fingerprint:
        for state, successors in schema.flow.successors.items():
            if not set(successors) <= set(flow.successors.get(state, ())):
                raise InputError(f"the model's state {state!r} is not one of {program.name}'s")
    for state in set(flow.branching) - set(alignment.own_states):
        raise InputError(f"the model has not seen state {state} of {program.name} branch")
    if isinstance(model, RuleModel):
        with suppress(NotNative):
            return alignment, NativeRules(model, machine, alignment)
    return alignment, None


class _Driver:
    def __init__(self, program: Program, model: Model, max_steps: int | None) -> None:
        self.program, self.model = program, check_model(model)
        self.max_steps = None if max_steps is None else check_count(max_steps, "max_steps")
        self.alignment, self.native = _prepare(program, program.machine, model)
        own = {state: position for position, state in enumerate(model.schema.states)}
        self._positions = {state: own[to] for state, to in self.alignment.own_states.items()}

    def _choices(self, states: list[int], features: Features) -> list[int]:
        """The model's successor of each state. It is -1 if the model names none of them."""
        classes, successors = self.model.schema.classes, self.alignment.successors
        positions = np.array([self._positions[state] for state in states])
        chosen = self.model.choose(self.alignment.features(features), positions).tolist()
        pairs = zip(states, chosen, strict=True)
        return [int(successors.get((state, classes[choice]), -1)) for state, choice in pairs]

    def run(self, entries: list[Sequence[Any]], report: Callable[[int], None]) -> list[Outcome]:
        machine = self.native.driven if self.native else self.program.machine
        outcomes: list[Outcome] = []
        live = []
        for arguments in entries:
            own = self.program.machine.start(
                *arguments, max_steps=max(self.max_steps or 0, MAX_STEPS)
            )
            expected = self.program.output(own.finish())
            outcomes.append(outcome := Outcome(arguments, expected, own.arguments))
            try:
                limit = self.max_steps or 4 * own.steps + 1000
                live.append((outcome, machine.start(*arguments, max_steps=limit)))
                if self.native:
                    self._end(outcome, live.pop()[1].finish())
            except RunError as error:
                outcome.fail(error)
            if self.native:
                self._find_mistake(outcome, self.native)
                report(len(outcomes))
        self._advance(live, lambda left: report(len(outcomes) - left))
        return outcomes

    def _advance(
        self, live: list[tuple[Outcome, Execution]], report: Callable[[int], None]
    ) -> None:
        """Move all runs on in step, so that the model sees batches."""
        for order in count():
            for outcome, execution in live:
                if execution.finished:
                    self._end(outcome, execution)
            live = [pair for pair in live if not pair[0].status]
            report(len(live))
            if not live:
                return
            features = np.array([execution.features for _, execution in live])
            choices = self._choices([execution.state for _, execution in live], features)
            for (outcome, execution), chosen in zip(live, choices, strict=True):
                try:
                    if outcome.mistake is None and chosen != execution.successor:
                        outcome.mistake = self._mistake(order, execution.state, execution, chosen)
                    execution.resume(chosen)
                except RunError as error:
                    outcome.fail(error)
                except InputError as error:
                    # The raw encoder has no mask, and may choose a state that cannot follow.
                    outcome.fail(RunError(str(error), "no_such_edge"))

    def _end(self, outcome: Outcome, execution: Execution) -> None:
        outcome.output = self.program.output(execution)
        ours, own = (
            (outcome.output, execution.arguments),
            (outcome.expected, outcome.expected_arguments),
        )
        # As text, a NaN is equal to itself.
        outcome.status = SOLVED if ours == own or repr(ours) == repr(own) else WRONG_OUTPUT

    def _find_mistake(self, outcome: Outcome, native: NativeRules) -> None:
        execution = native.checked.start(*outcome.arguments, max_steps=2**62)
        if not execution.finished:
            state, features = -1 - execution.state, execution.features
            (chosen,) = self._choices([state], features[None])
            outcome.mistake = self._mistake(int(features[-1]), state, execution, chosen)

    def _mistake(self, order: int, state: int, execution: Execution, chosen: int) -> Mistake:
        graph = self.program.graph
        features = dict(zip(graph.feature_names, execution.features.tolist(), strict=False))
        line = graph.nodes[state].line
        return Mistake(
            order, state, line.text if line else "", features, chosen, execution.successor
        )
