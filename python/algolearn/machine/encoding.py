"""Turns a graph into the numbers that the C++ machine takes."""

from typing import Any

from algolearn import _machine
from algolearn.errors import GraphError
from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.expressions import (
    ALWAYS,
    And,
    Constant,
    Not,
    Or,
    Predicate,
    Term,
    Variable,
    subterms,
)
from algolearn.ir.graph import Graph, Node
from algolearn.ir.library import LIBRARY
from algolearn.ir.origins import Line
from algolearn.machine.jit.compiler import Compiler

# An instruction's opcode, argument, number of operands and site.
Encoded = tuple[int, int, int, int]

_OPCODES = {name: number for number, name in enumerate(_machine.OPCODES)}
_CALL = len(_OPCODES)
_FUNCTIONS = {name: number for number, name in enumerate(LIBRARY)}
_CAUSES = {name: number for number, name in enumerate(_machine.CAUSES)}


def encode_graph(graph: Graph, compiler: Compiler) -> tuple[_machine.Executable, list[Line | None]]:
    """The verified executable, and the source line of each site that its faults may name."""
    encoder = _Encoder(graph)
    try:
        return encoder.executable(compiler), list(encoder.sites)
    except _machine.InvalidGraph as error:
        raise GraphError(str(error)) from None
    except _machine.Fault:
        raise GraphError("a constant is too large, or has NaN as a key") from None
    except RecursionError:
        raise GraphError("a predicate is nested too deeply") from None
    except (KeyError, TypeError) as error:
        raise GraphError("a part of the graph has the wrong type") from error


class _Encoder:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.sites: dict[Line | None, int] = {None: 0}
        self._constants: list[object] = []
        # The registers of a file must be neighbours.
        filed = [register for file in graph.files.values() for register in file]
        self._registers = _numbered([*filed, *graph.registers])
        self._files, self._properties = _numbered(graph.files), _numbered(graph.properties)
        self._positions = _numbered(graph.nodes)

    def executable(self, compiler: Compiler) -> _machine.Executable:
        graph, registers = self._graph, self._registers
        return _machine.Executable(
            [
                (
                    state,
                    self._code(node.operation),
                    self._edges(node),
                    node.branching,
                    self._site(node.line),
                )
                for state, node in graph.nodes.items()
            ],
            self._positions[graph.start],
            self._positions[graph.terminal],
            [(self._code(x.code), x.feature, x.total, x.real) for x in graph.properties.values()],
            [(registers[file[0]] if file else 0, len(file)) for file in graph.files.values()],
            "".join(graph.registers[name] for name in registers),
            graph.parameters,
            graph.results,
            self._constants,
            compiler,
        )

    def _site(self, line: Line | None) -> int:
        return self.sites.setdefault(line, len(self.sites))

    def _code(self, code: Code) -> list[Encoded]:
        return list(map(self._instruction, code))

    def _instruction(self, step: Instruction) -> Encoded:
        site = self._site(step.line)
        match step.op:
            case "push":
                argument = len(self._constants)
                self._constants.append(step.argument)
            case "load" | "store":
                argument = self._registers[step.argument]
            case "save" | "restore":
                argument = self._files[step.argument]
            case "require":
                argument = _CAUSES[step.argument]
            case "pop" | "depth":
                argument = 0
            case function:
                return _CALL, _FUNCTIONS[function], step.operands, site
        return _OPCODES[step.op], argument, 0, site

    def _edges(self, node: Node) -> list[tuple[int, tuple[Any, ...]]]:
        tests = zip(node.successors, [*node.conditions, ALWAYS], strict=False)
        return [(self._positions[target], self._predicate(test)) for target, test in tests]

    def _predicate(self, test: Predicate) -> tuple[Any, ...]:
        match test:
            case And(parts) | Or(parts):
                return type(test).__name__.lower(), [self._predicate(part) for part in parts]
            case Not(part):
                return "not", [self._predicate(part)]
        site = self._site(test.line)
        left, right = ([self._step(x, site) for x in subterms(t)] for t in (test.left, test.right))
        return test.relation, left, right, site

    def _step(self, term: Term, site: int) -> Encoded:
        """The instruction for the top of a term, whose operands are on the stack."""
        match term:
            case Variable(name):
                return _OPCODES["read"], self._properties[name], 0, site
            case Constant(value):
                self._constants.append(value)
                return _OPCODES["push"], len(self._constants) - 1, 0, site
        return _CALL, _FUNCTIONS[term.function], len(term.operands), site


def _numbered(names: Any) -> dict[Any, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}
