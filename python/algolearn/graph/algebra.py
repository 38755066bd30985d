"""The sorting algebra (thesis 2.5.1): a stack, registers, saved register files and arrays.

`apply` is the definition of each instruction. The C++ machine is a fast form of the same thing.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from algolearn import _machine
from algolearn.errors import GraphError, RunError
from algolearn.limits import MAX_ARRAY_LENGTH, MAX_CALL_DEPTH, MAX_CELLS

OPCODES = {name: code for code, (name, _, _) in enumerate(_machine.INSTRUCTIONS)}
INTEGER, ARRAY = "i", "a"

ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.floordiv,
    "modulo": operator.mod,
    "minimum": min,
    "maximum": max,
}

_MESSAGES = {
    "overflow": "integer overflow: the result does not fit in 64 bits",
    "zero_division": "division by zero",
    "index": "index {value} is out of range for an array of length {length}",
    "empty_array": "min() or max() of an empty array",
    "unbound": "a variable is read before it has a value",
    "zero_step": "the step of range() is zero",
    "no_value": "a function returned None where a value is needed",
    "unsaved_file": "the register file to restore is not the one saved last",
    "step_limit": "the run took more than {value:,} steps, so the loop is endless or max_steps "
    "is too low",
    "depth_limit": f"calls are nested more than {MAX_CALL_DEPTH:,} deep, so the recursion is "
    "endless or too deep",
    "length_limit": f"an array of {{value:,}} cells is past the limit of {MAX_ARRAY_LENGTH:,}",
    "memory_limit": f"the run holds more than {MAX_CELLS:,} cells at once",
}


def fits(value: int) -> bool:
    """Whether the machine can hold this integer."""
    return -(2**63) <= value < 2**63


@dataclass(frozen=True)
class Line:
    """A line of source."""

    file: str
    number: int
    text: str

    def explain(self, problem: str) -> str:
        return f"{self.file}, line {self.number}: {problem}\n    {self.text}"


@dataclass(frozen=True, eq=False)
class Call:
    """One place where a function is called."""

    function: str
    text: str


@dataclass(frozen=True, eq=False)
class Origin:
    """The step of a source statement that an instruction belongs to.

    Most statements are one step. A call is two, the way in and the way back, which share `call`.
    """

    statement: tuple[str, int, int]  # The function, the line and the column.
    text: str
    call: Call | None = None


def fault(cause: str, line: Line | None, value: int = 0, length: int = 0) -> RunError:
    """The error for a run that stopped at this line."""
    problem = _MESSAGES[cause].format(value=value, length=length)
    return RunError(line.explain(problem) if line else problem, cause)


@dataclass(frozen=True)
class Instruction:
    """One operation of the algebra.

    `push` takes an integer, `load` and `store` the name of a register, `save` and `restore` the
    name of a register file, and `require` the cause to fail with.
    """

    op: str
    argument: int | str | None = None
    line: Line | None = field(default=None, compare=False, repr=False)
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) or self.op not in OPCODES:
            raise GraphError(f"unknown instruction {self.op!r}; there are {', '.join(OPCODES)}")
        if self.op == "push":
            valid = isinstance(self.argument, int) and fits(self.argument)
        elif self.op == "require":
            valid = isinstance(self.argument, str) and self.argument in _MESSAGES
        elif self.op in ("load", "store", "save", "restore"):
            valid = isinstance(self.argument, str)
        else:
            valid = self.argument is None
        if not valid:
            raise GraphError(f"{self.op} cannot take the argument {self.argument!r}")

    def __str__(self) -> str:
        return self.op if self.argument is None else f"{self.op} {self.argument}"


Code = tuple[Instruction, ...]


@dataclass(frozen=True)
class Configuration:
    """One value of the memory. An array is held as its position in `arrays`; 0 is the empty one."""

    stack: tuple[int, ...] = ()
    registers: Mapping[str, int] = field(default_factory=dict)
    saved: tuple[tuple[str, Mapping[str, int]], ...] = ()
    arrays: tuple[tuple[int, ...], ...] = ((),)


def apply(
    code: Iterable[Instruction], memory: Configuration, files: Mapping[str, tuple[str, ...]]
) -> Configuration:
    """The memory after the code has run. `files` lists the registers of each register file."""
    for instruction in code:
        memory = _apply_one(instruction, memory, files)
    return memory


def _apply_one(
    instruction: Instruction, memory: Configuration, files: Mapping[str, tuple[str, ...]]
) -> Configuration:
    op, name, line = instruction.op, str(instruction.argument), instruction.line
    kept = len(memory.stack) - len(_machine.INSTRUCTIONS[OPCODES[op]][1])
    if kept < 0:
        raise GraphError(f"{instruction} pops an empty stack")
    popped, memory = memory.stack[kept:], replace(memory, stack=memory.stack[:kept])

    def check(condition: object, cause: str, value: int = 0, length: int = 0) -> None:
        if not condition:
            raise fault(cause, line, value, length)

    def pushed(value: int) -> Configuration:
        check(fits(value), "overflow")
        return replace(memory, stack=(*memory.stack, value))

    def indexed(array: int, index: int) -> list[int]:
        cells = memory.arrays[array]
        check(-len(cells) <= index < len(cells), "index", index, len(cells))
        return list(cells)

    match op:
        case "push":
            return pushed(int(instruction.argument or 0))
        case "pop":
            return memory
        case "load":
            return pushed(memory.registers.get(name, 0))
        case "store":
            return replace(memory, registers={**memory.registers, name: popped[0]})
        case "negate":
            return pushed(-popped[0])
        case "absolute":
            return pushed(abs(popped[0]))
        case "length":
            return pushed(len(memory.arrays[popped[0]]))
        case "smallest" | "largest":
            check(memory.arrays[popped[0]], "empty_array")
            return pushed((min if op == "smallest" else max)(memory.arrays[popped[0]]))
        case "load_cell":
            return pushed(indexed(*popped)[popped[1]])
        case "store_cell":
            value, array, index = popped
            cells, arrays = indexed(array, index), list(memory.arrays)
            cells[index] = value
            arrays[array] = tuple(cells)
            return replace(memory, arrays=tuple(arrays))
        case "allocate":
            fill, length = popped
            check(length <= MAX_ARRAY_LENGTH, "length_limit", length)
            return replace(pushed(len(memory.arrays)), arrays=(*memory.arrays, (fill,) * length))
        case "require":
            check(popped[0], name)
            return memory
        case "depth":
            return pushed(len(memory.saved))
        case "save":
            check(len(memory.saved) < MAX_CALL_DEPTH, "depth_limit")
            copy = {register: memory.registers.get(register, 0) for register in files[name]}
            cleared = {**memory.registers, **dict.fromkeys(copy, 0)}
            return replace(memory, registers=cleared, saved=(*memory.saved, (name, copy)))
        case "restore":
            check(memory.saved and memory.saved[-1][0] == name, "unsaved_file")
            restored = {**memory.registers, **memory.saved[-1][1]}
            return replace(memory, registers=restored, saved=memory.saved[:-1])
        case _:
            check(op not in ("divide", "modulo") or popped[1], "zero_division")
            return pushed(ARITHMETIC[op](*popped))
