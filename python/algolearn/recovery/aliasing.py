"""Tells an alias from a copy, which look the same in a log until one of them is changed.

A draft starts out sharing every container that it can. Where a replay then differs from the log in
a container, each way of copying one is tried, and the one that gets furthest is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from algolearn.ir.expressions import Operation, Term, Variable
from algolearn.recovery.draft import Call, Draft, Node
from algolearn.recovery.edits import MUTABLE
from algolearn.recovery.fitting import Fitting
from algolearn.recovery.following import Course, Ending, Follower
from algolearn.recovery.frames import Point
from algolearn.recovery.statements import Assign, Effect, If, Statement
from algolearn.synthesis.terms.building import op, operands_of, sliced
from algolearn.synthesis.terms.examples import some

_ROUNDS, _RUNS, _ROWS = 8, 6, 24
# The largest container that a term is seen to give, or None.
Sample = Callable[[Term], Any]


def with_copies(
    draft: Draft, fitting: Fitting, follower: Follower, courses: list[Course], mending: bool
) -> tuple[Draft, list[Course]]:
    """The draft with the copies that it needs, and its courses on the same runs."""
    rows = fitting.frames.functions.values()
    containers = {
        x
        for own in rows
        for x in own.variables
        if any(isinstance(y, (*MUTABLE, tuple)) for y in own.columns[x][own.last])
    }
    for _ in range(_ROUNDS):
        parted = [x for x in courses if x.ending is Ending.DEPARTS and containers & {*x.differing}]
        if not parted:
            break
        parted = sorted(parted, key=lambda x: len(follower.steps(x.run)))
        parted = parted[:: max(len(parted) // (2 * _RUNS), 1)][:_RUNS]
        runs, best, furthest = [x.run for x in parted], draft, _progress(parted)
        for other in _alternatives(draft, fitting):
            if (progress := _progress(follower.courses(other, runs))) > furthest:
                best, furthest = other, progress
        if best is draft:
            break
        draft, courses = best, follower.courses(best, [x.run for x in courses], mending)
    return draft, courses


def _progress(courses: Sequence[Course]) -> tuple[int, int]:
    return sum(x.step for x in courses), -sum(len(x.differing) for x in courses)


def _alternatives(draft: Draft, fitting: Fitting) -> Iterator[Draft]:
    for name, routine in draft.routines.items():
        for point, node in routine.nodes.items():
            for other in _nodes(node, _sampler(fitting, name, point, node)):
                changed = replace(routine, nodes={**routine.nodes, point: other})
                yield replace(draft, routines={**draft.routines, name: changed})
    entry = draft.routines[draft.entry]
    sample = _sampler(fitting, entry.name, entry.start, Node())
    for name in draft.parameters:
        for copy in _copies(Variable(name), sample):
            yield replace(draft, copied={**draft.copied, name: copy})


def _sampler(fitting: Fitting, function: str, point: Point, node: Node) -> Sample:
    graph = fitting.graphs[function]
    points = [point, *(way.target for way in node.ways)]
    examples = [graph.examples(x, some(graph.at(x), _ROWS)) for x in points]

    def sample(term: Term) -> Any:
        values = (x for own in examples for x in own.values(term) if isinstance(x, MUTABLE))
        return max(values, key=len, default=None)

    return sample


def _nodes(node: Node, sample: Sample) -> Iterator[Node]:
    if node.loop and node.loop.items:
        for items in _copies(node.loop.items, sample):
            yield replace(node, loop=replace(node.loop, items=items))
    for k, way in enumerate(node.ways):
        ways = [replace(way, statements=x) for x in _blocks(way.statements, sample)]
        if way.call:
            ways += [replace(way, call=x) for x in _calls(way.call, sample)]
        yield from (replace(node, ways=[*node.ways[:k], x, *node.ways[k + 1 :]]) for x in ways)


def _calls(call: Call, sample: Sample) -> Iterator[Call]:
    for name, argument in call.arguments.items():
        if argument:
            for copy in _within(argument, sample):
                yield replace(call, arguments={**call.arguments, name: copy})


def _blocks(statements: Sequence[Statement], sample: Sample) -> Iterator[list[Statement]]:
    for k, statement in enumerate(statements):
        yield from (
            [*statements[:k], *x, *statements[k + 1 :]] for x in _statements(statement, sample)
        )


def _statements(statement: Statement, sample: Sample) -> Iterator[Sequence[Statement]]:
    match statement:
        case If(_, body, otherwise):
            yield from ([replace(statement, body=x)] for x in _blocks(body, sample))
            yield from ([replace(statement, otherwise=x)] for x in _blocks(otherwise, sample))
        case Assign(target, value) if value:
            yield from ([Assign(target, x)] for x in _within(value, sample))
            if type(sample(target)) is list and not operands_of(target, "load_slice"):
                yield [Assign(sliced(target), value)]
            if operands := operands_of(target, "load_cell", "load_slice"):
                place = operands[0]
                yield from ([Assign(place, x), statement] for x in _copies(place, sample))
        case Effect(Operation(function, (place, *arguments))):
            for k, argument in enumerate(arguments):
                for copy in _within(argument, sample):
                    yield [Effect(op(function, place, *arguments[:k], copy, *arguments[k + 1 :]))]
            yield from (
                [Assign(place, x)]
                for x in _anew(function, place, arguments)
                if type(sample(place)) is list
            )
            for copy in _copies(place, sample):
                yield [Assign(place, copy), statement]


def _anew(method: str, place: Term, arguments: Sequence[Term]) -> Iterator[Term]:
    """A new list that is what the method would make of this one."""
    if method == ".append":
        yield op("add", place, op("make_list", *arguments))
    elif method == ".extend":
        yield op("add", place, *arguments)
    elif method == ".sort":
        yield op("sorted", place, *arguments)


def _within(value: Term, sample: Sample) -> Iterator[Term]:
    yield from _copies(value, sample)
    if isinstance(value, Operation) and value.function in (
        "make_list",
        "make_tuple",
        "choose",
        "add",
    ):
        for k, part in enumerate(parts := value.operands):
            yield from (
                op(value.function, *parts[:k], x, *parts[k + 1 :]) for x in _within(part, sample)
            )


def _copies(term: Term, sample: Sample) -> Iterator[Term]:
    if (value := sample(term)) is None:
        return
    if isinstance(term, Variable) or operands_of(term, "load_cell"):
        yield sliced(term) if type(value) is list else op(".copy", term)
    if type(value) is list and value and type(value[0]) is list:
        row = Variable("<row>")
        yield op("comprehension", sliced(row), op("for", row, term))
