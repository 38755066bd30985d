"""Generates the stack instructions that compute a term, and allots the registers that they use.

A term's code pushes its operands and then calls its function. Types are known by now, so a check
or a conversion that they make needless is left out.
"""

from algolearn.compiler.inference import Types
from algolearn.compiler.unit import Unit
from algolearn.compiler.wide_integers import wide_function
from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.ir.origins import Line
from algolearn.ir.types import CHANGED_IN_PLACE, INTEGER, VALUE, WIDE, fits

# The containers that a loop must not change while it reads them.
_VERSIONED = {"deque", "dict", "set"}
# What each of these subtracts a wide integer from.
_FROM = {"negate": 0, "invert": -1}


class CodeGenerator:
    def __init__(self, unit: Unit, types: Types, unbound: set[str]) -> None:
        self._unit, self.types, self.unbound = unit, types, unbound
        # Each function's registers, in order of first use, with their kinds.
        self.files: dict[str, dict[str, str]] = {name: {} for name in unit.routines}

    def use(self, register: str, kind: str | None = None) -> str:
        file = self.files[self._unit.owner(register).name]
        file.setdefault(register, kind or self.types.kind(register))
        return register

    def spare(self, beside: str, role: str) -> str:
        """A new register for any value, in this function's file."""
        return self.use(f"{beside}.{role}@spare{len(self.files[beside])}", VALUE)

    def load(self, register: str, line: Line | None) -> Code:
        load = Instruction("load", self.use(register), line)
        if register not in self.unbound:
            return (load,)
        flag = Instruction("load", self._flag(register), line)
        return flag, Instruction("require", "unbound", line), load

    def store(self, register: str, line: Line) -> Code:
        store = Instruction("store", self.use(register), line)
        if register not in self.unbound:
            return (store,)
        return store, Instruction("push", 1, line), Instruction("store", self._flag(register), line)

    def _flag(self, register: str) -> str:
        return self.use(f"{register}@bound", INTEGER)

    def push(self, term: Term, widely: bool = False) -> Code:
        """Code that leaves the term's value on the stack. With `widely`, that may pass a word."""
        match term := self.simplified(term):
            case Variable(name):
                return self.load(name, term.line)
            case Constant(int(value)) if not fits(value) and not 0 < value <= 2**64:
                assert term.line
                self._unit.refuse(term.line, f"integer overflow: {value} needs over 64 bits")
                return (Instruction("push", 0, term.line),)
            case Constant(value):
                return (Instruction("push", value, term.line),)
        widely = widely or any(WIDE in self.types.names(x) for x in term.operands)
        if widely and (code := self._wide(term)):
            return code
        operands = [step for operand in term.operands for step in self.push(operand)]
        if term.function == "negate" and self.types.names(term) <= {"int"}:
            # Only a float has a zero with a sign.
            return (
                Instruction("push", 0, term.line),
                *operands,
                Instruction("subtract", None, term.line),
            )
        function = term.function
        if function == "add_in_place" and not self.mutates(term):
            function = "add"
        return *operands, Instruction.call(function, len(term.operands), term.line)

    def _wide(self, term: Operation) -> Code | None:
        """An operator on wide integers. Its operands may pass a word too: `crc ^ byte << 56`."""
        function, operands = term.function, term.operands
        if function in _FROM and self.types.names(term) <= {"int", WIDE}:
            function, operands = "subtract", (Constant(_FROM[function], line=term.line), *operands)
        if self.mutates(term) or not (wide := wide_function(function)):
            return None
        code = (step for operand in operands for step in self.push(operand, widely=True))
        return *code, Instruction(wide, None, term.line)

    def mutates(self, term: Term) -> bool:
        """Whether the term is an operator such as += that may change a container in place."""
        match term:
            case Operation("add_in_place" | "in_place", (target, _)):
                return bool(self.types.names(target) & CHANGED_IN_PLACE)
        return False

    def is_needless(self, term: Term) -> bool:
        """Whether computing the term, only to drop its value, can neither fail nor do anything."""
        match term:
            case Operation("check_version", (container, _)):
                return not self.types.names(container) & _VERSIONED
            case Variable(name):
                return name not in self.unbound
        return False

    def simplified(self, term: Term) -> Term:
        names = self.types.names
        match term:
            case Operation("operator.index", (value,)) if names(value) <= {"int"}:
                return self.simplified(value)
            case Operation("in_place", (_, result)) if not self.mutates(term):
                return result
            case Operation("iterable", (value,)) if names(value) <= {"list", "tuple", "str"}:
                return value
            case Operation("version", (value,)) if not names(value) & _VERSIONED:
                return Constant(0, line=term.line)
        return term
