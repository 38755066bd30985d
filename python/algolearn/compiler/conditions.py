"""Lowers each source condition to one predicate, and so to one branching state.

Operands that need statements of their own, such as calls, run before that state. Forced branches
skip what short-circuiting would skip.
"""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from algolearn.compiler.frame import Frame
from algolearn.compiler.source import text_of
from algolearn.compiler.statements import (
    Branch,
    Choose,
    Clear,
    Jump,
    Label,
    Settle,
    Statement,
    is_truth_test,
    registers_written,
    tested,
)
from algolearn.compiler.type_tests import compares_a_type
from algolearn.ir.expressions import (
    And,
    Compare,
    Constant,
    Not,
    Operation,
    Or,
    Predicate,
    Term,
    all_of,
    any_of,
    comparisons,
    holds,
)

_RELATIONS: dict[type, str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# The function that answers each other relation, and how that answer compares with 0.
_ANSWERED: dict[type, tuple[str, str]] = {
    ast.In: ("is_member", "!="),
    ast.NotIn: ("is_member", "=="),
    ast.Is: ("identical", "!="),
    ast.IsNot: ("identical", "=="),
}


def branch(frame: Frame, node: ast.expr, yes: Label, no: Label) -> None:
    """Go to one label if the condition holds, and else to the other."""
    predicate = _Condition(frame, node).predicate()
    line, frame.line = frame.line, frame.source.line(node)
    decide(frame, predicate, yes, no)
    frame.line = line


def branch_on(frame: Frame, term: Term, yes: Label, no: Label) -> None:
    """Go to one label if the value is true, and else to the other."""
    truth = Operation("bool", (term,), line=frame.line)
    decide(frame, Compare(truth, "!=", 0, frame.line), yes, no)


def decide(frame: Frame, predicate: Predicate, yes: Label, no: Label, forced: bool = False) -> None:
    known = _known_outcome(predicate)
    if known is None:
        frame.emit(Branch(predicate, yes, no, forced))
    else:
        frame.emit(Jump(yes if known else no))


def condition_value(frame: Frame, node: ast.expr) -> Term:
    predicate = _Condition(frame, node).predicate()
    if _known_outcome(predicate) is not None:
        return frame.store("truth", _known_value(frame, predicate))
    target = frame.temporary("truth")
    frame.emit(Choose(target, predicate, frame.source.quote(node)))
    return target


def _known_value(frame: Frame, predicate: Predicate) -> Term:
    """Of a condition on constants alone. `and` and `or` give the operand computed last."""
    match predicate:
        case And(parts) | Or(parts):
            settling = (part for part in parts if holds(part, str) == isinstance(predicate, Or))
            return _known_value(frame, next(settling, parts[-1]))
        case Compare() if is_truth_test(predicate):
            return tested(predicate)
    return frame.constant(holds(predicate, str))


def _known_outcome(predicate: Predicate) -> bool | None:
    """A condition on constants alone, as in `while True`, decides nothing."""
    for test in comparisons(predicate):
        left = tested(test) if is_truth_test(test) else test.left
        if not isinstance(left, Constant) or not isinstance(test.right, Constant):
            return None
    with suppress(TypeError):
        return holds(predicate, str)
    return None


@dataclass(frozen=True)
class _Lowered:
    statements: list[Statement]
    term: Term


class _Condition:
    """Lowers all operands first, since where each may be computed depends on those after it."""

    def __init__(self, frame: Frame, node: ast.expr) -> None:
        self._frame, self._node = frame, node
        self._operands: dict[ast.expr, _Lowered] = {}
        self._lower_operands(node)

    def predicate(self) -> Predicate:
        return self._test(self._node, later=False)

    def _lower_operands(self, node: ast.expr) -> None:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self._lower_operands(operand)
            case ast.BoolOp(_, parts):
                for part in parts:
                    self._lower_operands(part)
            case ast.Compare(left, relations, others) if not compares_a_type(self._frame, node):
                self._lower(left, self._frame.term)
                for relation, other in zip(relations, others, strict=True):
                    searched = isinstance(relation, ast.In | ast.NotIn)
                    self._lower(other, self._frame.searched if searched else self._frame.term)
            case _:
                self._lower(node, self._frame.term)

    def _lower(self, node: ast.expr, lower: Callable[[ast.expr], Term]) -> None:
        def named() -> Term:
            return self._frame.repeatable(replace(lower(node), text=text_of(node)))

        self._operands[node] = _Lowered(*self._frame.apart(named))

    def _has_statements(self, *nodes: ast.expr) -> bool:
        parts = (self._operands.get(part) for node in nodes for part in ast.walk(node))  # type: ignore[call-overload]
        return any(part and part.statements for part in parts)

    def _operand(self, node: ast.expr, later: bool) -> Term:
        self._frame.statements += self._operands[node].statements
        term = self._operands[node].term
        if later and isinstance(term, Constant) and isinstance(node, ast.BinOp | ast.UnaryOp):
            # Format 1 may have kept it in a register, so it must not pass for that feature.
            term = term if term.text == str(term.value) else replace(term, text=f"({term.text})")
        return self._frame.keep(term) if later else term

    def _settled(self, comparison: Compare, later: bool) -> Compare:
        if later:
            self._frame.emit(Settle(comparison, self._frame.temporary("outcome")))
        return comparison

    def _test(self, node: ast.expr, later: bool) -> Predicate:
        """`later` tells whether the rest of the condition has statements."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self._test(operand, later))
            case ast.BoolOp():
                return self._junction(node, later)
            case ast.Compare() if node not in self._operands:
                return self._chain(node, later)
        line = self._frame.source.line(node)
        truth = Operation("bool", (self._operand(node, later),), line=line)
        return self._settled(Compare(truth, "!=", 0, line), later)

    def _junction(self, node: ast.BoolOp, later: bool) -> Predicate:
        conjunction, guards = isinstance(node.op, ast.And), _Guards(self._frame)
        parts: list[Predicate] = []
        for i, part in enumerate(node.values):
            after = later or self._has_statements(*node.values[i + 1 :])
            if parts and (after or self._has_statements(part)):
                guards.enter(parts[-1] if conjunction else Not(parts[-1]))
            parts.append(self._test(part, after))
        guards.leave()
        return all_of(parts) if conjunction else any_of(parts)

    def _chain(self, node: ast.Compare, later: bool) -> Predicate:
        operands, guards = [node.left, *node.comparators], _Guards(self._frame)
        parts: list[Predicate] = []
        left = self._operand(node.left, later or self._has_statements(*operands[1:]))
        for i, relation in enumerate(node.ops, 1):
            if parts and (later or self._has_statements(*operands[i:])):
                guards.enter(parts[-1])
            after = later or self._has_statements(*operands[i + 1 :])
            right = self._operand(operands[i], after)
            parts.append(self._settled(self._compare(left, relation, right, node), after))
            left = right
        guards.leave()
        return all_of(parts)

    def _compare(self, left: Term, relation: ast.cmpop, right: Term, node: ast.AST) -> Compare:
        line = self._frame.source.line(node)
        if type(relation) in _RELATIONS:
            return Compare(left, _RELATIONS[type(relation)], right, line)
        function, against_zero = _ANSWERED[type(relation)]
        text = f"{left.text} {'in' if function == 'is_member' else 'is'} {right.text}"
        answer = Operation(function, (left, right), line=line, text=text)
        return Compare(answer, against_zero, 0, line)


class _Guards:
    """Forced branches that skip the rest of a condition, and zero the registers that it sets."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._skips: list[tuple[Label, int]] = []

    def enter(self, predicate: Predicate) -> None:
        go_on, skip = Label(), Label()
        self._frame.emit(Branch(predicate, go_on, skip, forced=True), go_on)
        self._skips.append((skip, len(self._frame.statements)))

    def leave(self) -> None:
        frame, end, last = self._frame, Label(), len(self._frame.statements)
        for skip, first in self._skips:
            with frame.step("skip the rest of the condition"):
                frame.emit(Jump(end), skip, Clear(_temporaries(frame.statements[first:last])))
        if self._skips:
            frame.emit(end)


def _temporaries(statements: Sequence[Statement]) -> list[str]:
    written = (name for statement in statements for name in registers_written(statement))
    return [name for name in dict.fromkeys(written) if "@" in name]
