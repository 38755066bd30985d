"""The algebra of graphs (after thesis 2.5.1): a stack, registers, saved register files, containers.

`apply` is the definition of each instruction. The C++ machine is a fast form of the same thing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from algolearn import _machine
from algolearn.errors import AlgolearnError, GraphError
from algolearn.ir.faults import MESSAGES, fault
from algolearn.ir.library import LIBRARY, WIDE_PREFIX
from algolearn.ir.origins import Line, Origin
from algolearn.ir.types import ARRAY, BOOLEAN, fits, type_of
from algolearn.limits import MAX_CALL_DEPTH

# `read` belongs to the machine's form of a predicate.
OPERATIONS = (*(name for name in _machine.OPCODES if name != "read"), *LIBRARY)

# These give an integer that was there before, however wide.
_PASSING_ON = {"load_cell", "in_place", "minimum", "maximum", "smallest", "largest", ".pop", ".get"}
_CAUSES: dict[type[Exception], str] = {
    ZeroDivisionError: "zero_division",
    OverflowError: "overflow",
    IndexError: "index",
    KeyError: "key",
    TypeError: "type",
    AttributeError: "type",
    ValueError: "value",
    RuntimeError: "changed",
}


@dataclass(frozen=True, eq=False)
class Instruction:
    """One operation of the algebra.

    `push` takes a constant, `load` and `store` the name of a register, `save` and `restore` the
    name of a register file, and `require` the cause to fail with. `pop` and `depth` take nothing.
    Any other instruction is a function of the library. It takes its number of operands, if that
    can vary.
    """

    op: str
    argument: Any = None
    line: Line | None = field(default=None, repr=False)
    origin: Origin | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) or self.op not in OPERATIONS:
            raise GraphError(f"unknown instruction {self.op!r}")
        if not self._is_valid():
            raise GraphError(f"{self.op} cannot take the argument {self.argument!r}")

    def _is_valid(self) -> bool:
        if self.op == "push":
            try:
                type_of(self.argument)
            except AlgolearnError:
                return False
            return True
        if self.op == "require":
            return isinstance(self.argument, str) and self.argument in MESSAGES
        if self.op in ("load", "store", "save", "restore"):
            return isinstance(self.argument, str)
        function = LIBRARY.get(self.op)
        if function and function.least < function.most:
            return type(self.argument) is int and function.least <= self.argument <= function.most
        return self.argument is None

    @classmethod
    def call(cls, function: str, operands: int, line: Line | None = None) -> "Instruction":
        entry = LIBRARY[function]
        return cls(function, operands if entry.least < entry.most else None, line)

    @property
    def operands(self) -> int:
        """How many values a function of the library takes from the stack."""
        return LIBRARY[self.op].least if self.argument is None else int(self.argument)

    # To Python, 1, 1.0 and True are equal, so instructions are compared as they print.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instruction) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        if self.op == "push":
            return f"push {self.argument!r}"
        return self.op if self.argument is None else f"{self.op} {self.argument}"


Code = tuple[Instruction, ...]


@dataclass(frozen=True)
class Configuration:
    """One value of the memory. It holds Python's own containers, which instructions change."""

    stack: tuple[Any, ...] = ()
    registers: Mapping[str, Any] = field(default_factory=dict)
    saved: tuple[tuple[str, Mapping[str, Any]], ...] = ()
    # What every register for a list holds until it is set. It must stay empty.
    unset: list[int] = field(default_factory=list, repr=False)


def apply(
    code: Iterable[Instruction],
    memory: Configuration,
    files: Mapping[str, tuple[str, ...]],
    kinds: Mapping[str, str],
) -> Configuration:
    """The memory after the code has run, given each file's registers and each register's kind."""
    stack, registers, saved = list(memory.stack), dict(memory.registers), list(memory.saved)

    def pop(count: int) -> list[Any]:
        if count > len(stack):
            raise GraphError(f"{step} pops an empty stack")
        return [stack.pop() for _ in range(count)][::-1]

    def check(condition: object, cause: str) -> None:
        if not condition:
            raise fault(cause, step.line)

    for step in code:
        argument = step.argument
        match step.op:
            case "push":
                stack.append(argument)
            case "pop":
                pop(1)
            case "load":
                unset = {ARRAY: memory.unset, BOOLEAN: False}.get(kinds[argument], 0)
                stack.append(registers.get(argument, unset))
            case "store":
                (registers[argument],) = pop(1)
            case "require":
                check(pop(1)[0], argument)
            case "depth":
                stack.append(len(saved))
            case "save":
                check(len(saved) < MAX_CALL_DEPTH, "depth_limit")
                held = [name for name in files[argument] if name in registers]
                saved.append((argument, {name: registers.pop(name) for name in held}))
            case "restore":
                check(saved and saved[-1][0] == argument, "unsaved_file")
                for name in files[argument]:
                    registers.pop(name, None)
                registers |= saved.pop()[1]
            case _:
                stack += _call(step, pop(step.operands))
                check(not memory.unset, "constant")
    return Configuration(tuple(stack), registers, tuple(saved), memory.unset)


def _call(step: Instruction, operands: list[Any]) -> list[Any]:
    """What the function pushes."""
    function = LIBRARY[step.op]
    try:
        result = function.definition(*operands)
    except tuple(_CAUSES) as error:
        cause = next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        raise fault(cause, step.line) from None
    is_made = step.op not in _PASSING_ON and not step.op.startswith(WIDE_PREFIX)
    if isinstance(result, int) and is_made and not fits(result):
        raise fault("overflow", step.line)
    return [] if function.result == "x" else [result]
