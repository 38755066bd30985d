"""Takes a transducer apart by its mode, so that it can be drawn as a state machine.

Its mode is the variable of its memory with the fewest values, if that is a label. Each path through
the step, with the mode's value put in, is an arrow with its conditions and its updates.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.draft import Draft, DraftEdge, DraftNode, DraftRoutine
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import Assignment, IfStatement, Statement
from algolearn.recovery.transducer import Transducer, branches
from algolearn.recovery.write.transducer_source import Interface
from algolearn.synthesis.terms.building import (
    free_variables,
    is_among,
    joined,
    negated,
    replaced,
    rewritten,
)
from algolearn.synthesis.terms.guarded_execution import function_of

# A drawing with more arrows than this cannot be read.
_MOST_PATHS = 1000


@dataclass(frozen=True)
class _Path:
    # The terms with known values, and for each input that is a text the values that are left.
    known: Mapping[Term, Term]
    events: Mapping[str, Sequence[Any]]
    # The labels of the logged rows that may take it, at their step's start.
    rows: Sequence[Mapping[str, Any]]
    conditions: tuple[Term, ...] = ()
    statements: tuple[Statement, ...] = ()


def modes_of(program: Transducer, face: Interface, columns: Mapping[str, Sequence[Any]]) -> Draft:
    """`columns` has each row's value of each variable that has only a few."""
    labels = {name: tuple(dict.fromkeys(values)) for name, values in columns.items()}
    early = [
        x for x in columns if x in face.inputs or (x in program.names and not program[x].before)
    ]
    distinct = set(zip(*(columns[x] for x in early), strict=True))
    rows = [dict(zip(early, x, strict=True)) for x in distinct]
    program = program.unguarded()
    body = (*program.before, *program.after)
    modes = sorted(
        (x.name for x in program.memory if x.name in labels), key=lambda x: len(labels[x])
    )
    events = {x: labels[x] for x in face.inputs if x in labels and str in map(type, labels[x])}
    drawn = (_nodes(body, Variable(x), labels[x], events, rows) for x in modes)
    start = ProgramPoint("each row")
    nodes = next(filter(None, drawn), None) or {start: DraftNode([DraftEdge(start, body)])}
    routine = DraftRoutine("main", face.parameters(program), (), next(iter(nodes)), nodes)
    return Draft({routine.name: routine}, routine.name)


def _nodes(
    body: Sequence[Statement],
    mode: Variable,
    values: Sequence[Any],
    events: Mapping[str, Sequence[Any]],
    rows: Sequence[Mapping[str, Any]],
) -> dict[ProgramPoint, DraftNode] | None:
    """None if the next mode is not a constant on every path."""
    points: dict[Term, ProgramPoint] = {
        Constant(x): ProgramPoint(f"{mode.name} = {x!r}") for x in values
    }
    nodes, arrows = {}, 0
    for value, point in points.items():
        edges, tests = [], []
        own = [x for x in rows if Constant(x.get(mode.name)) == value or mode.name not in x]
        for path in _paths(body, _Path({mode: value}, events, own)):
            if path.known.get(mode) not in points or (arrows := arrows + 1) > _MOST_PATHS:
                return None
            shown = [
                x for x in path.statements if not isinstance(x, Assignment) or x.target != mode
            ]
            edges.append(DraftEdge(points[path.known[mode]], shown))
            narrowed = (is_among(Variable(x), y) for x, y in path.events.items() if y != events[x])
            conditions = (*narrowed, *path.conditions)
            tests += [joined("and", *conditions)] if conditions else []
        nodes[point] = DraftNode(edges, tests)
    return nodes


def _paths(body: Sequence[Statement], path: _Path) -> Iterator[_Path]:
    if not body:
        yield path
        return
    statement, *rest = body
    match statement:
        case IfStatement(test, then, otherwise) if test:
            for holds, further in _outcomes(_folded(test, path.known), path):
                yield from _paths([*(then if holds else otherwise), *rest], further)
        case Assignment(Variable(name) as target, value) if value:
            value = _folded(value, path.known)
            if len(arms := branches(name, value)) == 1 and isinstance(arms[0], IfStatement):
                yield from _paths([*arms, *rest], path)
                return
            known = {x: y for x, y in path.known.items() if name not in free_variables(x)}
            if isinstance(value, Constant):
                known[target] = value
            done = (*path.statements, Assignment(target, value))
            rows = [{x: y for x, y in row.items() if x != name} for row in path.rows]
            yield from _paths(rest, replace(path, known=known, rows=rows, statements=done))
        case _:
            yield from _paths(rest, replace(path, statements=(*path.statements, statement)))


def _outcomes(test: Term, path: _Path) -> Iterator[tuple[bool, _Path]]:
    """The ways in which a test can come out, each with what is then known."""
    match test:
        case Constant(value):
            yield bool(value), path
        case Operation("and" | "or" as function, (first, *others)):
            for holds, further in _outcomes(first, path):
                if holds == (function == "or"):
                    yield holds, further
                else:
                    yield from _outcomes(_folded(joined(function, *others), further.known), further)
        case _ if len(names := free_variables(test)) == 1 and names[0] in path.events:
            holds_for = function_of(test)
            for holds in (True, False):
                if left := tuple(x for x in path.events[names[0]] if bool(holds_for(x)) == holds):
                    rows = [x for x in path.rows if x[names[0]] in left]
                    yield holds, replace(path, events={**path.events, names[0]: left}, rows=rows)
        case _:
            opposite, sides = negated(test, total_order=True), {True: path.rows, False: path.rows}
            if path.rows and {*(names := free_variables(test))} <= path.rows[0].keys():
                sides = {
                    x: [y for y in path.rows if bool(function_of(test)(*map(y.get, names))) == x]
                    for x in sides
                }
                if not all(sides.values()):
                    yield bool(sides[True]), path
                    return
            for holds, true, false in ((True, test, opposite), (False, opposite, test)):
                known = {
                    **path.known,
                    true: Constant(True),
                    false: Constant(False),
                    **_implied(true),
                }
                yield (
                    holds,
                    replace(
                        path, known=known, rows=sides[holds], conditions=(*path.conditions, true)
                    ),
                )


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
