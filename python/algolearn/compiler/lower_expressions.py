"""Lowers expressions to terms.

Arithmetic and indexing map straight to operations of the library. What must branch or loop, such as
a conditional expression or a comprehension, emits statements that leave its value in a temporary,
and the term is that temporary.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.flat_code import Assign, Jump, JumpLabel
from algolearn.compiler.lower_calls import call
from algolearn.compiler.lower_conditions import branch, condition_value
from algolearn.compiler.lower_formats import f_string, percent_format
from algolearn.compiler.lower_iterators import COMPUTING, lazy_name
from algolearn.compiler.lower_loops import collect, comprehension
from algolearn.compiler.lower_targets import load, subscript, variable
from algolearn.compiler.lower_type_tests import compares_a_type, type_comparison
from algolearn.compiler.source import UNDEFINED, text_of
from algolearn.compiler.subset import refusal
from algolearn.compiler.unit import Routine
from algolearn.compiler.wide_integers import reduced
from algolearn.ir.expressions import (
    BINARY_OPERATORS,
    UNARY_OPERATORS,
    Constant,
    Term,
    Variable,
)

# The operands of a display stand on the stack together, so a long one is built in parts.
_DISPLAY_PART = 32


class ExpressionContext(LoweringContext):
    def term(self, node: ast.expr) -> Term:
        try:
            return self._term(node)
        except Refusal as refused:
            self.note(refused)
        # Its parts may hold further refusals.
        if isinstance(node, ast.Call):
            for part in [*node.args, *(keyword.value for keyword in node.keywords)]:
                if not isinstance(part, ast.Lambda | ast.Starred | ast.Name):
                    self.collected(part)
        return self.temporary("refused")

    def note(self, refused: Refusal) -> None:
        self.unit.refuse(self.source.line(refused.node), refused.problem)

    def collected(self, node: ast.expr) -> Term:
        try:
            return collect(self, node)
        except Refusal as refused:
            self.note(refused)
            return self.temporary("refused")

    def searched(self, node: ast.expr) -> Term:
        match lazy_name(self, node), node:
            case "keys", ast.Call(ast.Attribute(table)):
                return self.operation("as_dict", self.term(table), node=node)
            case None, ast.List(parts):
                return self._display(node, parts, as_tuple=True)
            case name, _ if name in COMPUTING:
                # Python would stop at the first match, and make no further item.
                problem = f"`in` is not supported on this {name}; use any()"
                self.unit.refuse(self.source.line(node), problem)
        return self.collected(node)

    def _term(self, node: ast.expr) -> Term:
        if problem := refusal(node):
            raise Refusal(node, problem)
        match node:
            case ast.Constant(int() | float() | str() | None as value):
                return Constant(value, line=self.source.line(node))
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.BinOp(ast.Constant(str(template)), ast.Mod(), values):
                return percent_format(self, template, values)
            case ast.BinOp(ast.List([fill]), ast.Mult(), length) if not _is_starred(fill):
                return self.operation("allocate", *self.operands([fill, length]), node=node)
            case ast.BinOp(length, ast.Mult(), ast.List([fill])) if not _is_starred(fill):
                return self.operation("allocate", *self.operands([length, fill])[::-1], node=node)
            case ast.BinOp(left, operator, right):
                function = BINARY_OPERATORS[type(operator)]
                operands = reduced(function, self.operands([left, right]))
                return self.operation(function, *operands, node=node)
            case ast.Compare() if compares_a_type(self, node):
                return type_comparison(self, node)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return condition_value(self, node)
            case ast.UnaryOp(sign, operand):
                return self.operation(UNARY_OPERATORS[type(sign)], self.term(operand), node=node)
            case ast.IfExp():
                return self._conditional(node)
            case ast.NamedExpr(target, value):
                self.emit(Assign([assigned := variable(self, target)], [self.term(value)]))
                return assigned
            case ast.Subscript():
                return load(self, subscript(self, node))
            case ast.Call():
                return call(self, node)
            case ast.List(parts) | ast.Tuple(parts):
                return self._display(node, parts, as_tuple=isinstance(node, ast.Tuple))
            case ast.Set(parts):
                return self.operation("set_display", self._display(node, parts, as_tuple=True))
            case ast.Dict():
                return self._dict(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.JoinedStr():
                return f_string(self, node)
            case ast.Starred():
                raise Refusal(node, "unpacking with * is not supported here")
            case ast.GeneratorExp():
                raise Refusal(node, "a generator can only be looped over or passed on; use [...]")
            case ast.Lambda():
                raise Refusal(node, "a lambda can only be named, or passed to a built-in function")
        raise Refusal(node, f"{text_of(node)} is not supported")

    def _named(self, node: ast.Name | ast.Attribute) -> Term:
        found, name = self.meaning(node), text_of(node)
        if isinstance(found, Variable):
            return replace(found, text=name)
        if found is UNDEFINED:
            raise self.undefined(node)
        if found is node:
            raise Refusal(node, f"the attribute {name} is not supported")
        if isinstance(found, Routine) or callable(found):
            raise Refusal(node, f"{name} can only be called, since a function is no value here")
        return self.outside_constant(node, name, found)

    def _conditional(self, node: ast.IfExp) -> Term:
        result, yes, no, end = self.temporary("value"), JumpLabel(), JumpLabel(), JumpLabel()
        branch(self, node.test, yes, no)
        for label, arm in ((yes, node.body), (no, node.orelse)):
            self.emit(label)
            with self.step(f"take {self.source.quote(arm)}"):
                self.emit(Assign([result], [self.term(arm)]), Jump(end))
        self.emit(end)
        return result

    def _display(self, node: ast.expr, parts: Sequence[ast.expr], as_tuple: bool) -> Term:
        if len(parts) <= _DISPLAY_PART and not any(map(_is_starred, parts)):
            function = "make_tuple" if as_tuple else "make_list"
            return self.operation(function, *self.operands(parts), node=node)
        items = self.store("items", self.operation("make_list"))
        for starred, group in groupby(parts, _is_starred):
            size, neighbours = 1 if starred else _DISPLAY_PART, list(group)
            for first in range(0, len(neighbours), size):
                match neighbours[first : first + size]:
                    case [ast.Starred(source)]:
                        more = self.collected(source)
                    case plain:
                        more = self.operation("make_tuple", *self.operands(plain))
                self.operation(".extend", items, more, node=node)
        return self.operation("tuple", items) if as_tuple else items

    def _dict(self, node: ast.Dict) -> Term:
        if not node.keys:
            return self.operation("dict", node=node)
        table = self.store("table", self.operation("dict", node=node))
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                self.operation(".update", table, self.operation("as_dict", self.term(value)))
            else:
                self._put(table, key, value)
        return table

    def _put(self, table: Term, key: ast.expr, value: ast.expr) -> None:
        index, item = self.operands([key, value])
        self.emit(Assign([self.cell(table, index)], [item]))

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Term:
        if isinstance(node, ast.DictComp):
            result = self.store("table", self.operation("dict"))
            comprehension(self, node, partial(self._put, result, node.key, node.value))
            return result
        empty, method = ("set", ".add") if isinstance(node, ast.SetComp) else ("list", ".append")
        result = self.store("items", self.operation(empty))

        def add() -> None:
            with self.step(f"collect {self.source.quote(node.elt)}"):
                self.operation(method, result, self.term(node.elt))

        comprehension(self, node, add)
        return result


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)
