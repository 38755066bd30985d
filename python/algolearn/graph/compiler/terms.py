"""Terms, and the registers of one function that they are stored in.

An expression compiles in two parts. Its calls and branches become nodes at once. What is left is a
term: straight code that pushes the value. So the stack is empty at every call, and the operand of a
condition can serve as a property.
"""

import ast
from dataclasses import dataclass

from algolearn.errors import CompileError
from algolearn.graph.algebra import Code, Instruction, Origin
from algolearn.graph.compiler.source import text_of
from algolearn.graph.compiler.unit import Function, Unit


@dataclass(frozen=True)
class Term:
    code: Code
    node: ast.AST
    register: str | None = None  # Set if the term is just this register's value.
    constant: int | None = None
    array: bool = False
    boolean: bool = False

    @property
    def fixed(self) -> bool:
        """Whether no call can change its value. A callee cannot assign to its caller's names."""
        return self.register is not None or self.constant is not None

    @property
    def repeatable(self) -> bool:
        return all(step.op != "allocate" for step in self.code)


class Frame:
    def __init__(self, unit: Unit, function: Function) -> None:
        self.unit, self.function = unit, function
        self.facts, self.builder, self.source = unit.facts, unit.builder, function.source
        self.temporaries: list[str] = []
        self._numbers = {node: i for i, node in enumerate(self.source.nodes)}

    def error(self, node: ast.AST, problem: str) -> CompileError:
        return self.source.error(node, problem)

    def begin(self, node: ast.stmt, text: str) -> None:
        """Mark what is emitted from here on as part of this statement."""
        self.builder.origin = Origin((self.function.name, node.lineno, node.col_offset), text)

    def op(self, node: ast.AST, op: str, argument: int | str | None = None) -> Instruction:
        return Instruction(op, argument, self.source.line(node))

    def constant(self, node: ast.AST, value: int) -> Term:
        code = (self.op(node, "push", int(value)),)
        return Term(code, node, constant=int(value), boolean=isinstance(value, bool))

    def zero(self, node: ast.AST, register: str) -> Code:
        """Code that pushes 0 or the empty array, whichever the register can hold."""
        zero = self.op(node, "push", 0)
        return (zero, zero, self.op(node, "allocate")) if register in self.facts.arrays else (zero,)

    def load(self, node: ast.AST, register: str) -> Term:
        code: Code = (self.op(node, "load", register),)
        if register in self.facts.unsure:
            flag = self.op(node, "load", self._flag(register))
            code = (flag, self.op(node, "require", "unbound"), *code)
        return self.held(node, register, code)

    def held(self, node: ast.AST, register: str, code: Code = ()) -> Term:
        array, number = register in self.facts.arrays, register in self.facts.numbers
        return Term(code, node, register, array=array, boolean=not (array or number))

    def variable(self, node: ast.AST, name: str) -> Term:
        register = self.function.register(name)
        if register not in self.builder.assigned:
            self.facts.unsure.add(register)
        return self.load(node, register)

    def pop_into(self, register: str, term: Term, node: ast.AST) -> None:
        """Store the top of the stack, which is the term's value."""
        self.flow(term, register, node)
        self.builder.emit(self.op(node, "store", register))
        if register in self.facts.unsure:
            flag = self._flag(register)
            self.builder.emit(self.op(node, "push", 1), self.op(node, "store", flag))
        self.builder.assigned |= {register}

    def store(self, register: str, term: Term) -> Term:
        self.builder.emit(*term.code)
        self.pop_into(register, term, term.node)
        return self.load(term.node, register)

    def temporary(self, node: ast.AST, role: str) -> str:
        """A register for this node alone, with the same name in every pass."""
        register = self.function.register(f"{role}@{self._numbers[node]}")
        self.temporaries.append(register)
        return register

    def freeze(self, term: Term) -> Term:
        """Compute the value now, for use after something else has run."""
        if term.fixed:
            return term
        with self.builder.step(f"keep {self.source.quote(term.node)}"):
            return self.store(self.temporary(term.node, "value"), term)

    def flow(self, term: Term, register: str, node: ast.AST) -> None:
        """Note that the register, or result, takes the term's value."""
        if term.array:
            self.facts.arrays.add(register)
        elif register in self.facts.arrays:
            if not term.register:
                raise self.error(
                    node, f"{text_of(term.node)} is an integer, but an array is needed"
                )
            self.facts.arrays.add(term.register)
        if not term.boolean:
            self.facts.numbers.add(register)

    def integer(self, term: Term) -> Term:
        if term.array:
            raise self.error(term.node, f"{text_of(term.node)} is an array, not an integer")
        if term.register:
            self.facts.integers.add(term.register)
        return term

    def array(self, term: Term) -> Term:
        if term.register:
            self.facts.arrays.add(term.register)
        elif not term.array:
            raise self.error(term.node, f"{text_of(term.node)} is an integer, not an array")
        return term

    def feature(self, term: Term, name: str | None = None) -> str:
        owner = self.function if term.constant is None else None
        return self.unit.property(term.code, owner, name or text_of(term.node))

    def _flag(self, register: str) -> str:
        return self.function.register(register.removeprefix(f"{self.function.name}.") + "@bound")
