"""Tells an alias from a copy, which look the same in a log until one of them is changed.

A draft starts out sharing every container that it can. Where a replay then differs from the log in
a container, each way of copying one is tried, and the one that gets furthest is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from algolearn.ir.expressions import Operation, Term, Variable
from algolearn.recovery.draft import Draft, DraftCall, DraftNode
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import Assignment, ExpressionStatement, IfStatement, Statement
from algolearn.recovery.verify.replay import Replayer, ReplayStatus, RunReplay
from algolearn.synthesis.terms.building import op, operands_of, sliced
from algolearn.synthesis.terms.examples import subsample
from algolearn.synthesis.terms.values import MUTABLE

_ROUNDS = 8
_RUNS = 6
_ROWS = 24
# The value of these operations is, or holds, the very containers that are their operands.
_SHARING = ("make_list", "make_tuple", "choose", "add")
# The largest container that a term is seen to give, or None.
_Probe = Callable[[Term], Any]


def with_copies(
    draft: Draft, fitting: Fitting, replayer: Replayer, replays: list[RunReplay], repairing: bool
) -> tuple[Draft, list[RunReplay]]:
    """The draft with the copies that it needs, and its courses on the same runs."""
    rows = fitting.frames.functions.values()
    containers = {
        x
        for table in rows
        for x in table.variables
        if any(isinstance(y, (*MUTABLE, tuple)) for y in table.columns[x][table.last])
    }
    for _ in range(_ROUNDS):
        departed = [
            x for x in replays if x.status is ReplayStatus.DEPARTS and containers & {*x.differing}
        ]
        if not departed:
            break
        departed = sorted(departed, key=lambda x: len(replayer.steps(x.run)))
        departed = departed[:: max(len(departed) // (2 * _RUNS), 1)][:_RUNS]
        runs = [x.run for x in departed]
        best = draft
        furthest = _progress(departed)
        for other in _alternatives(draft, fitting):
            if (progress := _progress(replayer.replays(other, runs))) > furthest:
                best, furthest = other, progress
        if best is draft:
            break
        draft = best
        replays = replayer.replays(best, [x.run for x in replays], repairing)
    return draft, replays


def _progress(replays: Sequence[RunReplay]) -> tuple[int, int]:
    return sum(x.step for x in replays), -sum(len(x.differing) for x in replays)


def _alternatives(draft: Draft, fitting: Fitting) -> Iterator[Draft]:
    for name, routine in draft.routines.items():
        for point, node in routine.nodes.items():
            for other in _nodes(node, _probe_at(fitting, name, point, node)):
                changed = replace(routine, nodes={**routine.nodes, point: other})
                yield draft.with_routine(changed)
    entry = draft.main
    probe = _probe_at(fitting, entry.name, entry.start, DraftNode())
    for name in draft.parameters:
        for copy in _copies(Variable(name), probe):
            yield replace(draft, copied={**draft.copied, name: copy})


def _probe_at(fitting: Fitting, function: str, point: ProgramPoint, node: DraftNode) -> _Probe:
    graph = fitting.graphs[function]
    points = [point, *(edge.target for edge in node.edges)]
    examples = [graph.examples(x, subsample(graph.at(x), _ROWS)) for x in points]

    def probe(term: Term) -> Any:
        values = (
            x for at_point in examples for x in at_point.values(term) if isinstance(x, MUTABLE)
        )
        return max(values, key=len, default=None)

    return probe


def _nodes(node: DraftNode, probe: _Probe) -> Iterator[DraftNode]:
    if node.loop and node.loop.items:
        for items in _copies(node.loop.items, probe):
            yield replace(node, loop=replace(node.loop, items=items))
    for k, edge in enumerate(node.edges):
        edges = [replace(edge, statements=x) for x in _blocks(edge.statements, probe)]
        if edge.call:
            edges += [replace(edge, call=x) for x in _calls(edge.call, probe)]
        yield from (replace(node, edges=[*node.edges[:k], x, *node.edges[k + 1 :]]) for x in edges)


def _calls(call: DraftCall, probe: _Probe) -> Iterator[DraftCall]:
    for name, argument in call.arguments.items():
        if argument:
            for copy in _within(argument, probe):
                yield replace(call, arguments={**call.arguments, name: copy})


def _blocks(statements: Sequence[Statement], probe: _Probe) -> Iterator[list[Statement]]:
    for k, statement in enumerate(statements):
        yield from (
            [*statements[:k], *x, *statements[k + 1 :]] for x in _statements(statement, probe)
        )


def _statements(statement: Statement, probe: _Probe) -> Iterator[Sequence[Statement]]:
    match statement:
        case IfStatement(_, body, otherwise):
            yield from ([replace(statement, body=x)] for x in _blocks(body, probe))
            yield from ([replace(statement, otherwise=x)] for x in _blocks(otherwise, probe))
        case Assignment(target, value) if value:
            yield from ([Assignment(target, x)] for x in _within(value, probe))
            if type(probe(target)) is list and not operands_of(target, "load_slice"):
                yield [Assignment(sliced(target), value)]
            if operands := operands_of(target, "load_cell", "load_slice"):
                place = operands[0]
                yield from ([Assignment(place, x), statement] for x in _copies(place, probe))
        case ExpressionStatement(Operation(function, (place, *arguments))):
            for k, argument in enumerate(arguments):
                for copy in _within(argument, probe):
                    yield [
                        ExpressionStatement(
                            op(function, place, *arguments[:k], copy, *arguments[k + 1 :])
                        )
                    ]
            yield from (
                [Assignment(place, x)]
                for x in _as_new_list(function, place, arguments)
                if type(probe(place)) is list
            )
            for copy in _copies(place, probe):
                yield [Assignment(place, copy), statement]


def _as_new_list(method: str, place: Term, arguments: Sequence[Term]) -> Iterator[Term]:
    """A new list that is what the method would make of this one."""
    if method == ".append":
        yield op("add", place, op("make_list", *arguments))
    elif method == ".extend":
        yield op("add", place, *arguments)
    elif method == ".sort":
        yield op("sorted", place, *arguments)


def _within(value: Term, probe: _Probe) -> Iterator[Term]:
    yield from _copies(value, probe)
    if isinstance(value, Operation) and value.function in _SHARING:
        for k, part in enumerate(parts := value.operands):
            yield from (
                op(value.function, *parts[:k], x, *parts[k + 1 :]) for x in _within(part, probe)
            )


def _copies(term: Term, probe: _Probe) -> Iterator[Term]:
    if (value := probe(term)) is None:
        return
    if isinstance(term, Variable) or operands_of(term, "load_cell"):
        yield sliced(term) if type(value) is list else op(".copy", term)
    if type(value) is list and value and type(value[0]) is list:
        row = Variable("<row>")
        yield op("comprehension", sliced(row), op("for", row, term))
