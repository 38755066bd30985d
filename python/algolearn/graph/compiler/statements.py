"""Compiles the body of one function."""

import ast
import re

from algolearn.graph.compiler.builder import Point
from algolearn.graph.compiler.expressions import Expressions
from algolearn.graph.compiler.ranges import range_loop
from algolearn.graph.compiler.subset import OPERATORS, returned
from algolearn.graph.compiler.terms import Frame, Term
from algolearn.graph.compiler.unit import Shape

_ARRAY_ANNOTATION = re.compile(r"list|sequence|array", re.IGNORECASE)


class Statements:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.builder = frame, frame.builder
        self.expressions = Expressions(frame)
        # Where `continue` and `break` go, for each enclosing loop.
        self._loops: list[tuple[Point, Point]] = []

    def function(self) -> None:
        frame, function, tree = self.frame, self.frame.function, self.frame.source.tree
        for parameter in frame.source.parameters:
            if parameter.annotation and _ARRAY_ANNOTATION.search(ast.unparse(parameter.annotation)):
                frame.facts.arrays.add(function.register(parameter.arg))
        for name in frame.source.variables:
            term = frame.load(tree, function.register(name))
            if not term.array:
                frame.feature(term, name)
        function.entry.assigned = frozenset(
            function.register(parameter.arg) for parameter in frame.source.parameters
        )
        self.builder.place(function.entry)
        self.block(tree.body)
        if self.builder.live:
            frame.begin(tree, "return")
            self._return(tree.body[-1], None)

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.builder.live:
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        builder, expressions = self.builder, self.expressions
        compound = isinstance(node, ast.If | ast.While | ast.For)
        source = self.frame.source
        self.frame.begin(node, source.line(node).text if compound else source.quote(node))
        match node:
            case ast.Assign(targets, value):
                self._assign(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign([target], value)
            case ast.AugAssign():
                self._augment(node)
            case ast.Expr(ast.Call() as call) if expressions.helper(call):
                expressions.call(call)
            case ast.Expr(value) if not isinstance(value, ast.Constant):
                builder.emit(*expressions.term(value).code, self.frame.op(node, "pop"))
            case ast.If(test, body, otherwise):
                end = Point()
                arms = expressions.conditions.branch(test)
                for arm, block in zip(arms, (body, otherwise), strict=True):
                    builder.place(arm)
                    self.block(block)
                    builder.jump(end)
                builder.place(end)
            case ast.While(test, body):
                head = builder.place(Point(line=self.frame.source.line(node)))
                enter, leave = expressions.conditions.branch(test)
                builder.place(enter)
                end = self._loop_body(body, head)
                builder.place(leave)
                builder.place(end)
            case ast.For():
                range_loop(expressions, node, lambda again: self._loop_body(node.body, again))
            case ast.Continue():
                builder.jump(self._loops[-1][0])
            case ast.Break():
                builder.jump(self._loops[-1][1])
            case ast.Return():
                self._return(node, returned(node))

    def _loop_body(self, body: list[ast.stmt], again: Point) -> Point:
        """Lay down a body that ends by going to `again`. Gives the point that `break` goes to."""
        self._loops.append((again, Point()))
        self.block(body)
        self.builder.jump(again)
        return self._loops.pop()[1]

    def _assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        frame, expressions = self.frame, self.expressions
        groups = [t.elts if isinstance(t, ast.Tuple) else [t] for t in targets]
        shape = Shape(len(groups[0]), isinstance(targets[0], ast.Tuple))
        if any(
            Shape(len(group), isinstance(target, ast.Tuple)) != shape
            for group, target in zip(groups, targets, strict=True)
        ):
            raise frame.error(value, "the targets of this assignment differ in shape")
        if not shape.is_tuple:
            terms = [expressions.term(value)]
        elif isinstance(value, ast.Call) and expressions.helper(value):
            terms = expressions.results(value, shape)
        elif isinstance(value, ast.Tuple) and len(value.elts) == shape.count:
            terms = expressions.terms(value.elts)
        else:
            raise frame.error(value, f"the right side of this assignment must be {shape}")

        if len(groups) == 1 and not expressions.has_effects(*targets):
            # All values go on the stack, the first on top, before any target changes.
            self.builder.emit(*(step for term in reversed(terms) for step in term.code))
            for target, term in zip(groups[0], terms, strict=True):
                self._store(target, term, pushed=True)
            return
        copies = [frame.store(frame.temporary(value, f"copy{i}"), t) for i, t in enumerate(terms)]
        for group in groups:
            for target, term in zip(group, copies, strict=True):
                self._store(target, term, pushed=False)

    def _store(self, target: ast.expr, term: Term, pushed: bool) -> None:
        frame = self.frame
        code = () if pushed else term.code
        match target:
            case ast.Name(name):
                self.builder.emit(*code)
                frame.pop_into(frame.function.register(name), term, target)
            case ast.Subscript(array, index):
                frame.integer(term)
                cell = self.expressions.cell(target, *self.expressions.terms([array, index]))
                self.builder.emit(*code, *cell.code[:-1], frame.op(target, "store_cell"))
            case _:
                raise frame.error(target, "a nested tuple is not supported")

    def _augment(self, node: ast.AugAssign) -> None:
        frame, expressions, target = self.frame, self.expressions, node.target
        staged = expressions.has_effects(target, node.value)
        if isinstance(target, ast.Subscript):
            place = expressions.terms([target.value, target.slice])
            before = expressions.cell(target, *(map(frame.freeze, place) if staged else place))
        else:
            before = expressions.term(target)
        left = frame.freeze(before) if staged else before
        after = expressions.arithmetic(
            node, OPERATORS[type(node.op)], left, expressions.term(node.value)
        )
        if isinstance(target, ast.Subscript):
            self.builder.emit(*after.code, *before.code[:-1], frame.op(node, "store_cell"))
        else:
            self._store(target, after, pushed=False)

    def _return(self, node: ast.stmt, value: ast.expr | None) -> None:
        """Leave the results on the stack, under a flag if the function may also return None."""
        frame, function, expressions = self.frame, self.frame.function, self.expressions
        count = frame.unit.shape(function.plain).count
        terms: list[Term] = []
        present = None
        if isinstance(value, ast.Call) and expressions.helper(value):
            terms, present = expressions.call(value)
        elif isinstance(value, ast.Tuple):
            if not value.elts:
                raise frame.error(node, "an empty tuple is not supported")
            terms = expressions.terms(value.elts)
        elif value:
            terms = [expressions.term(value)]
        if present or len(terms) < count:
            frame.facts.optional.add(function.name)
        for position in range(count):
            if terms:
                frame.flow(terms[position], function.result(position), node)
                self.builder.emit(*terms[position].code)
            else:
                self.builder.emit(*frame.zero(node, function.result(position)))
        if function.name in frame.facts.optional:
            self.builder.emit(*(present or frame.constant(node, bool(terms))).code)
        self.builder.jump(function.exit)
