"""Turns graphs and arguments into the numbers that the C++ machine takes."""

import reprlib
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from algolearn import _machine
from algolearn.errors import GraphError, InputError, LimitError
from algolearn.graph.algebra import ARRAY, OPCODES, Code, Line
from algolearn.graph.graph import Graph, Node
from algolearn.graph.predicates import ALWAYS, And, Not, Or, Predicate
from algolearn.limits import MAX_ARRAY_LENGTH, check_memory


def encode_graph(graph: Graph) -> tuple[_machine.Executable, list[Line | None]]:
    """The verified executable, and the source line of each site that its faults may name."""
    sites: dict[Line | None, int] = {None: 0}
    # The registers of a file must be neighbours.
    filed = [register for file in graph.files.values() for register in file]
    registers = {name: i for i, name in enumerate(dict.fromkeys([*filed, *graph.registers]))}
    files = {name: i for i, name in enumerate(graph.files)}
    causes = {name: i for i, name in enumerate(_machine.CAUSES)}
    tables = {"load": registers, "store": registers, "save": files, "restore": files}
    tables["require"] = causes
    properties = {name: i for i, name in enumerate(graph.properties)}
    positions = {state: i for i, state in enumerate(graph.nodes)}

    def site(line: Line | None) -> int:
        return sites.setdefault(line, len(sites))

    def code(instructions: Code) -> list[tuple[int, int, int]]:
        return [
            (
                OPCODES[step.op],
                tables[step.op][step.argument]
                if isinstance(step.argument, str)
                else step.argument or 0,
                site(step.line),
            )
            for step in instructions
        ]

    def predicate(test: Predicate) -> tuple[Any, ...]:
        match test:
            case And(parts) | Or(parts):
                return type(test).__name__.lower(), [predicate(part) for part in parts]
            case Not(part):
                return "not", [predicate(part)]
        operands = [
            (False, properties[x]) if isinstance(x, str) else (True, x)
            for x in (test.left, test.right)
        ]
        return test.relation, *operands, site(test.line)

    def edges(node: Node) -> list[tuple[int, tuple[Any, ...]]]:
        tests = zip(node.successors, [*node.conditions, ALWAYS], strict=False)
        return [(positions[target], predicate(test)) for target, test in tests]

    try:
        executable = _machine.Executable(
            [
                (state, code(node.operation), edges(node), node.branching, site(node.line))
                for state, node in graph.nodes.items()
            ],
            positions[graph.start],
            positions[graph.terminal],
            [(code(entry.code), entry.feature, entry.total) for entry in graph.properties.values()],
            [(registers[file[0]] if file else 0, len(file)) for file in graph.files.values()],
            "".join(graph.registers[name] for name in registers),
            graph.parameters,
            graph.results,
        )
    except _machine.InvalidGraph as error:
        raise GraphError(str(error)) from None
    except RecursionError:
        raise GraphError("a predicate is nested too deeply") from None
    except TypeError as error:
        raise GraphError("a part of the graph has the wrong type") from error
    return executable, list(sites)


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


class InputList:
    """The arguments of consecutive runs, copied as they are added."""

    def __init__(self, kinds: str, names: Sequence[str]) -> None:
        self._kinds, self._names = kinds, names
        self._values = array("q")
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def size(self) -> int:
        """How many integers the arguments hold."""
        return len(self._values)

    def add(self, arguments: Sequence[object]) -> None:
        if len(arguments) != len(self._kinds):
            raise InputError(
                f"the program takes {len(self._kinds)} argument(s) ({', '.join(self._names)}), "
                f"but {len(arguments)} were given"
            )
        self._count += 1
        arrays: dict[int, int] = {}
        for position, (kind, value) in enumerate(zip(self._kinds, arguments, strict=True)):
            try:
                if kind != ARRAY:
                    self._values.append(value)  # type: ignore[arg-type]
                elif arrays.setdefault(id(value), position) != position:
                    # One list passed twice stays one array, as in Python.
                    self._values.append(-1 - arrays[id(value)])
                else:
                    self._add_array(value, self._names[position])
            except (TypeError, OverflowError):
                wanted = "a list of 64-bit integers" if kind == ARRAY else "a 64-bit integer"
                raise InputError(
                    f"argument {self._names[position]} must be {wanted}, not {reprlib.repr(value)}"
                ) from None

    def _add_array(self, value: object, name: str) -> None:
        if not isinstance(value, list | tuple | range | np.ndarray):
            raise TypeError
        if len(value) > MAX_ARRAY_LENGTH:
            raise LimitError(
                f"argument {name} has {len(value):,} cells; the limit is {MAX_ARRAY_LENGTH:,}"
            )
        check_memory(16 * (self.size + len(value)), "the inputs")
        self._values.append(len(value))
        self._values.extend(value.tolist() if isinstance(value, np.ndarray) else value)

    def native(self, first: int = 0) -> _machine.Inputs:
        """The inputs for the machine, as runs numbered from `first`."""
        values = np.frombuffer(self._values, np.int64)
        return _machine.ListedInputs(self._kinds, values, first, len(self))
