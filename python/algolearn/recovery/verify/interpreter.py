"""Interprets a draft one point at a time, so that it can be held against a log.

Each node is compiled to Python once, and works on real lists, so aliases behave as they will in the
source. The interpreter yields a visit wherever a log would have a step.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from algolearn.ir.expressions import Constant, Term, Variable, syntax
from algolearn.limits import MAX_CALL_DEPTH
from algolearn.logs.log import UNSET
from algolearn.recovery.draft import Draft, DraftNode, DraftRoutine
from algolearn.recovery.observe.frames import END, RAISE, ProgramPoint
from algolearn.recovery.statements import Assignment, ExpressionStatement, IfStatement, Statement
from algolearn.synthesis.terms.building import cell, op
from algolearn.synthesis.terms.guarded_execution import define, guarded

Variables = dict[str, Any]
_DONE = object()
_MEMORY = Variable("<memory>")


class Unexplained(Exception):
    """The draft has come to a decision or a call that nothing explains."""


class _UnknownValue:
    """The value of an update that nothing explains. Whoever has the log fills it in."""

    def __bool__(self) -> bool:
        raise Unexplained

    def __eq__(self, other: object) -> bool:
        return False

    __hash__ = object.__hash__


HOLE = _UnknownValue()


class Raised(Exception):
    """The program raises the exception of this name."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class Visit(NamedTuple):
    """A point that a log has a step for. `result` is UNSET unless the frame returns there."""

    function: str
    point: ProgramPoint
    variables: Variables
    result: Any = UNSET


@lru_cache(maxsize=1 << 12)
def _text(term: Term | None) -> str:
    if term is None:
        return "hole"
    return ast.unparse(syntax(guarded(term, _read)))


def _read(name: str) -> Term:
    return Variable("v") if name == _MEMORY.name else cell(Variable("v"), Constant(name))


def probe(number: int) -> Statement:
    """A statement that calls the interpreter's `watch` with this number and the variables."""
    return ExpressionStatement(op("call", Constant("watch"), Constant(number), _MEMORY))


def _lines(statements: Sequence[Statement]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case Assignment(target, value):
                yield f"{_text(target)} = {_text(value)}"
            case ExpressionStatement(value):
                yield _text(value)
            case IfStatement(test, body, otherwise):
                yield f"if {_text(test)}:"
                yield from (f"    {line}" for line in _lines(body))
                yield "else:"
                yield from (f"    {line}" for line in _lines(otherwise))
    yield "pass"


@lru_cache(maxsize=1 << 12)
def _compiled(*lines: str) -> Callable[..., Any]:
    return define(["v", "item=None", "watch=None"], lines, hole=HOLE)


def evaluated(term: Term | None) -> Callable[[Variables], Any]:
    return _compiled(f"return ({_text(term)})")


def action_of(statements: Sequence[Statement]) -> Callable[[Variables], None]:
    return _compiled(*_lines(statements))


class _CompiledNode:
    """A node, compiled. `choose` takes an edge out, runs its statements and gives its position."""

    def __init__(self, point: ProgramPoint, node: DraftNode) -> None:
        self.point = point
        self.node = node
        self.targets: list[_CompiledNode] = []
        self.result = evaluated(node.result) if point.is_exit else None
        self.check = _compiled(*_lines(node.checks)) if node.checks else None
        self.arguments = [
            edge.call and {name: evaluated(x) for name, x in edge.call.arguments.items()}
            for edge in node.edges
        ]
        tests = [*map(_text, node.tests), "True"]
        lines = []
        if node.loop:
            self.items = evaluated(node.loop.items)
            tests = ["item", "True"]
            lines = ["if item:", f"    {_text(node.loop.target)} = item[0]"]
        for k, (test, edge) in enumerate(zip(tests, node.edges, strict=False)):
            lines += [
                f"if {test}:",
                *(f"    {x}" for x in _lines(edge.statements)),
                f"    return {k}",
            ]
        # A hole as a test raises `Unexplained`, which is right for a node with no edge to take.
        self.choose = _compiled(*lines, "bool(hole)")


@dataclass
class _Activation:
    routine: DraftRoutine
    current: _CompiledNode
    variables: Variables
    iterators: dict[_CompiledNode, Iterator[Any]] = field(default_factory=dict)
    result: str = ""


class DraftInterpreter:
    def __init__(self, draft: Draft, watch: Callable[[int, Variables], None] | None = None) -> None:
        self.draft = draft
        self._watch = watch
        self._nodes: dict[str, dict[ProgramPoint, _CompiledNode]] = {}
        for name, routine in draft.routines.items():
            nodes = {x: _CompiledNode(x, node) for x, node in routine.nodes.items()}
            self._nodes[name] = nodes
            for current in nodes.values():
                current.targets = [nodes[edge.target] for edge in current.node.edges]
        self._initial_values = [(x, evaluated(term)) for x, term in draft.initial.items()]
        self._copied = [(x, evaluated(term)) for x, term in draft.copied.items()]

    def run(self, arguments: Mapping[str, Any]) -> Iterator[Visit]:
        """From the start, on these very arguments. The last visit is the entry's exit."""
        variables = dict(arguments)
        for name, value in (*self._initial_values, *self._copied):
            try:
                variables[name] = value(variables)
            except Exception as error:
                raise Raised(type(error).__name__) from None
        entry = self.draft.main
        yield from self.visits(entry.name, entry.start, variables)

    def visits(self, function: str, point: ProgramPoint, variables: Variables) -> Iterator[Visit]:
        """Raises `Raised` or `Unexplained` where the program stops short."""
        frame = _Activation(self.draft.routines[function], self._nodes[function][point], variables)
        stack: list[_Activation] = []
        # The point that a call returns to has no step of its own in a log.
        logged = True
        previous = None
        while True:
            current, variables = frame.current, frame.variables
            try:
                if current.result:
                    if current.point.role == RAISE:
                        raise Raised(current.point.exception)
                    if current.check:
                        current.check(variables, None, self._watch)
                    result = current.result(variables)
                    if current.point.role != END or not stack:
                        yield Visit(frame.routine.name, current.point, variables, result)
                    if not stack:
                        return
                    callee = frame
                    frame = stack.pop()
                    frame.variables.update({x: variables[x] for x in callee.routine.shared})
                    frame.variables[frame.result] = result
                    logged = False
                    previous = None
                    continue
                if logged:
                    yield Visit(frame.routine.name, current.point, variables)
                item = None
                loop = current.node.loop
                entering = not (loop and previous in loop.latches and current in frame.iterators)
                if entering and current.check:
                    current.check(variables, None, self._watch)
                if loop:
                    if entering:
                        frame.iterators[current] = iter(_known(current.items(variables)))
                    if (value := next(frame.iterators[current], _DONE)) is not _DONE:
                        item = (value,)
                edge = current.choose(variables, item, self._watch)
                frame.current = current.targets[edge]
                logged = True
                previous = current.point
                arguments = current.arguments[edge]
                if arguments is not None and (call := current.node.edges[edge].call):
                    if len(stack) >= MAX_CALL_DEPTH or call.function not in self.draft.routines:
                        raise Unexplained
                    frame.result = call.result
                    routine = self.draft.routines[call.function]
                    stack.append(frame)
                    given = {name: value(variables) for name, value in arguments.items()}
                    frame = _Activation(routine, self._nodes[routine.name][routine.start], given)
                    previous = None
            except (Raised, Unexplained):
                raise
            except Exception as error:
                if any(value is HOLE for value in variables.values()):
                    raise Unexplained from None
                raise Raised(type(error).__name__) from None


def _known(value: Any) -> Any:
    if value is HOLE:
        raise Unexplained
    return value
