"""Compiles each source condition to one branching state.

The operands of a condition are features, so that features determine the branch. Calls among them
run before the state, behind forced nodes that skip what short-circuiting would skip.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

from algolearn.graph.compiler.builder import Point
from algolearn.graph.compiler.subset import COMPARISONS
from algolearn.graph.compiler.terms import Frame, Term
from algolearn.graph.predicates import Compare, Not, Operand, Predicate, all_of, any_of, holds
from algolearn.graph.predicates import comparisons as comparisons_in


@dataclass(frozen=True)
class Test:
    """A condition. As in Python, its value when it holds is that of the operand computed last."""

    predicate: Predicate
    values: list[tuple[Predicate, Term]]
    bare: tuple[Term, ...] = ()  # The operands that are tested with no comparison.


class Conditions:
    def __init__(
        self, frame: Frame, term: Callable[[ast.expr], Term], has_effects: Callable[..., bool]
    ) -> None:
        self._frame, self._term, self._has_effects = frame, term, has_effects

    def branch(self, node: ast.expr) -> list[Point]:
        """The points to go on from if the condition holds, and if it does not."""
        return self.decide([self._test(node, later=False).predicate], node)

    def decide(self, conditions: list[Predicate], node: ast.AST) -> list[Point]:
        builder = self._frame.builder
        operands = [x for p in conditions for c in comparisons_in(p) for x in (c.left, c.right)]
        if any(isinstance(operand, str) for operand in operands):
            return builder.branch(conditions, self._frame.source.line(node), forced=False)
        # A condition on constants alone, as in `while True`, decides nothing.
        arms = [Point() for _ in range(len(conditions) + 1)]
        builder.jump(arms[[*(holds(p, int) for p in conditions), True].index(True)])
        return arms

    def value(self, node: ast.expr) -> Term:
        frame, test = self._frame, self._test(node, later=False)
        for term in test.bare:
            frame.integer(term)
        cases: dict[object, tuple[list[Predicate], Term]] = {}
        for predicate, term in test.values:
            cases.setdefault(term.code, ([], term))[0].append(predicate)
        conditions = [any_of(predicates) for predicates, _ in cases.values()]
        terms = [term for _, term in cases.values()] + [frame.constant(node, False)]
        arms = self.decide(conditions if len(cases) > 1 else [test.predicate], node)
        register, end = frame.temporary(node, "truth"), Point()
        for arm, term in zip(arms, terms, strict=True):
            frame.builder.place(arm)
            text = frame.source.quote(term.node) if term.constant is None else str(term.constant)
            with frame.builder.step(f"({frame.source.quote(node)}) is {text}"):
                frame.store(register, term)
            frame.builder.jump(end)
        frame.builder.place(end)
        return frame.load(node, register)

    def operand(self, term: Term, name: str | None = None) -> Operand:
        term = self._frame.integer(term)
        if term.constant is None:
            return self._frame.feature(term, name)
        # Learners compare every feature with 0 and 1. Any other constant needs a column.
        if term.constant not in (0, 1):
            self._frame.feature(term, str(term.constant))
        return term.constant

    def _test(self, node: ast.expr, later: bool) -> Test:
        """`later` tells whether the rest of the condition has effects."""
        frame = self._frame
        true = frame.constant(node, True)
        match node:
            case ast.UnaryOp(ast.Not(), negated):
                predicate: Predicate = Not(self._test(negated, later).predicate)
            case ast.BoolOp():
                return self._junction(node, later)
            case ast.Compare():
                predicate = self._chain(node, later)
            case _:
                term = tested = self._operand_term(node, later)
                if term.array:
                    length = ast.copy_location(ast.Call(ast.Name("len"), [node], []), node)
                    tested = Term((*term.code, frame.op(node, "length")), length)
                # A test for truth suits arrays too, so it says nothing of the register's kind.
                operand = self.operand(replace(tested, register=None))
                predicate = Compare(operand, "!=", 0, frame.source.line(node))
                return Test(predicate, [(predicate, true if term.boolean else term)], (term,))
        return Test(predicate, [(predicate, true)])

    def _junction(self, node: ast.BoolOp, later: bool) -> Test:
        conjunction = isinstance(node.op, ast.And)
        tests: list[Test] = []
        passed: list[Predicate] = []
        values: list[tuple[Predicate, Term]] = []
        guards = _Guards(self._frame, node)
        for i, part in enumerate(node.values):
            after = later or any(map(self._stages, node.values[i + 1 :]))
            if passed and (after or self._stages(part)):
                guards.enter(passed[-1])
            tests.append(test := self._test(part, after))
            reached = [(all_of([*passed, predicate]), term) for predicate, term in test.values]
            values = reached if conjunction else values + reached
            passed.append(test.predicate if conjunction else Not(test.predicate))
        guards.leave()
        join = all_of if conjunction else any_of
        bare = tuple(term for test in tests for term in test.bare)
        return Test(join([test.predicate for test in tests]), values, bare)

    def _chain(self, node: ast.Compare, later: bool) -> Predicate:
        operands = [node.left, *node.comparators]
        parts: list[Predicate] = []
        guards = _Guards(self._frame, node)
        left = self.operand(
            self._operand_term(node.left, later or self._has_effects(*operands[1:]))
        )
        for i, op in enumerate(node.ops, 1):
            if parts and (later or self._has_effects(*operands[i:])):
                guards.enter(parts[-1])
            after = later or self._has_effects(*operands[i + 1 :])
            right = self.operand(self._operand_term(operands[i], after))
            parts.append(Compare(left, COMPARISONS[type(op)], right, self._frame.source.line(node)))
            left = right
        guards.leave()
        return all_of(parts)

    def _operand_term(self, node: ast.expr, later: bool) -> Term:
        term = self._term(node)
        return self._frame.freeze(term) if later or not term.repeatable else term

    def _stages(self, node: ast.expr) -> bool:
        """Whether this part of a condition needs nodes ahead of the branching state."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self._stages(operand)
            case ast.BoolOp(_, parts):
                return any(map(self._stages, parts))
            case ast.Compare(left, _, comparators):
                return self._has_effects(left, *comparators)
        return self._has_effects(node)


class _Guards:
    """Forced nodes that skip the rest of a condition, and zero the registers that it would set."""

    def __init__(self, frame: Frame, node: ast.expr) -> None:
        self._frame, self._node = frame, node
        self._skips: list[tuple[Point, int]] = []

    def enter(self, predicate: Predicate) -> None:
        frame = self._frame
        go_on, skip = frame.builder.branch([predicate], frame.source.line(self._node), forced=True)
        self._skips.append((skip, len(frame.temporaries)))
        frame.builder.place(go_on)

    def leave(self) -> None:
        frame, end = self._frame, Point()
        for skip, first in self._skips:
            frame.builder.jump(end)
            frame.builder.place(skip)
            with frame.builder.step("skip the rest of the condition"):
                for register in frame.temporaries[first:]:
                    frame.builder.emit(*frame.zero(self._node, register))
                    frame.builder.emit(frame.op(self._node, "store", register))
        frame.builder.place(end)
