"""Turns a fitted state machine into source, and source into a program that runs."""

import hashlib
import linecache
from collections.abc import Hashable, Sequence
from typing import Any

from algolearn.errors import RunError
from algolearn.machine.program import Program
from algolearn.recovery.draft import Draft
from algolearn.recovery.structure import Place
from algolearn.recovery.updates import Action, Choice
from algolearn.recovery.writing import FUNCTION, assignments, identifiers, write_function


def source_of(draft: Draft, variables: Sequence[str]) -> str:
    names = identifiers([*variables, "state"])
    # States are wrapped, and edges are places too, so that no two keys can be equal.
    places: dict[Hashable, Place] = {}
    for state in draft.states:
        if not (rule := draft.rules.get(state)):
            places[state,] = Place([f"return {', '.join(names[:-1])}"])
            continue
        places[state,] = Place(
            tests=[formula for formula, _ in rule.cases],
            targets=[(state, to) for to in draft.targets(state)],
            remark="No exact rule fits here." if rule.errors or rule.tree else "",
        )
        for to in draft.targets(state):
            _add_action(places, (state, to), draft.actions.get((state, to), {}), names)
    return write_function(places, (draft.start,), names, draft.starting)


def _add_action(
    places: dict[Hashable, Place], key: tuple[int, ...], action: Action, names: list[str]
) -> None:
    """The key is the edge, and then the arms taken within it."""
    if isinstance(action, Choice):
        places[key] = Place(tests=[action.test], targets=[(*key, 0), (*key, 1)])
        for number, arm in enumerate(action.arms):
            _add_action(places, (*key, number), arm, names)
    else:
        places[key] = Place(assignments(action, names), targets=[(key[1],)])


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
