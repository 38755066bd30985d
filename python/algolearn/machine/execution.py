"""Runs a graph on the C++ machine, to the end or from one branching state to the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn import _machine
from algolearn.errors import InputError, RunError
from algolearn.ir.faults import fault
from algolearn.ir.graph import Graph
from algolearn.limits import MAX_STEPS, check_count
from algolearn.machine.arguments import InputList
from algolearn.machine.encoding import encode_graph
from algolearn.machine.jit.compiler import Compiler


class Machine:
    """A graph, verified and lowered. `names` are those of its parameters, for messages."""

    def __init__(self, graph: Graph, names: Sequence[str] = ()) -> None:
        self.graph = graph
        self.names = tuple(names) or tuple(str(i + 1) for i in range(len(graph.parameters)))
        self.compiler = Compiler()
        self.executable, self._lines = encode_graph(graph, self.compiler)

    def inputs(self, *runs: Sequence[object]) -> InputList:
        inputs = InputList(self.names)
        for arguments in runs:
            inputs.add(arguments)
        return inputs

    def error(self, stopped: _machine.Fault) -> RunError:
        cause, site, value, length, _ = stopped.args
        return fault(_machine.CAUSES[cause], self._lines[max(site, 0)], value, length)

    @contextmanager
    def faults_as_errors(self) -> Iterator[None]:
        try:
            yield
        except _machine.Fault as stopped:
            raise self.error(stopped) from None

    def feature_values(self, words: NDArray[np.int64]) -> NDArray[Any]:
        """The features that the machine has written, a row or a matrix, whose memory they take.

        They are int64 if all are integers, float64 if that holds each exactly, and else objects.
        """
        real = np.array(self.graph.real, bool)
        if not real.any():
            return words
        if _machine.make_real(words, self.graph.real):
            return words.view(np.float64)
        values = words.astype(object)
        values[..., real] = words.view(np.float64)[..., real]
        return values

    def start(self, *arguments: object, max_steps: int = MAX_STEPS) -> "Execution":
        """A run on copies of the arguments, paused at its first branching state."""
        return Execution(self, self.inputs(arguments).native(), max_steps)


class Execution:
    """One run. Until it has finished, it is paused at a branching state."""

    def __init__(self, machine: Machine, inputs: _machine.Inputs, max_steps: int) -> None:
        self._machine = machine
        self._failure: RunError | None = None
        self.finished = False
        limit = check_count(max_steps, "max_steps")
        with machine.faults_as_errors():
            self._run = _machine.Run(machine.executable, inputs, 0, limit)
        self._advance(0)

    @property
    def state(self) -> int:
        return self._machine.graph.terminal if self.finished else self._paused().state()

    @property
    def successors(self) -> tuple[int, ...]:
        return self._machine.graph.nodes[self.state].successors

    @property
    def successor(self) -> int:
        """The successor that the graph's own predicates choose."""
        with self._machine.faults_as_errors():
            return self._paused().successor()

    @property
    def features(self) -> NDArray[Any]:
        return self._machine.feature_values(self._paused().features())

    @property
    def steps(self) -> int:
        return self._unfailed().steps()

    @property
    def arguments(self) -> list[Any]:
        """The arguments, with their containers as they now stand."""
        with self._machine.faults_as_errors():
            return self._unfailed().values(False)

    @property
    def results(self) -> list[Any]:
        return self._final_values()[len(self._machine.names) :]

    @property
    def outcome(self) -> tuple[Any, list[Any]]:
        """What the function returned, and the arguments. They share containers as in Python."""
        values, count = self._final_values(), len(self._machine.names)
        return next(iter(values[count:]), None), values[:count]

    def _final_values(self) -> list[Any]:
        run = self._unfailed()
        if not self.finished:
            raise InputError("the run has not finished")
        with self._machine.faults_as_errors():
            return run.values(True)

    def resume(self, successor: int | None = None) -> None:
        """Go on to the next branching state, by this successor or else by the graph's own."""
        run = self._paused()
        if successor is None:
            return self._advance(1)
        successors = self.successors
        if successor not in successors:
            raise InputError(
                f"{successor!r} is not a successor of state {self.state}, which has {successors}"
            )
        self._advance(0, lambda: run.take(successors.index(successor)))

    def finish(self) -> "Execution":
        """Let the graph take all remaining branches."""
        self._unfailed()
        self._advance(2**63 - 1)
        return self

    def _advance(self, count: int, first: Callable[[], None] = lambda: None) -> None:
        try:
            first()
            self.finished = not self._run.advance(count)
        except _machine.Fault as stopped:
            self._failure = self._machine.error(stopped)
            raise self._failure from None

    def _unfailed(self) -> _machine.Run:
        if self._failure:
            raise self._failure
        return self._run

    def _paused(self) -> _machine.Run:
        if self.finished:
            raise InputError("the run has finished")
        return self._unfailed()
