"""Lowers each source condition to one predicate, and so to one branching state.

Operands that need statements of their own, such as calls, run before that state. Forced branches
skip what short-circuiting would skip.
"""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from algolearn.compiler.context import LoweringContext
from algolearn.compiler.flat_code import (
    Branch,
    Choose,
    Clear,
    Jump,
    JumpLabel,
    Settle,
    Statement,
    is_truth_test,
    registers_written,
    tested,
)
from algolearn.compiler.lower_type_tests import compares_a_type
from algolearn.compiler.source import text_of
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
from algolearn.ir.forms import COMPARISON_OPERATORS
from algolearn.ir.library import RELATIONS

_RELATIONS = {COMPARISON_OPERATORS[relation]: relation for relation in RELATIONS}
# The function that answers each other relation, and how that answer compares with 0.
_ANSWERED: dict[type, tuple[str, str]] = {
    ast.In: ("is_member", "!="),
    ast.NotIn: ("is_member", "=="),
    ast.Is: ("identical", "!="),
    ast.IsNot: ("identical", "=="),
}


def branch(context: LoweringContext, node: ast.expr, yes: JumpLabel, no: JumpLabel) -> None:
    """Go to one label if the condition holds, and else to the other."""
    predicate = _Condition(context, node).predicate()
    line, context.line = context.line, context.source.line(node)
    decide(context, predicate, yes, no)
    context.line = line


def branch_on(context: LoweringContext, term: Term, yes: JumpLabel, no: JumpLabel) -> None:
    """Go to one label if the value is true, and else to the other."""
    truth = Operation("bool", (term,), line=context.line)
    decide(context, Compare(truth, "!=", 0, context.line), yes, no)


def decide(
    context: LoweringContext,
    predicate: Predicate,
    yes: JumpLabel,
    no: JumpLabel,
    forced: bool = False,
) -> None:
    """Branch on a predicate that is lowered already. If its outcome is known, just jump."""
    known = _known_outcome(predicate)
    if known is None:
        context.emit(Branch(predicate, yes, no, forced))
    else:
        context.emit(Jump(yes if known else no))


def condition_value(context: LoweringContext, node: ast.expr) -> Term:
    predicate = _Condition(context, node).predicate()
    if _known_outcome(predicate) is not None:
        return context.store("truth", _known_value(context, predicate))
    target = context.temporary("truth")
    context.emit(Choose(target, predicate, context.source.quote(node)))
    return target


def _constant_truth(predicate: Predicate) -> bool:
    """Of a predicate that reads no variable."""
    no_variables: dict[str, object] = {}
    return holds(predicate, no_variables.__getitem__)


def _known_value(context: LoweringContext, predicate: Predicate) -> Term:
    """Of a condition on constants alone. `and` and `or` give the operand computed last."""
    match predicate:
        case And(parts) | Or(parts):
            settling = (
                part for part in parts if _constant_truth(part) == isinstance(predicate, Or)
            )
            return _known_value(context, next(settling, parts[-1]))
        case Compare() if is_truth_test(predicate):
            return tested(predicate)
    return context.constant(_constant_truth(predicate))


def _known_outcome(predicate: Predicate) -> bool | None:
    """A condition on constants alone, as in `while True`, decides nothing."""
    for test in comparisons(predicate):
        left = tested(test) if is_truth_test(test) else test.left
        if not isinstance(left, Constant) or not isinstance(test.right, Constant):
            return None
    with suppress(TypeError):
        return _constant_truth(predicate)
    return None


@dataclass(frozen=True)
class _Lowered:
    statements: list[Statement]
    term: Term


class _Condition:
    """Lowers all operands first, since where each may be computed depends on those after it."""

    def __init__(self, context: LoweringContext, node: ast.expr) -> None:
        self._context, self._node = context, node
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
            case ast.Compare(left, relations, others) if not compares_a_type(self._context, node):
                self._lower(left, self._context.term)
                for relation, other in zip(relations, others, strict=True):
                    searched = isinstance(relation, ast.In | ast.NotIn)
                    self._lower(other, self._context.searched if searched else self._context.term)
            case _:
                self._lower(node, self._context.term)

    def _lower(self, node: ast.expr, lower: Callable[[ast.expr], Term]) -> None:
        def named() -> Term:
            return self._context.repeatable(replace(lower(node), text=text_of(node)))

        self._operands[node] = _Lowered(*self._context.apart(named))

    def _has_statements(self, *nodes: ast.expr) -> bool:
        parts = (self._operands.get(part) for node in nodes for part in ast.walk(node))  # type: ignore[call-overload]
        return any(part and part.statements for part in parts)

    def _operand(self, node: ast.expr, later: bool) -> Term:
        self._context.statements += self._operands[node].statements
        term = self._operands[node].term
        if later and isinstance(term, Constant) and isinstance(node, ast.BinOp | ast.UnaryOp):
            # Format 1 may have kept it in a register, so it must not pass for that feature.
            term = term if term.text == str(term.value) else replace(term, text=f"({term.text})")
        return self._context.keep(term) if later else term

    def _settled(self, comparison: Compare, later: bool) -> Compare:
        if later:
            self._context.emit(Settle(comparison, self._context.temporary("outcome")))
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
        line = self._context.source.line(node)
        truth = Operation("bool", (self._operand(node, later),), line=line)
        return self._settled(Compare(truth, "!=", 0, line), later)

    def _junction(self, node: ast.BoolOp, later: bool) -> Predicate:
        conjunction, guards = isinstance(node.op, ast.And), _Guards(self._context)
        parts: list[Predicate] = []
        for i, part in enumerate(node.values):
            after = later or self._has_statements(*node.values[i + 1 :])
            if parts and (after or self._has_statements(part)):
                guards.enter(parts[-1] if conjunction else Not(parts[-1]))
            parts.append(self._test(part, after))
        guards.leave()
        return all_of(parts) if conjunction else any_of(parts)

    def _chain(self, node: ast.Compare, later: bool) -> Predicate:
        operands, guards = [node.left, *node.comparators], _Guards(self._context)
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
        line = self._context.source.line(node)
        if type(relation) in _RELATIONS:
            return Compare(left, _RELATIONS[type(relation)], right, line)
        function, against_zero = _ANSWERED[type(relation)]
        text = f"{left.text} {'in' if function == 'is_member' else 'is'} {right.text}"
        answer = Operation(function, (left, right), line=line, text=text)
        return Compare(answer, against_zero, 0, line)


class _Guards:
    """Forced branches that skip the rest of a condition, and zero the registers that it sets."""

    def __init__(self, context: LoweringContext) -> None:
        self._context = context
        self._skips: list[tuple[JumpLabel, int]] = []

    def enter(self, predicate: Predicate) -> None:
        go_on, skip = JumpLabel(), JumpLabel()
        self._context.emit(Branch(predicate, go_on, skip, forced=True), go_on)
        self._skips.append((skip, len(self._context.statements)))

    def leave(self) -> None:
        context, end, last = self._context, JumpLabel(), len(self._context.statements)
        for skip, first in self._skips:
            with context.step("skip the rest of the condition"):
                context.emit(Jump(end), skip, Clear(_temporaries(context.statements[first:last])))
        if self._skips:
            context.emit(end)


def _temporaries(statements: Sequence[Statement]) -> list[str]:
    written = (name for statement in statements for name in registers_written(statement))
    return [name for name in dict.fromkeys(written) if "@" in name]
