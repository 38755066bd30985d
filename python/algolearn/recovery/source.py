"""Turns a fitted state machine into source, and source into a program that runs."""

import hashlib
import linecache
from collections.abc import Hashable, Sequence
from typing import Any

from algolearn.errors import RunError
from algolearn.machine.program import Program
from algolearn.recovery.draft import Draft
from algolearn.recovery.statements import Return
from algolearn.recovery.structure import BasicBlock
from algolearn.recovery.updates import Action, Choice
from algolearn.recovery.writing import FUNCTION, assignments, write_function
from algolearn.synthesis.evaluation import feature


def source_of(draft: Draft, variables: Sequence[str]) -> str:
    result = Return(tuple(map(feature, range(len(variables)))))
    # States are wrapped, and edges are blocks too, so that no two keys can be equal.
    blocks: dict[Hashable, BasicBlock] = {}
    for state in draft.states:
        if not (rule := draft.rules.get(state)):
            blocks[state,] = BasicBlock([result])
            continue
        blocks[state,] = BasicBlock(
            tests=[formula for formula, _ in rule.cases],
            targets=[(state, to) for to in draft.targets(state)],
            remark="No exact rule fits here." if rule.errors or rule.tree else "",
        )
        for to in draft.targets(state):
            _add_action(blocks, (state, to), draft.actions.get((state, to), {}))
    return write_function(blocks, (draft.start,), variables, draft.starting)


def _add_action(blocks: dict[Hashable, BasicBlock], key: tuple[int, ...], action: Action) -> None:
    """The key is the edge, and then the arms taken within it."""
    if isinstance(action, Choice):
        blocks[key] = BasicBlock(tests=[action.test], targets=[(*key, 0), (*key, 1)])
        for number, arm in enumerate(action.arms):
            _add_action(blocks, (*key, number), arm)
    else:
        blocks[key] = BasicBlock(assignments(action), targets=[(key[1],)])


def compiled(source: str) -> Program:
    # The compiler reads a function's source through linecache.
    file = f"<{FUNCTION} {hashlib.sha256(source.encode()).hexdigest()[:8]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    scope: dict[str, Any] = {}
    exec(compile(source, file, "exec"), scope)
    return Program(scope[FUNCTION])


def results_of(program: Program, arguments: Sequence[int], rows: int) -> list[int] | None:
    """None if the run fails, or takes far more steps than a logged run of this many rows."""
    try:
        value = program.returned(program.start(*arguments, max_steps=100 * (rows + 10)).finish())
        return list(value) if isinstance(value, tuple) else [value]
    except RunError:
        return None
