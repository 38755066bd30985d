"""What one run shows of a graph's quotient algebra: its decisions, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algolearn import _machine
from algolearn.errors import RunError
from algolearn.ir.graph import Graph
from algolearn.ir.quotient import quotient
from algolearn.limits import check_table
from algolearn.machine.execution import Machine

# A `save` instruction, by its state and its position there.
Site = tuple[int, int]


class Decision(NamedTuple):
    state: int
    successor: int
    arrays: int  # A hash of the array arguments as they stand.
    calls: frozenset[Site]  # The calls that are under way.


@dataclass(frozen=True)
class Ending:
    """How a run ended: with an error, or with its results and its arguments."""

    error: RunError | None = None
    results: Sequence[object] = ()
    arguments: Sequence[object] = ()
    steps: int = 0


class Recorder:
    def __init__(self, graph: Graph, names: Sequence[str], max_steps: int) -> None:
        self.graph = quotient(graph)
        self.machine, self._max_steps = Machine(self.graph, names), max_steps

    def ending(self, arguments: Sequence[object]) -> Ending:
        try:
            run = self.machine.start(*arguments, max_steps=self._max_steps).finish()
        except RunError as error:
            return Ending(error)
        return Ending(None, run.results, run.arguments, run.steps)

    def decisions(self, arguments: Sequence[object]) -> Iterator[Decision]:
        run = self.machine.start(*arguments, max_steps=self._max_steps)
        while not run.finished:
            # Python hashes -1 and -2 alike, so a tuple of the cells would miss their swap.
            arrays = hash(repr(run.arguments))
            yield Decision(run.state, run.successor, arrays, frozenset())
            run.resume()

    def decisions_in_calls(self, arguments: Sequence[object]) -> list[Decision]:
        """The decisions of a run that is known to finish, each with the calls around it."""
        found = list(self.decisions(arguments))
        if not any(self._moves.values()):
            return found
        stack: list[frozenset[Site]] = [frozenset()]
        calls, branching = [], set(self.graph.branching_states)
        for state in self._states(arguments):
            if state in branching:
                calls.append(stack[-1])
            for site in self._moves[state]:
                if site:
                    stack.append(stack[-1] | {site})
                else:
                    stack.pop()
        return [one._replace(calls=around) for one, around in zip(found, calls, strict=True)]

    @cached_property
    def _moves(self) -> dict[int, list[Site | None]]:
        """The calls that each state starts, with None for each that it ends."""
        return {
            state: [
                (state, position) if step.op == "save" else None
                for position, step in enumerate(node.operation)
                if step.op in ("save", "restore")
            ]
            for state, node in self.graph.nodes.items()
        }

    def _states(self, arguments: Sequence[object]) -> list[int]:
        inputs, width = self.machine.inputs(arguments).native(), len(self.graph.feature_names)
        batch = _machine.Batch(self.machine.executable, inputs, 0, 1, 2**62, 1, lambda _: None)
        rows = int(batch.count_states()[0])
        check_table(rows, width)
        columns = [np.empty(shape, np.int64) for shape in [(rows, width), *[(rows,)] * 4]]
        batch.record_states([0, rows], columns)
        return list(columns[1].tolist())
