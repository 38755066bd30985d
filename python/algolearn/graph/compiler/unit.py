"""What the compiler knows of a program: its functions, registers and features."""

import ast
import inspect
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from types import FunctionType

from algolearn.graph.algebra import Code
from algolearn.graph.compiler.builder import Builder, Point
from algolearn.graph.compiler.source import Source, look_up, source_of
from algolearn.graph.compiler.subset import returned
from algolearn.graph.graph import Property


@dataclass
class Facts:
    """What one pass finds out and the next relies on. The sets only grow, so passes converge."""

    arrays: set[str] = field(default_factory=set)  # Registers and results that hold arrays.
    integers: set[str] = field(default_factory=set)  # Those that are used as integers.
    numbers: set[str] = field(default_factory=set)  # Those that hold more than True and False.
    unsure: set[str] = field(default_factory=set)  # Variables that may be read with no value.
    optional: set[str] = field(default_factory=set)  # Functions that may return None.

    def count(self) -> int:
        return sum(map(len, vars(self).values()))


@dataclass(frozen=True)
class Shape:
    """What a function returns, if not None."""

    count: int = 0
    is_tuple: bool = False

    def __str__(self) -> str:
        return f"a tuple of {self.count}" if self.is_tuple else ["None", "one value"][self.count]


@dataclass(eq=False)
class Function:
    name: str
    plain: FunctionType
    source: Source
    entry: Point = field(default_factory=lambda: Point(assigned=frozenset()))
    exit: Point = field(default_factory=Point)
    # Where each call goes on. The register `return_to` holds a position in this list.
    returns: list[Point] = field(default_factory=list)
    registers: dict[str, None] = field(default_factory=dict)

    def register(self, name: str) -> str:
        full = f"{self.name}.{name}"
        self.registers[full] = None
        return full

    def result(self, position: int) -> str:
        """The name under which the facts know one of the results."""
        return f"{self.name}:{position}"


def unused(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}#{number}"
    return candidate


class Compilable:
    """A callable that compiles as the plain function that it wraps."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function


class Unit:
    """One pass over a program and the helpers that it calls."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.builder = Builder()
        self.functions: list[Function] = []
        # The free names that the graph depends on, with their values.
        self.bindings: dict[tuple[FunctionType, str], object] = {}
        # Until all are known, a property goes by its position here.
        self._properties: dict[Code, tuple[int, Function | None, str, bool]] = {}

    def function(self, plain: FunctionType) -> Function:
        for function in self.functions:
            if function.plain is plain:
                return function
        name = unused(plain.__code__.co_name, [function.name for function in self.functions])
        self.functions.append(Function(name, plain, source_of(plain)))
        return self.functions[-1]

    def look_up(self, plain: FunctionType, name: str) -> object:
        return self.bindings.setdefault((plain, name), look_up(plain, name))

    def helper(self, plain: FunctionType, node: ast.AST | None) -> FunctionType | None:
        """The plain function that the node calls, if it is a call of one."""
        match node:
            case ast.Call(ast.Name(name)) if name not in source_of(plain).variables:
                value = self.look_up(plain, name)
                if isinstance(value, Compilable):
                    return value.function
                if inspect.isfunction(value):
                    return value
        return None

    def shape(self, plain: FunctionType) -> Shape:
        found, reached = Shape(), [plain]
        for function in reached:
            source = source_of(function)
            for node in source.nodes:
                if not isinstance(node, ast.Return) or not (value := returned(node)):
                    continue
                if helper := self.helper(function, value):
                    reached += [helper] * (helper not in reached)
                    continue
                shape = Shape(len(value.elts), True) if isinstance(value, ast.Tuple) else Shape(1)
                if found not in (Shape(), shape):
                    raise source.error(node, f"this returns {shape}, but another return {found}")
                found = shape
        return found

    def property(self, code: Code, owner: Function | None, name: str, feature: bool = True) -> str:
        entry = (len(self._properties), owner, name, feature)
        return str(self._properties.setdefault(code, entry)[0])

    def properties(self) -> dict[str, Property]:
        """The properties in order. A name says its function only if another function has it too."""
        users = Counter(name for _, name in {entry[1:3] for entry in self._properties.values()})
        named: dict[str, Property] = {}
        for code, (_, owner, name, feature) in self._properties.items():
            full = f"{owner.name}.{name}" if owner and users[name] > 1 else name
            named[unused(full, named)] = Property(code, feature)
        return named
