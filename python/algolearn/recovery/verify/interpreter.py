"""Interprets a draft one point at a time, so that it can be held against a log.

Each node is compiled to Python once, and works on real lists, so aliases behave as they will in the
source. The interpreter yields its frame wherever a log would have a step.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Constant, Term, Variable, syntax
from algolearn.limits import MAX_CALL_DEPTH
from algolearn.logs.log import UNSET
from algolearn.recovery.draft import Draft, DraftCall, DraftNode, DraftRoutine
from algolearn.recovery.observe.frames import END, RAISE, ProgramPoint
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    ExpressionStatement,
    IfStatement,
    Statement,
)
from algolearn.synthesis.terms.building import cell, op
from algolearn.synthesis.terms.guarded_execution import define, guarded

Variables = dict[str, Any]
_MEMORY = Variable("<memory>")


class Unexplained(Exception):
    """The draft has come to a decision or a call that nothing explains."""


class _UnknownValue:
    """The value of an update that nothing explains. Whoever has the log fills it in."""

    def __bool__(self) -> bool:
        raise Unexplained

    def __iter__(self) -> Iterator[Any]:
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


@lru_cache(maxsize=1 << 12)
def _text(term: Term | None) -> str:
    if term is None:
        return "hole"
    return ast.unparse(syntax(guarded(term, _read)))


def _read(name: str) -> Term:
    own = {_MEMORY.name: Variable("v"), UNEXPLAINED.name: Variable("hole")}
    return own.get(name) or cell(Variable("v"), Constant(name))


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
    return define(["v", "loops=None", "watch=None"], lines, hole=HOLE)


def evaluated(term: Term | None) -> Callable[[Variables], Any]:
    return _compiled(f"return ({_text(term)})")


def action_of(statements: Sequence[Statement]) -> Callable[[Variables], None]:
    return _compiled(*_lines(statements))


class _CompiledNode:
    """`choose` takes an edge out, runs its statements and gives its position.

    A loop's header is compiled twice: for the way in, and for going round `again`.
    """

    __slots__ = ("calls", "choose", "function", "is_plain", "point", "state", "targets")

    def __init__(self, function: str, point: ProgramPoint, node: DraftNode, again: bool) -> None:
        self.function, self.point, self.state = function, point, point.state
        self.targets: list[_CompiledNode] = []
        self.calls = [edge.call for edge in node.edges]
        self.is_plain = not point.is_exit and not any(self.calls)
        lines = [] if again else [*_lines(node.checks)]
        tests = [*map(_text, node.tests), "True"]
        if point.is_exit:
            lines.append(f"return ({_text(node.result)})")
        if node.loop:
            # The iterator is kept with the frame's others, under the header's state.
            items = f"loops[{point.state!r}]"
            lines += [] if again else [f"{items} = iter({_text(node.loop.items)})"]
            lines += [f"for {_text(node.loop.target)} in {items}:"]
            lines += [*(f"    {x}" for x in _lines(node.edges[0].statements)), "    return 0"]
            tests = ["False", "True"]
        for k, (test, edge) in enumerate(zip(tests, node.edges, strict=False)):
            lines += [f"if {test}:", *(f"    {x}" for x in _lines(edge.statements))]
            lines += [f"    return {k}"]
        # A hole as a test raises `Unexplained`, which is right for a node with no edge to take.
        self.choose = _compiled(*lines, "bool(hole)")


class Frame:
    """A call that is under way. `result` is UNSET until it returns."""

    __slots__ = ("awaited", "loops", "node", "result", "variables")

    def __init__(self, node: _CompiledNode, variables: Variables) -> None:
        self.node, self.variables = node, variables
        self.loops: dict[str, Iterator[Any]] = {}
        self.result: Any = UNSET
        # The variable that takes the result of the call that it is making.
        self.awaited = ""

    @property
    def function(self) -> str:
        return self.node.function

    @property
    def point(self) -> ProgramPoint:
        return self.node.point


class DraftInterpreter:
    def __init__(self, draft: Draft, watch: Callable[[int, Variables], None] | None = None) -> None:
        self.draft, self.parameters = draft, draft.parameters
        self._watch = watch
        self._nodes = {name: _compiled_nodes(x) for name, x in draft.routines.items()}
        self._starts = {name: self._nodes[name][x.start] for name, x in draft.routines.items()}
        preamble = (*draft.initial.items(), *draft.copied.items())
        self._prepare = action_of([Assignment(Variable(x), term) for x, term in preamble])
        calls = (x for routine in draft.routines.values() for x in routine.calls())
        self._arguments = {id(x): evaluated(_arguments(x)) for x in calls}

    def run(self, arguments: Mapping[str, Any]) -> Iterator[Frame]:
        """From the start, on these very arguments. The last visit is to the entry's exit."""
        return self._visits(Frame(self._starts[self.draft.entry], dict(arguments)), self._prepare)

    def visits(self, function: str, point: ProgramPoint, variables: Variables) -> Iterator[Frame]:
        return self._visits(Frame(self._nodes[function][point], variables), action_of(()))

    def _visits(self, frame: Frame, prepare: Callable[[Variables], None]) -> Iterator[Frame]:
        """The innermost frame at each step. Raises `Raised` or `Unexplained` to stop short."""
        stack: list[Frame] = []
        watch, variables = self._watch, frame.variables
        # The point that a call returns to has no step of its own in a log.
        logged = True
        try:
            prepare(variables)
            while True:
                node, variables, loops = frame.node, frame.variables, frame.loops
                while node.is_plain and logged:
                    yield frame
                    node = frame.node = node.targets[node.choose(variables, loops, watch)]
                if node.point.role == RAISE:
                    raise Raised(node.point.exception)
                if node.point.is_exit:
                    frame.result = result = node.choose(variables, loops, watch)
                    if node.point.role != END or not stack:
                        yield frame
                    if not stack:
                        return
                    frame, logged = stack.pop(), False
                    for name in self.draft.routines[node.function].shared:
                        frame.variables[name] = variables[name]
                    frame.variables[frame.awaited] = result
                    continue
                if logged:
                    yield frame
                edge = node.choose(variables, loops, watch)
                frame.node, logged = node.targets[edge], True
                if call := node.calls[edge]:
                    if len(stack) >= MAX_CALL_DEPTH or call.function not in self._starts:
                        raise Unexplained
                    frame.awaited = call.result
                    stack.append(frame)
                    frame = Frame(self._starts[call.function], self._arguments[id(call)](variables))
        except (Raised, Unexplained):
            raise
        except Exception as error:
            if any(value is HOLE for value in variables.values()):
                raise Unexplained from None
            raise Raised(type(error).__name__) from None


def _compiled_nodes(routine: DraftRoutine) -> dict[ProgramPoint, _CompiledNode]:
    nodes = routine.nodes
    entering = {x: _CompiledNode(routine.name, x, node, False) for x, node in nodes.items()}
    again = {
        x: _CompiledNode(routine.name, x, node, True) for x, node in nodes.items() if node.loop
    }
    for compiled in (*entering.values(), *again.values()):
        for edge in nodes[compiled.point].edges:
            loop = nodes[edge.target].loop
            goes_round = loop and compiled.point in loop.latches and not edge.call
            compiled.targets.append((again if goes_round else entering)[edge.target])
    return entering


def _arguments(call: DraftCall) -> Term:
    pairs = ((Constant(name), term or UNEXPLAINED) for name, term in call.arguments.items())
    return op("make_dict", *(x for pair in pairs for x in pair))
