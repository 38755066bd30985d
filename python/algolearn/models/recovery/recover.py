"""`recover`: from whole runs to a Python function."""

import hashlib
import linecache
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algolearn.errors import InputError, LimitError, RunError
from algolearn.graph import Program
from algolearn.models.recovery.structure import Place
from algolearn.models.recovery.updates import (
    Action,
    Choice,
    Edge,
    edge_actions,
    starting_values,
    unexplained,
)
from algolearn.models.recovery.writing import FUNCTION, assignments, identifiers, write_function
from algolearn.models.rules.learner import MAX_DERIVED_COLUMNS
from algolearn.models.rules.model import RuleModel
from algolearn.storage import PathLike, write_atomically
from algolearn.traces import Traces
from algolearn.traces.columns import Label, respellings
from algolearn.traces.runs import Reconstruction, next_rows, reconstruct
from algolearn.traces.sampling import Progress

MAX_EDGES = 200


@dataclass(frozen=True, repr=False)
class Recovery:
    """A program that explains some runs. `source` defines `recovered`, and printing shows it.

    The function takes the `parameters`, and returns the final value of each of the `variables`.
    """

    source: str
    graph: Reconstruction
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    # The edges and variables for which no expression fits, and the states with no exact rule.
    unexplained: tuple[tuple[Edge, str], ...]
    inexact: tuple[Label, ...]

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return f"<Recovery: {len(self.unexplained)} unexplained, {len(self.inexact)} inexact>"

    @property
    def gaps(self) -> list[str]:
        """A sentence for each thing that the program does not get right."""
        updates = (
            f"nothing explains {v} on the way from {a} to {b}" for (a, b), v in self.unexplained
        )
        return [*updates, *(f"no exact rule fits state {state}" for state in self.inexact)]

    @cached_property
    def program(self) -> Program:
        if self.unexplained:
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")
        # The compiler reads a function's source through linecache.
        file = f"<{FUNCTION} {hashlib.sha256(self.source.encode()).hexdigest()[:8]}>"
        linecache.cache[file] = (len(self.source), None, self.source.splitlines(True), file)
        scope: dict[str, Any] = {}
        exec(compile(self.source, file, "exec"), scope)
        return Program(scope[FUNCTION])

    def replay(self, traces: Traces) -> tuple[int, int]:
        """How many of these whole runs the program ends alike from their start, of how many."""
        reconstruct(traces)
        spelling = respellings(traces.feature_names, self.variables)
        own = [spelling.get(name, name) for name in traces.feature_names]
        if missing := [name for name in self.variables if name not in own]:
            raise InputError(f"these traces lack the variables {', '.join(missing)}")
        runs, right = traces.run_index, 0
        first, last = (
            np.flatnonzero(rows)[np.argsort(runs[rows])]
            for rows in (traces.order == 0, next_rows(traces) < 0)
        )
        given, kept = (
            [own.index(name) for name in names] for names in (self.parameters, self.variables)
        )
        for start, end in zip(first, last, strict=True):
            arguments, limit = (
                traces.features[start, given].tolist(),
                100 * (traces.order[end] + 10),
            )
            with suppress(RunError):
                results = self.program.start(*arguments, max_steps=limit).finish().results
                right += results == traces.features[end, kept].tolist()
        return right, len(first)

    def save(self, path: PathLike) -> None:
        write_atomically(path, self.source)


def check_recoverable(traces: Traces) -> Reconstruction:
    graph, names = reconstruct(traces), traces.feature_names
    if real := [name for name, real in zip(names, traces.real, strict=True) if real]:
        raise InputError(f"recovery needs integer variables, unlike {', '.join(real)}")
    if not 0 < len(names) <= MAX_DERIVED_COLUMNS or len(graph.edges) > MAX_EDGES:
        raise LimitError(
            f"recovery takes 1 to {MAX_DERIVED_COLUMNS} variables and up to {MAX_EDGES} edges, "
            f"but there are {len(names)} and {len(graph.edges):,}"
        )
    if len(graph.starts) > 1:
        starts = ", ".join(map(str, graph.starts))
        raise InputError(f"recovery needs runs that start in one state, but they start in {starts}")
    return graph


def recover(
    traces: Traces, rules: RuleModel | None = None, *, progress: Progress | None = None
) -> Recovery:
    """Infer a program from whole runs, in which a row holds the variables before its state acts.

    `rules` are those of these very traces, if they have been fitted already.
    """
    graph = check_recoverable(traces)
    # The rows alone say where runs went: a program's own table has edges that none took.
    traces = traces[:]
    traces._flow = None
    flow = traces.flow
    if flow.branching and not (
        rules and (rules.schema.flow, rules.schema.feature_names) == (flow, traces.feature_names)
    ):
        rules = RuleModel.fit(traces, seed=0)
    actions = edge_actions(traces, progress or (lambda done, total: None))
    starting = starting_values(traces.features[traces.order == 0])
    names = identifiers([*traces.feature_names, "state"])

    # States are wrapped, and edges are places too, so that no two keys can be equal.
    places: dict[Hashable, Place] = {}
    for state, successors in flow.successors.items():
        place = Place(targets=[(state, successors[0])])
        if rules and state in rules.schema.states:
            rule = rules.rules[rules.schema.states.index(state)]
            chosen = [*(label for _, label in rule.cases), rule.otherwise]
            place = Place(
                tests=[formula for formula, _ in rule.cases],
                targets=[(state, rules.schema.classes[label]) for label in chosen],
                remark="No exact rule fits here." if state in rules.inexact else "",
            )
        places[state,] = place
        for to in successors:
            _add_action(places, (state, to), actions.get((state, to), {}), names)
            places.setdefault((to,), Place([f"return {', '.join(names[:-1])}"]))
    variables = traces.feature_names
    return Recovery(
        write_function(places, (next(iter(graph.starts)),), names, starting),
        graph,
        variables,
        tuple(name for j, name in enumerate(variables) if j not in starting),
        tuple((e, variables[j]) for e, action in actions.items() for j in unexplained(action)),
        tuple(rules.inexact if rules and flow.branching else ()),
    )


def _add_action(
    places: dict[Hashable, Place], key: tuple[Label, ...], action: Action, names: list[str]
) -> None:
    """The key is the edge, and then the arms taken within it."""
    if isinstance(action, Choice):
        places[key] = Place(tests=[action.test], targets=[(*key, 0), (*key, 1)])
        for number, arm in enumerate(action.arms):
            _add_action(places, (*key, number), arm, names)
    else:
        places[key] = Place(assignments(action, names), targets=[(key[1],)])
