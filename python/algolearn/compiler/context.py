"""The state of lowering one function: its statements so far, its temporaries and its scopes.

Lowering an expression has two parts. Whatever calls, branches or mutates becomes statements at
once. What is left is a term, to be computed later. So if a later operand makes statements, the
terms of the earlier ones are first kept in temporaries, which gives Python's order of evaluation.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from numbers import Number
from types import ModuleType
from typing import TypeVar

import numpy as np

from algolearn.compiler.flat_code import Assign, Effect, JumpLabel, Statement
from algolearn.compiler.source import UNDEFINED, look_up
from algolearn.compiler.unit import Routine, Unit, fresh_name
from algolearn.errors import AlgolearnError
from algolearn.ir.expressions import (
    BINARY_OPERATORS,
    UNARY_OPERATORS,
    Constant,
    Operation,
    Term,
    Variable,
    is_pure,
)
from algolearn.ir.library import LIBRARY, MUTATES, PYTHON_TYPES
from algolearn.ir.origins import Origin
from algolearn.ir.types import type_of

Result = TypeVar("Result")
Scopes = tuple[Mapping[str, Variable], ...]
Operand = ast.expr | Callable[[], Term]

_FOLDED = {*BINARY_OPERATORS.values(), *UNARY_OPERATORS.values(), "operator.index", "float", "ord"}
# Folding may pass through integers larger than the machine's, as in 2**64 - 2**63 - 1.
_FOLDED_BITS = 1024


class Refusal(Exception):
    """The construct is outside the subset. Lowering notes it and goes on, to find the others."""

    def __init__(self, node: ast.AST, problem: str) -> None:
        self.node, self.problem = node, problem


class LoweringContext(ABC):
    """Subclasses lower expressions, so the files that lower their parts need not import them."""

    def __init__(self, unit: Unit, routine: Routine) -> None:
        self.unit, self.routine, self.source = unit, routine, routine.source
        self.statements = routine.statements
        self.temporaries: list[str] = []
        self.scopes: Scopes = ()
        self.begin(routine.tree, "")

    @abstractmethod
    def term(self, node: ast.expr) -> Term:
        """Lower an expression."""

    @abstractmethod
    def collected(self, node: ast.expr) -> Term:
        """Lower an expression whose items are wanted. What only a loop can read becomes a list."""

    @abstractmethod
    def searched(self, node: ast.expr) -> Term:
        """Lower the right side of `in`."""

    def begin(self, node: ast.stmt, text: str) -> None:
        """Mark what is emitted from here on as part of this statement."""
        self.origin = Origin((self.routine.name, node.lineno, node.col_offset), text)
        self.line = self.source.line(node)

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        """Mark what the block emits as a step of its own within the current statement."""
        outer = self.origin
        self.origin = Origin(outer.statement, text)
        yield
        self.origin = outer

    def emit(self, *statements: Statement) -> None:
        for statement in statements:
            statement.origin, statement.line = self.origin, self.line
            self.statements.append(statement)

    def label(self) -> JumpLabel:
        self.emit(label := JumpLabel())
        return label

    def apart(self, lower: Callable[[], Result]) -> tuple[list[Statement], Result]:
        """Lower something into a list of its own, for the caller to place."""
        outer, self.statements = self.statements, []
        try:
            return self.statements, lower()
        finally:
            self.statements = outer

    def operands(self, operands: Sequence[Operand]) -> list[Term]:
        """Terms whose values are as if computed from left to right."""
        parts = [
            self.apart(operand if callable(operand) else partial(self.term, operand))
            for operand in operands
        ]
        last = max((i for i, (statements, _) in enumerate(parts) if statements), default=0)
        terms = []
        for i, (statements, term) in enumerate(parts):
            self.statements += statements
            terms.append(self.keep(term) if i < last else term)
        return terms

    def temporary(self, role: str) -> Variable:
        self.temporaries.append(self.routine.register(f"{role}@{len(self.temporaries)}"))
        return Variable(self.temporaries[-1], line=self.line)

    def store(self, role: str, term: Term) -> Variable:
        """The term's value now, in a new temporary."""
        temporary = replace(self.temporary(role), text=term.text)
        self.emit(Assign([temporary], [term]))
        return temporary

    def is_fixed(self, term: Term) -> bool:
        """Whether nothing within one expression can change which value the term has."""
        if isinstance(term, Variable):
            return term.name.partition(".")[2] not in self.unit.owner(term.name).volatile
        return isinstance(term, Constant)

    def keep(self, term: Term) -> Term:
        """Compute the value now, for use after something else has run."""
        if self.is_fixed(term):
            return term
        with self.step(f"keep {term.text or 'a value'}"):
            return self.store("value", term)

    def repeatable(self, term: Term) -> Term:
        """The term in a form that may be computed any number of times."""
        return term if is_pure(term) else self.keep(term)

    def constant(self, value: object) -> Constant:
        return Constant(value, line=self.line)

    def operation(self, function: str, *operands: Term, node: ast.AST | None = None) -> Term:
        """A function of the library on these terms. One that mutates runs at once."""
        line = self.source.line(node) if node else self.line
        values = [operand.value for operand in operands if isinstance(operand, Constant)]
        if len(values) == len(operands) and (folded := _fold(function, values)):
            return replace(folded, line=line)
        term, entry = Operation(function, operands, line=line), LIBRARY[function]
        if entry.result in "nx":
            self.emit(Effect(term))
            return self.constant(None)
        return self.store("result", term) if entry.effect == MUTATES else term

    def cell(self, container: Term, index: Term) -> Operation:
        """`container[index]`, to read or to assign to."""
        return Operation("load_cell", (container, index), line=self.line)

    def has_type(self, term: Term, *types: type) -> Term:
        mask = sum(1 << PYTHON_TYPES.index(own) for own in types)
        return self.operation("has_type", term, self.constant(mask))

    @contextmanager
    def within(self, scopes: Scopes) -> Iterator[None]:
        outer, self.scopes = self.scopes, scopes
        try:
            yield
        finally:
            self.scopes = outer

    def new_scope(self, names: Sequence[str]) -> Scopes:
        """The present scopes, and within them one in which these names are new variables."""
        routine, scope = self.routine, {}
        for name in dict.fromkeys(names):
            own = fresh_name(name, [*routine.variables, *routine.private, *routine.nested])
            routine.private.append(own)
            scope[name] = Variable(routine.register(own), line=self.line)
        return (*self.scopes, scope)

    def meaning(self, node: ast.expr) -> object:
        """What a name, or a module's attribute, stands for.

        That is a Variable, a nested Routine, an object from outside, or UNDEFINED. For any other
        expression it is the node itself.
        """
        match node:
            case ast.Name():
                return self._look_up(node)
            case ast.Attribute(owner, name) if isinstance(
                module := self.meaning(owner), ModuleType
            ):
                return self.unit.bind((module, name), lambda: getattr(module, name, UNDEFINED))
        return node

    def _look_up(self, node: ast.Name) -> object:
        name, line = node.id, self.source.line(node)
        for scope in reversed(self.scopes):
            if name in scope:
                return replace(scope[name], line=line)
        routine: Routine | None = self.routine
        while routine:
            if name in routine.nested:
                return routine.nested[name]
            if name in routine.variables:
                return Variable(routine.register(name), line=line)
            if name in routine.imports:
                return routine.imports[name]
            routine = routine.parent
        plain = self.routine.plain
        return self.unit.bind((plain, name), lambda: look_up(plain, name))

    def undefined(self, node: ast.expr) -> Refusal:
        problem = f"{ast.unparse(node)} is not defined"
        self.unit.undefined.add(problem)
        return Refusal(node, problem)

    def outside_constant(self, node: ast.AST, name: str, value: object) -> Constant:
        """A copy of a module's constant, or of a default value."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray | range):
            raise Refusal(node, f"{name} is a {type(value).__name__}; make it a list")
        try:
            if type(value) is not int:
                type_of(value)
        except AlgolearnError as error:
            raise Refusal(node, f"{name} cannot be a constant: {error}") from None
        # A set prints in an order that may differ from one process to the next.
        shown = sorted(map(repr, value)) if isinstance(value, set) else value
        self.unit.constants.append(f"{name} = {shown!r}")
        return Constant(self.unit.copy_of(value), line=self.source.line(node))


def _fold(function: str, values: list[object]) -> Constant | None:
    if function == "make_tuple":
        return Constant(tuple(values))
    if function not in _FOLDED:
        return None
    if function not in ("float", "ord") and not all(isinstance(x, Number) for x in values):
        return None
    integers = [abs(x) for x in values if isinstance(x, int)]
    if any(x.bit_length() > _FOLDED_BITS for x in integers):
        return None
    if function in ("power", "shift_left") and abs(values[1]) > _FOLDED_BITS:  # type: ignore[arg-type]
        return None
    with suppress(ArithmeticError, TypeError, ValueError):
        if isinstance(result := LIBRARY[function].definition(*values), int | float):
            return Constant(result)
    return None
