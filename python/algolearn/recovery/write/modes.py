"""Takes a transducer apart by its mode, so that it can be drawn as a state machine.

Its mode is the variable of its memory with the fewest values, if that is a label. Each path through
the step, with the mode's value put in, is an arrow with its conditions and its updates.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.draft import Draft, DraftEdge, DraftNode, DraftRoutine
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import Assignment, IfStatement, Statement
from algolearn.recovery.transducer import Transducer, branches
from algolearn.recovery.write.transducer_source import Interface
from algolearn.synthesis.terms.building import (
    free_variables,
    joined,
    negated,
    replaced,
    rewritten,
)
from algolearn.synthesis.terms.guarded_execution import function_of

# A drawing with more arrows than this cannot be read.
_MOST_PATHS = 400

# The conditions that hold, the statements that are left, and the variables with known values.
_Path = tuple[tuple[Term, ...], tuple[Statement, ...], Mapping[Term, Term]]


def modes_of(program: Transducer, face: Interface, labels: Mapping[str, Sequence[Any]]) -> Draft:
    """`labels` has the values of each variable that has only a few."""
    program = program.unguarded()
    body = (*program.before, *program.after)
    modes = sorted(
        (x.name for x in program.memory if x.name in labels), key=lambda x: len(labels[x])
    )
    drawn = (_nodes(body, Variable(x), labels[x]) for x in modes)
    start = ProgramPoint("each row")
    nodes = next(filter(None, drawn), None) or {start: DraftNode([DraftEdge(start, body)])}
    routine = DraftRoutine("main", face.parameters(program), (), next(iter(nodes)), nodes)
    return Draft({routine.name: routine}, routine.name)


def _nodes(
    body: Sequence[Statement], mode: Variable, values: Sequence[Any]
) -> dict[ProgramPoint, DraftNode] | None:
    """None if the next mode is not a constant on every path."""
    points: dict[Term, ProgramPoint] = {
        Constant(x): ProgramPoint(f"{mode.name} = {x!r}") for x in values
    }
    nodes, arrows = {}, 0
    for value, point in points.items():
        edges, tests = [], []
        for conditions, statements, known in _paths(body, ((), (), {mode: value})):
            if known.get(mode) not in points or (arrows := arrows + 1) > _MOST_PATHS:
                return None
            shown = [x for x in statements if not isinstance(x, Assignment) or x.target != mode]
            edges.append(DraftEdge(points[known[mode]], shown))
            tests += [joined("and", *conditions)] if conditions else []
        nodes[point] = DraftNode(edges, tests)
    return nodes


def _paths(body: Sequence[Statement], path: _Path) -> Iterator[_Path]:
    if not body:
        yield path
        return
    (statement, *rest), (conditions, done, known) = body, path
    match statement:
        case IfStatement(test, then, otherwise) if test:
            test = _folded(test, known)
            opposite = negated(test, total_order=True)
            for arm, holds, fails in ((then, test, opposite), (otherwise, opposite, test)):
                if isinstance(holds, Constant) and holds.value:
                    yield from _paths([*arm, *rest], path)
                elif not isinstance(holds, Constant):
                    more = {holds: Constant(True), fails: Constant(False), **_implied(holds)}
                    yield from _paths(
                        [*arm, *rest], ((*conditions, holds), done, {**known, **more})
                    )
        case Assignment(Variable(name) as target, value) if value:
            value = _folded(value, known)
            if len(arms := branches(name, value)) == 1 and isinstance(arms[0], IfStatement):
                yield from _paths([*arms, *rest], path)
                return
            known = {x: y for x, y in known.items() if name not in free_variables(x)}
            if isinstance(value, Constant):
                known[target] = value
            yield from _paths(rest, (conditions, (*done, Assignment(target, value)), known))
        case _:
            yield from _paths(rest, (conditions, (*done, statement), known))


def _implied(test: Term) -> dict[Term, Term]:
    match test:
        case Operation("==", (Variable() as variable, Constant() as value)):
            return {variable: value}
    return {}


def _folded(term: Term, known: Mapping[Term, Term]) -> Term:
    def fold(part: Term) -> Term:
        match part:
            case Operation("choose", (Constant(holds), then, otherwise)):
                return then if holds else otherwise
            case Operation("and" | "or" as function, parts):
                decisive = function == "or"
                if any(isinstance(x, Constant) and bool(x.value) == decisive for x in parts):
                    return Constant(decisive)
                open_parts = [x for x in parts if not isinstance(x, Constant)]
                return joined(function, *open_parts) if open_parts else Constant(not decisive)
            case Operation() if not free_variables(part):
                value = function_of(part)()
                return Constant(value) if type(value) in (bool, int, float, str) else part
        return part

    return rewritten(replaced(term, known), fold)
