"""Computation graphs (thesis, Definition 2.1.7).

A graph is a program as a state machine. Each node is a state. It either runs an operation and has
one successor, or has several edges, of whose predicates exactly one holds. Predicates do not read
memory themselves: they compare properties, which are named pieces of code that do.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from algolearn.errors import GraphError
from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.exclusivity import counterexample
from algolearn.ir.expressions import ALWAYS, Predicate, conditions_of, holds, sides, variables
from algolearn.ir.origins import Line
from algolearn.ir.types import BOOLEAN, INTEGER, KINDS, fits


@dataclass(frozen=True)
class Property:
    """A value read from memory. Traces have a column of integers or reals for a feature.

    Where its code fails or gives no number, traces show 0. A predicate sees the fault or the value
    itself, unless the property is `total`.
    """

    code: Code
    feature: bool = True
    total: bool = False
    real: bool = False


@dataclass(frozen=True)
class Edge:
    target: int
    predicate: Predicate = ALWAYS


@dataclass(frozen=True)
class Box:
    """A black box: the hidden nodes behind a state, which act as its one operation."""

    name: str
    exit: int


@dataclass(frozen=True)
class Node:
    """A state, with its operation and the edges that leave it.

    A forced node has several successors but no decision to learn: it returns to a caller, or
    skips a call that short-circuiting rules out. A hidden node lies inside a black box, so the
    machine runs it, but no trace shows it.
    """

    operation: Code = ()
    edges: tuple[Edge, ...] = ()
    forced: bool = False
    line: Line | None = field(default=None, compare=False, repr=False)
    function: str = field(default="", compare=False, repr=False)
    box: Box | None = None
    hidden: bool = False

    @property
    def successors(self) -> tuple[int, ...]:
        return tuple(edge.target for edge in self.edges)

    @property
    def branching(self) -> bool:
        return len(self.edges) > 1 and not self.forced

    @property
    def conditions(self) -> list[Predicate]:
        """What to test, in order, to choose an edge. If all fail, the last edge is the one."""
        predicates = [edge.predicate for edge in self.edges]
        return conditions_of(predicates) or predicates[:-1]


@dataclass(frozen=True)
class Graph:
    """A computation graph over the algebra. Building one checks it.

    `registers` gives each register's kind: "i" for an integer, "b" for a truth value, "a" for a
    list of integers, or "v" for any value. `files` groups those that `save` and `restore` move
    together. A run starts with values of the kinds in `parameters` on the stack, and ends with
    those in `results`.
    """

    nodes: Mapping[int, Node]
    start: int
    terminal: int
    properties: Mapping[str, Property] = field(default_factory=dict)
    registers: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    parameters: str = ""
    results: str = ""

    def __post_init__(self) -> None:
        try:
            self._check_memory()
            self._check_ends()
            for state, node in self.nodes.items():
                try:
                    self._check_node(state, node)
                    self._check_hiding(state, node)
                except GraphError as error:
                    raise GraphError(f"node {state}: {error}") from None
        except RecursionError:
            raise GraphError("a predicate is nested too deeply") from None
        except (TypeError, AttributeError) as error:
            raise GraphError(f"a part of the graph has the wrong type: {error}") from error

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(name for name, entry in self.properties.items() if entry.feature)

    @cached_property
    def real(self) -> tuple[bool, ...]:
        """Which features are reals."""
        return tuple(self.properties[name].real for name in self.feature_names)

    @cached_property
    def visible(self) -> Mapping[int, Node]:
        """The nodes that traces show. A black box leads straight to its exit."""
        return {
            state: replace(node, operation=(), edges=(Edge(node.box.exit),)) if node.box else node
            for state, node in self.nodes.items()
            if not node.hidden
        }

    def inside(self, state: int) -> dict[int, Node]:
        """The hidden nodes that this state leads into."""
        found: dict[int, Node] = {}
        pending = list(self.nodes[state].successors)
        for inner in pending:
            if inner not in found and inner in self.nodes and self.nodes[inner].hidden:
                found[inner] = self.nodes[inner]
                pending += found[inner].successors
        return found

    @cached_property
    def branching_states(self) -> tuple[int, ...]:
        return tuple(state for state, node in self.nodes.items() if node.branching)

    @property
    def cyclomatic_complexity(self) -> int:
        """One more than the number of choices: a two-way branching state adds one."""
        return 1 + sum(len(self.nodes[state].edges) - 1 for state in self.branching_states)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what the graph does. Comments and line numbers do not change it."""
        # The names of hidden registers depend on the layout of the source.
        numbers = {name: f"r{i}" for i, name in enumerate(self.registers)}

        def word(step: Instruction) -> str:
            if step.op != "push":
                return f"{step.op} {numbers.get(step.argument, step.argument)}"
            return f"push {int(step.argument)}" if isinstance(step.argument, bool) else str(step)

        def words(code: Code) -> list[str]:
            return list(map(word, code))

        ends = [kinds.replace(BOOLEAN, INTEGER) for kinds in (self.parameters, self.results)]
        parts: list[object] = [self.start, self.terminal, *ends]
        for name, entry in self.properties.items():
            parts += [name, *words(entry.code)]
        for state, node in self.nodes.items():
            parts += [state, *words(node.operation), *node.conditions, *node.successors]
        return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"<Graph: {len(self.visible)} nodes, {len(self.branching_states)} branching>"

    def __str__(self) -> str:
        lines = []
        for state, node in self.visible.items():
            steps = [f"black box {node.box.name}"] if node.box else map(str, node.operation)
            lines.append(f"{state}: {'; '.join(steps)}".rstrip())
            tests = [f" if {condition}" for condition in node.conditions] + [""]
            lines += [
                f"    -> {to}{test}" for to, test in zip(node.successors, tests, strict=False)
            ]
        return "\n".join(lines)

    def _check_memory(self) -> None:
        if not {*self.registers.values(), *self.parameters, *self.results} <= set(KINDS):
            raise GraphError(f"a kind is none of {', '.join(KINDS)}")
        filed = [register for file in self.files.values() for register in file]
        if len(set(filed)) < len(filed) or not set(filed) <= set(self.registers):
            raise GraphError("register files must list known registers, each at most once")
        for name, entry in self.properties.items():
            try:
                self._check_code(entry.code)
            except GraphError as error:
                raise GraphError(f"property {name}: {error}") from None

    def _check_ends(self) -> None:
        if self.start not in self.nodes or self.terminal not in self.nodes:
            raise GraphError("the start or the terminal is not a node")
        if self.start == self.terminal:
            raise GraphError("the start and the terminal must differ")

    def _check_code(self, code: Code) -> None:
        for instruction in code:
            if not isinstance(instruction, Instruction):
                raise GraphError(f"{instruction!r} is not an Instruction")
            if instruction.op in ("load", "store") and instruction.argument not in self.registers:
                raise GraphError(f"there is no register {instruction.argument!r}")
            if instruction.op in ("save", "restore") and instruction.argument not in self.files:
                raise GraphError(f"there is no register file {instruction.argument!r}")

    def _check_hiding(self, state: int, node: Node) -> None:
        if node.hidden:
            if node.branching or node.box or state in (self.start, self.terminal):
                raise GraphError("a hidden node may not be a branching state, a box or an end")
        elif node.box:
            inside = self.inside(state)
            exits = {to for inner in (node, *inside.values()) for to in inner.successors}
            if len(node.edges) != 1 or exits - set(inside) != {node.box.exit}:
                raise GraphError("a black box must have one way in, and its exit as one way out")
        elif any(self.nodes[target].hidden for target in node.successors):
            raise GraphError("only a black box may lead to a hidden node")

    def _check_node(self, state: int, node: Node) -> None:
        if not isinstance(state, int) or not fits(state):
            raise GraphError("a state must be a 64-bit integer")
        self._check_code(node.operation)
        if state == self.terminal:
            if node.edges or node.operation:
                raise GraphError("the terminal may have neither a successor nor an operation")
            return
        if not node.edges:
            raise GraphError("it has no successor, and it is not the terminal")
        if len(node.edges) > 1 and node.operation:
            raise GraphError("a node with several successors may not have an operation")
        if len(set(node.successors)) < len(node.edges):
            raise GraphError("two of its edges lead to the same node")
        for edge in node.edges:
            if edge.target not in self.nodes:
                raise GraphError(f"an edge leads to {edge.target!r}, which is not a node")
            if edge.target == self.start:
                raise GraphError("an edge leads into the start")
            for name in variables(*sides(edge.predicate)):
                if name not in self.properties:
                    raise GraphError(f"there is no property {name!r}")
        reals = [name for name, entry in self.properties.items() if entry.real]
        values = counterexample([edge.predicate for edge in node.edges], reals)
        if values is not None:
            count = sum(holds(edge.predicate, values.__getitem__) for edge in node.edges)
            case = ", ".join(f"{name} = {value}" for name, value in values.items())
            when = f" when {case}" if case else ""
            raise GraphError(f"exactly one predicate must hold, but {count} do{when}")
