"""Runs a draft one point at a time, with real lists, so that it can be held against a log."""

import ast
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from algolearn.ir.expressions import Constant, Term, Variable, syntax
from algolearn.limits import MAX_CALL_DEPTH
from algolearn.recovery.draft import Draft, Node, Routine
from algolearn.recovery.frames import END, RAISE, Point
from algolearn.recovery.statements import Assign, Effect, If, Statement
from algolearn.synthesis.terms.building import cell
from algolearn.synthesis.terms.running import define, guarded
from algolearn.traces.log import UNSET

Variables = dict[str, Any]
_DONE = object()


class Unexplained(Exception):
    """The draft has come to a decision or a call that nothing explains."""


class _Hole:
    """The value of an update that nothing explains. Whoever has the log fills it in."""

    def __bool__(self) -> bool:
        raise Unexplained

    def __eq__(self, other: object) -> bool:
        return False

    __hash__ = object.__hash__


HOLE = _Hole()


class Raised(Exception):
    """The program raises the exception of this name."""


class Visit(NamedTuple):
    """A point that a log has a step for. `result` is UNSET unless the frame returns there."""

    function: str
    point: Point
    variables: Variables
    result: Any = UNSET


@lru_cache(maxsize=1 << 12)
def _text(term: Term | None) -> str:
    if term is None:
        return "hole"
    return ast.unparse(syntax(guarded(term, lambda name: cell(Variable("v"), Constant(name)))))


def _lines(statements: Sequence[Statement]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case Assign(target, value):
                yield f"{_text(target)} = {_text(value)}"
            case Effect(value):
                yield _text(value)
            case If(test, body, otherwise):
                yield f"if {_text(test)}:"
                yield from (f"    {line}" for line in _lines(body))
                yield "else:"
                yield from (f"    {line}" for line in _lines(otherwise))
    yield "pass"


@lru_cache(maxsize=1 << 12)
def _compiled(*lines: str) -> Callable[..., Any]:
    function = define(["v", "item=None", "hole=None"], lines)
    function.__defaults__ = (None, HOLE)
    return function


def evaluated(term: Term | None) -> Callable[[Variables], Any]:
    return _compiled(f"return ({_text(term)})")


def action_of(statements: Sequence[Statement]) -> Callable[[Variables], None]:
    return _compiled(*_lines(statements))


class _Step:
    """A node, compiled. `choose` takes the way out, runs its statements and gives its position."""

    def __init__(self, point: Point, node: Node) -> None:
        self.point, self.node, self.is_exit = point, node, point.is_exit
        self.targets: list[_Step] = []
        self.result = evaluated(node.result) if self.is_exit else None
        self.arguments = [
            way.call and {name: evaluated(x) for name, x in way.call.arguments.items()}
            for way in node.ways
        ]
        tests = [*map(_text, node.tests), "True"]
        lines = []
        if node.loop:
            self.items = evaluated(node.loop.items)
            tests = ["item", "True"]
            lines = ["if item:", f"    {_text(node.loop.target)} = item[0]"]
        for k, (test, way) in enumerate(zip(tests, node.ways, strict=False)):
            lines += [
                f"if {test}:",
                *(f"    {x}" for x in _lines(way.statements)),
                f"    return {k}",
            ]
        self.choose = _compiled(*lines, "bool(hole)")


@dataclass
class _Frame:
    routine: Routine
    step: _Step
    variables: Variables
    iterators: dict[_Step, Iterator[Any]] = field(default_factory=dict)
    result: str = ""


class Runner:
    def __init__(self, draft: Draft) -> None:
        self.draft, self._steps = draft, dict[str, dict[Point, _Step]]()
        for name, routine in draft.routines.items():
            steps = self._steps[name] = {x: _Step(x, node) for x, node in routine.nodes.items()}
            for step in steps.values():
                step.targets = [steps[way.target] for way in step.node.ways]
        self._starting = [(x, evaluated(term)) for x, term in draft.starting.items()]
        self._copied = [(x, evaluated(term)) for x, term in draft.copied.items()]

    def run(self, arguments: Mapping[str, Any]) -> Iterator[Visit]:
        """From the start, on these very arguments. The last visit is the entry's exit."""
        variables = dict(arguments)
        for name, value in (*self._starting, *self._copied):
            try:
                variables[name] = value(variables)
            except Exception as error:
                raise Raised(type(error).__name__) from None
        entry = self.draft.routines[self.draft.entry]
        yield from self.visits(entry.name, entry.start, variables)

    def visits(self, function: str, point: Point, variables: Variables) -> Iterator[Visit]:
        """Raises `Raised` or `Unexplained` where the program stops short."""
        frame = _Frame(self.draft.routines[function], self._steps[function][point], variables)
        stack: list[_Frame] = []
        logged, previous = True, None
        while True:
            step, variables = frame.step, frame.variables
            try:
                if step.result:
                    if step.point.role == RAISE:
                        raise Raised(step.point.exception)
                    result = step.result(variables)
                    if step.point.role != END or not stack:
                        yield Visit(frame.routine.name, step.point, variables, result)
                    if not stack:
                        return
                    callee, frame = frame, stack.pop()
                    frame.variables.update({x: variables[x] for x in callee.routine.shared})
                    frame.variables[frame.result], logged, previous = result, False, None
                    continue
                if logged:
                    yield Visit(frame.routine.name, step.point, variables)
                item = None
                if loop := step.node.loop:
                    if previous not in loop.again or step not in frame.iterators:
                        frame.iterators[step] = iter(_known(step.items(variables)))
                    if (value := next(frame.iterators[step], _DONE)) is not _DONE:
                        item = (value,)
                way = step.choose(variables, item)
                frame.step, logged, previous = step.targets[way], True, step.point
                arguments = step.arguments[way]
                if arguments is not None and (call := step.node.ways[way].call):
                    if len(stack) >= MAX_CALL_DEPTH or call.function not in self.draft.routines:
                        raise Unexplained
                    frame.result, routine = call.result, self.draft.routines[call.function]
                    stack.append(frame)
                    given = {name: value(variables) for name, value in arguments.items()}
                    frame = _Frame(routine, self._steps[routine.name][routine.start], given)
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


def unshared(value: Any) -> Any:
    """A copy in which no two parts are the same list. A log's snapshots share equal parts."""
    if type(value) is dict:
        return {key: unshared(item) for key, item in value.items()}
    if isinstance(value, str | set | frozenset) or not hasattr(value, "__iter__"):
        return copy.copy(value)
    return type(value)(map(unshared, value))
