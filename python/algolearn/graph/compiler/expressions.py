"""Compiles expressions to terms."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

from algolearn.graph.algebra import ARITHMETIC, Call, Code, fits
from algolearn.graph.compiler.builder import Point
from algolearn.graph.compiler.conditions import Conditions
from algolearn.graph.compiler.source import UNDEFINED, text_of
from algolearn.graph.compiler.subset import OPERATORS, scratch_array
from algolearn.graph.compiler.terms import Frame, Term
from algolearn.graph.compiler.unit import Function, Shape


class Expressions:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.conditions = Conditions(frame, self.term, self.has_effects)

    def helper(self, node: ast.AST | None) -> Function | None:
        plain = self.frame.unit.helper(self.frame.function.plain, node)
        return self.frame.unit.function(plain) if plain else None

    def has_effects(self, *nodes: ast.AST) -> bool:
        """Whether computing any of them as a value lays down nodes, or makes an array."""
        return any(
            isinstance(part, ast.Compare | ast.BoolOp | ast.Not | ast.List) or self.helper(part)
            for node in nodes
            for part in ast.walk(node)
        )

    def terms(self, nodes: Sequence[ast.expr]) -> list[Term]:
        """Terms whose values are as if computed from left to right."""
        last = max((i for i, node in enumerate(nodes) if self.has_effects(node)), default=0)
        return [
            self.frame.freeze(self.term(node)) if i < last else self.term(node)
            for i, node in enumerate(nodes)
        ]

    def term(self, node: ast.expr) -> Term:
        frame = self.frame
        if operands := scratch_array(node):
            first, second = map(frame.integer, self.terms(operands))
            fill_first = isinstance(node, ast.BinOp) and isinstance(node.left, ast.List)
            code = first.code + second.code if fill_first else second.code + first.code
            return Term((*code, frame.op(node, "allocate")), node, array=True)
        match node:
            case ast.Constant(int(value)):
                return self._constant(node, value)
            case ast.Name(name) if name in frame.source.variables:
                return frame.variable(node, name)
            case ast.Name(name):
                return self._module_constant(node, name)
            case ast.BinOp(left, op, right):
                return self.arithmetic(node, OPERATORS[type(op)], *self.terms([left, right]))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return self._constant(node, -value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                op_name = "subtract" if isinstance(sign, ast.USub) else "add"
                return self.arithmetic(node, op_name, frame.constant(node, 0), self.term(operand))
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
                return self.conditions.value(node)
            case ast.Subscript(array, index):
                return self.cell(node, *self.terms([array, index]))
            case ast.Call() if self.helper(node):
                return self.results(node, Shape(1))[0]
            case ast.Call(ast.Name(name), arguments):
                return self._builtin(node, name, arguments)
        raise frame.error(node, "a tuple can only be returned, or assigned to as many names")

    def arithmetic(self, node: ast.AST, op: str, left: Term, right: Term) -> Term:
        left, right = self.frame.integer(left), self.frame.integer(right)
        if left.constant is not None and right.constant:
            value = ARITHMETIC[op](left.constant, right.constant)
            if fits(value):
                return self.frame.constant(node, value)
        return Term((*left.code, *right.code, self.frame.op(node, op)), node)

    def cell(self, node: ast.Subscript, array: Term, index: Term) -> Term:
        code = self.frame.array(array).code + self.frame.integer(index).code
        term = Term((*code, self.frame.op(node, "load_cell")), node)
        if not self.has_effects(node):
            self.frame.feature(term)
        return term

    def call(self, node: ast.Call) -> tuple[list[Term], Term | None]:
        """Call a helper. Gives its results and, if it may return None, whether there are any."""
        frame, builder, callee = self.frame, self.frame.builder, self.helper(node)
        assert callee
        parameters = [callee.register(parameter.arg) for parameter in callee.source.parameters]
        if len(node.args) != len(parameters):
            problem = f"takes {len(parameters)} argument(s), but {len(node.args)} are given"
            raise frame.error(node, f"{text_of(node.func)}() {problem}")
        for parameter, argument in zip(parameters, arguments := self.terms(node.args), strict=True):
            frame.flow(argument, parameter, node)
        call = Call(callee.name, frame.source.quote(node))
        with builder.step(f"call {call.text}", call):
            builder.emit(*(step for argument in arguments for step in argument.code))
            builder.emit(frame.op(node, "save", callee.name))
            builder.emit(
                *(frame.op(node, "store", parameter) for parameter in reversed(parameters))
            )
            # `save` has zeroed the file, which is the number of the first place to return to.
            if callee.returns:
                builder.emit(frame.op(node, "push", len(callee.returns)))
                builder.emit(frame.op(node, "store", callee.register("@return_to")))
        callee.returns.append(Point(assigned=builder.assigned))
        builder.jump(callee.entry)
        builder.place(callee.returns[-1])

        count = frame.unit.shape(callee.plain).count
        optional = count > 0 and callee.name in frame.facts.optional
        results: list[Term] = []
        with builder.step(f"back from {callee.name}", call):
            builder.emit(frame.op(node, "restore", callee.name))
            for position in reversed(range(count + optional)):
                register = frame.temporary(node, f"result{position}")
                frame.pop_into(register, frame.held(node, callee.result(position)), node)
                results.insert(0, frame.load(node, register))
        return results[:count], results[count] if optional else None

    def results(self, node: ast.Call, wanted: Shape) -> list[Term]:
        """Call a helper whose results are needed."""
        frame, callee = self.frame, self.helper(node)
        assert callee
        if (shape := frame.unit.shape(callee.plain)) != wanted:
            raise frame.error(node, f"{text_of(node.func)}() returns {shape}, not {wanted}")
        results, present = self.call(node)
        if present:
            frame.builder.emit(*present.code, frame.op(node, "require", "no_value"))
        return results

    def is_builtin(self, name: str, builtin: object) -> bool:
        frame = self.frame
        if name in frame.source.variables:
            return False
        return frame.unit.look_up(frame.function.plain, name) is builtin

    def _builtin(self, node: ast.Call, name: str, arguments: list[ast.expr]) -> Term:
        frame = self.frame
        builtin = next((f for f in (len, abs, min, max) if self.is_builtin(name, f)), None)
        if builtin is None:
            if self.is_builtin(name, UNDEFINED):
                raise frame.error(node, f"{name} is not defined")
            advice = "call len, min, max, abs or a plain Python function"
            raise frame.error(node, f"{name}() is not supported; {advice}")
        terms = self.terms(arguments)
        if len(terms) == 1:
            op = {"len": "length", "abs": "absolute", "min": "smallest", "max": "largest"}
            check = frame.integer if builtin is abs else frame.array
            code: Code = (*check(terms[0]).code, frame.op(node, op[builtin.__name__]))
            return Term(code, node)
        if not terms or builtin in (len, abs):
            raise frame.error(node, f"{name}() cannot take {len(terms)} arguments")
        result = terms[0]
        for term in terms[1:]:
            result = self.arithmetic(node, f"{builtin.__name__}imum", result, term)
        return replace(result, boolean=all(term.boolean for term in terms))

    def _constant(self, node: ast.expr, value: int) -> Term:
        if not fits(value):
            raise self.frame.error(node, f"integer overflow: {text_of(node)} needs over 64 bits")
        return self.frame.constant(node, value)

    def _module_constant(self, node: ast.expr, name: str) -> Term:
        value = self.frame.unit.look_up(self.frame.function.plain, name)
        if value is UNDEFINED:
            raise self.frame.error(node, f"{name} is not defined")
        if not isinstance(value, Integral):
            problem = f"{name} is a {type(value).__name__}; a module constant must be an integer"
            raise self.frame.error(node, problem)
        return self._constant(node, value if isinstance(value, bool) else int(value))
