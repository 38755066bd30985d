"""Writes the draft of a machine as a step function.

A machine never ends, or reads input at each step, so it cannot simply be called for a result. Its
step function takes a state, the variables and the inputs, and gives the next state and variables.
"""

import re
from collections.abc import Sequence
from typing import Any

from algolearn.ir.expressions import Constant, Variable
from algolearn.recovery.draft import Draft, DraftEdge, DraftNode
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    IfStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    placed,
)
from algolearn.synthesis.terms.building import op, tupled


def is_machine(draft: Draft) -> bool:
    nodes = draft.main.nodes.values()
    return (
        (draft.endless or bool(draft.inputs))
        and len(draft.routines) == 1
        and not any(x.loop for x in nodes)
    )


def step_function(draft: Draft) -> tuple[list[str], list[Statement]]:
    """Its parameters and its body. A machine with just one state has no variable for it."""
    routine = draft.main
    state = Variable(draft.state_variable)
    points = [x for x in routine.nodes if not x.is_exit]
    labels = _labels(points)
    memory = [x for x in routine.variables if x not in draft.inputs]
    if len(points) > 1:
        memory = [state.name, *memory]

    def arm(site: FittingSite, edge: DraftEdge) -> list[Statement]:
        stays = edge.target == site.point or edge.target.is_exit
        moving = [] if stays else [Assignment(state, labels[edge.target])]
        return placed([*edge.statements, *moving], site._replace(target=edge.target))

    def acting(point: ProgramPoint, node: DraftNode) -> list[Statement]:
        site = FittingSite(routine.name, point)
        tests = [test or UNEXPLAINED for test in node.tests]
        arms = [arm(site, edge) for edge in node.edges] or [[Assignment(state, None, origin=site)]]
        choice = arms[-1]
        for test, own in reversed(list(zip(tests, arms, strict=False))):
            choice = [IfStatement(test, own, choice, origin=site)]
        return [*placed(node.checks, site), *choice]

    body: list[Statement] = [RaiseStatement("ValueError")]
    for point in reversed(points):
        action = acting(point, routine.nodes[point])
        if len(points) > 1:
            body = [
                IfStatement(
                    op("==", state, labels[point]),
                    action or [Assignment(state, labels[point])],
                    body,
                )
            ]
        else:
            body = action
    result = ReturnStatement(tupled([Variable(x) for x in memory]))
    return [*memory, *draft.inputs], [*draft.checks, *body, result]


def state_values(draft: Draft) -> dict[str, Any]:
    """What the step function has for each of the log's states."""
    points = [x for x in draft.main.nodes if not x.is_exit]
    return {point.state: label.value for point, label in _labels(points).items()}


def _labels(points: Sequence[ProgramPoint]) -> dict[ProgramPoint, Constant]:
    numbers = all(re.fullmatch(r"-?[1-9]\d{0,17}|0", x.state, re.ASCII) for x in points)
    return {x: Constant(int(x.state) if numbers else x.state) for x in points}
