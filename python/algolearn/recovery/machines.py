"""Machines: programs that go on for as long as the log does, and may read input at each step.

One is written as a step function, from a state, its variables and the inputs to the next state and
variables.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Variable
from algolearn.recovery.blocks import UNEXPLAINED
from algolearn.recovery.draft import Draft, Node, Routine, Way
from algolearn.recovery.frames import Point
from algolearn.recovery.statements import Assign, If, Raise, Return, Statement
from algolearn.recovery.structure import BasicBlock, conditional
from algolearn.recovery.writing import shown, shown_statements
from algolearn.reporting.diagram import BRANCH, END, OPERATION, Diagram, DiagramEdge, DiagramNode
from algolearn.synthesis.terms.building import op
from algolearn.traces.log import Log
from algolearn.traces.steps import distinct_names

# A machine's log is cut into stretches of this many steps, each of which counts as a run.
_STRETCH = 10
# A label that chance alone would bring this often to a state, and never does, cannot come there.
_SURELY_SEEN = 5


def in_stretches(log: Log) -> Log:
    """Every row has all of a machine's memory, so a run can be taken up anywhere."""
    assert log.state is not None
    bounds = np.searchsorted(log.run, np.arange(len(log.run_names) + 1)).tolist()
    stretches = [
        (run, start - bounds[run], np.arange(start, min(start + _STRETCH + 1, bounds[run + 1])))
        for run in range(len(log.run_names))
        for start in range(bounds[run], max(bounds[run + 1] - 1, bounds[run] + 1), _STRETCH)
    ]
    rows = np.concatenate([own for _, _, own in stretches])
    going_on = log.state[:-1][np.diff(log.run) == 0]
    return replace(
        log,
        run=np.repeat(np.arange(len(stretches)), [len(own) for _, _, own in stretches]),
        run_names=distinct_names(
            f"{log.run_names[run]} from its row {start}" for run, start, _ in stretches
        ),
        domains=None,
        cut=np.isin(log.state[[own[-1] for _, _, own in stretches]], going_on),
        successor=None,
        **{
            x: getattr(log, x)[rows]
            for x in ("state", "function", "depth", "returned", "raised", "source_row")
        },
        variables={name: column[rows] for name, column in log.variables.items()},
    )


def shifted(log: Log, inputs: Sequence[str]) -> Log:
    """For a logger that writes each input beside the memory that it led to."""
    last = log.last
    rows = np.where(last, np.arange(len(log)), np.arange(len(log)) + 1)
    return replace(
        log, variables={x: own[rows] if x in inputs else own for x, own in log.variables.items()}
    )


def is_machine(draft: Draft) -> bool:
    nodes = draft.routines[draft.entry].nodes.values()
    return (
        (draft.endless or bool(draft.inputs))
        and len(draft.routines) == 1
        and not any(x.loop for x in nodes)
    )


def step_function(draft: Draft) -> tuple[list[str], list[Statement]]:
    """Its parameters and its body. A machine with just one state has no variable for it."""
    routine, state = draft.routines[draft.entry], Variable(draft.state_variable)
    points = [x for x in routine.nodes if not x.is_exit]
    labels = _labels(points)
    memory = [x for x in routine.variables if x not in draft.inputs]
    if len(points) > 1:
        memory = [state.name, *memory]

    def arm(point: Point, way: Way) -> list[Statement]:
        if way.target == point or way.target.is_exit:
            return list(way.statements)
        return [*way.statements, Assign(state, labels[way.target])]

    def acting(point: Point, node: Node) -> list[Statement]:
        block = BasicBlock(tests=[test or UNEXPLAINED for test in node.tests])
        return conditional(block, [arm(point, way) for way in node.ways] or [[Assign(state, None)]])

    body: list[Statement] = [Raise("ValueError")]
    for point in reversed(points):
        own = acting(point, routine.nodes[point])
        if len(points) > 1:
            body = [If(op("==", state, labels[point]), own or [Assign(state, labels[point])], body)]
        else:
            body = own
    result = Variable(memory[0]) if len(memory) == 1 else op("make_tuple", *map(Variable, memory))
    return [*memory, *draft.inputs], [*body, Return(result)]


def state_values(draft: Draft) -> dict[str, Any]:
    """What the step function has for each of the log's states."""
    points = [x for x in draft.routines[draft.entry].nodes if not x.is_exit]
    return {point.state: label.value for point, label in _labels(points).items()}


def _labels(points: Sequence[Point]) -> dict[Point, Constant]:
    numbers = all(re.fullmatch(r"-?[1-9]\d{0,17}|0", x.state, re.ASCII) for x in points)
    return {x: Constant(int(x.state) if numbers else x.state) for x in points}


def unseen_inputs(log: Log, inputs: Sequence[str]) -> Iterator[tuple[str, str, list[Any], bool]]:
    """A state, an input, the labels never read there, and whether chance may be why."""
    assert log.state is not None
    acting = ~log.last
    for name in inputs:
        column = log.variables[name]
        if set(map(type, column)) <= {str, bool, type(None)}:
            labels, counts = np.unique(list(map(repr, column)), return_counts=True)
            for state in np.unique(log.state[acting]).tolist():
                own = list(map(repr, column[acting & (log.state == state)]))
                if (missing := ~np.isin(labels, own)).any():
                    expected = counts[missing].min() / len(log) * len(own)
                    yield (
                        log.state_names[state],
                        name,
                        labels[missing].tolist(),
                        expected < _SURELY_SEEN,
                    )


def diagram_of(draft: Draft) -> Diagram:
    """A shape for each state, and an arrow for each way from it, with its condition and updates."""
    keys = [(routine, point) for routine in draft.routines.values() for point in routine.nodes]
    numbers = {(routine.name, point): k for k, (routine, point) in enumerate(keys)}
    arrows = [
        DiagramEdge(
            numbers[routine.name, point],
            numbers[routine.name, way.target],
            _caption(routine.nodes[point], k),
        )
        for routine, point in keys
        for k, way in enumerate(routine.nodes[point].ways)
    ]
    return Diagram("recovered", tuple(_shape(draft, *key) for key in keys), tuple(arrows))


def _shape(draft: Draft, routine: Routine, point: Point) -> DiagramNode:
    node = routine.nodes[point]
    lines = (f"return {shown(node.result, '')}",) if node.result else ()
    kind = END if point.is_exit else BRANCH if len(node.ways) > 1 else OPERATION
    return DiagramNode(str(point), lines, kind, routine.name if len(draft.routines) > 1 else "")


def _caption(node: Node, position: int) -> str:
    way = node.ways[position]
    if node.loop and position == 0:
        guard = f"next {shown(node.loop.target, '')} of {shown(node.loop.items, '')}"
    elif node.loop:
        guard = "done"
    elif position < len(node.tests):
        guard = shown(node.tests[position], "")
    else:
        guard = "else" if position else ""
    action = f"call {way.call.function}" if way.call else shown_statements(way.statements, "")
    return ": ".join(filter(None, [guard, action]))
