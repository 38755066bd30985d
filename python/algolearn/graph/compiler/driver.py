"""Compiles a function and its helpers into one graph, with a node for each stack instruction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import FunctionType

from algolearn.graph.algebra import ARRAY, INTEGER, Instruction
from algolearn.graph.compiler.source import look_up, source_of
from algolearn.graph.compiler.statements import Statements
from algolearn.graph.compiler.terms import Frame
from algolearn.graph.compiler.unit import Facts, Function, Shape, Unit
from algolearn.graph.graph import Graph
from algolearn.graph.predicates import Compare


@dataclass(frozen=True)
class Compiled:
    graph: Graph
    shape: Shape
    booleans: tuple[bool, ...]
    bindings: dict[tuple[FunctionType, str], object]
    # The parameters that count as integers only because the code does not show their kind.
    open: frozenset[str]
    # The lines of code of the function and its helpers.
    lines: int

    @property
    def current(self) -> bool:
        """Whether every constant and helper is still the one that was compiled."""
        return all(look_up(*name) is value for name, value in self.bindings.items())

    def returned(self, results: Sequence[object]) -> object:
        """What the plain function returns, given the stack at the terminal."""
        count = self.shape.count
        if not count or not all(results[count:]):
            return None
        values = [bool(x) if flag else x for x, flag in zip(results, self.booleans, strict=False)]
        return tuple(values) if self.shape.is_tuple else values[0]


def compile_function(plain: FunctionType, arrays: Iterable[str] = ()) -> Compiled:
    """`arrays` names parameters that are known to be arrays."""
    facts, known = Facts({f"{plain.__code__.co_name}.{name}" for name in arrays}), -1
    try:
        while facts.count() > known:
            known = facts.count()
            unit = Unit(facts)
            _lay_down(unit, plain)
    except RecursionError:
        source = source_of(plain)
        raise source.error(source.tree, "this function or a helper is nested too deeply") from None

    def kind(name: str) -> str:
        return ARRAY if name in facts.arrays else INTEGER

    main, shape = unit.functions[0], unit.shape(plain)
    results = [main.result(i) for i in range(shape.count + (main.name in facts.optional))]
    properties = unit.properties()
    names = list(properties)
    nodes = unit.builder.nodes(lambda position: names[int(position)])
    graph = Graph(
        nodes,
        start=0,
        terminal=len(nodes) - 1,
        properties=properties,
        registers={name: kind(name) for function in unit.functions for name in function.registers},
        files={function.name: tuple(function.registers) for function in unit.functions},
        parameters="".join(kind(main.register(p.arg)) for p in main.source.parameters),
        results="".join(map(kind, results)),
    )
    booleans = tuple(name not in facts.numbers for name in results[: shape.count])
    shown = facts.arrays | facts.integers
    unknown = frozenset(p.arg for p in main.source.parameters if main.register(p.arg) not in shown)
    lines = sum(function.source.code_lines for function in unit.functions)
    return Compiled(graph, shape, booleans, unit.bindings, unknown, lines)


def _lay_down(unit: Unit, plain: FunctionType) -> None:
    builder, main = unit.builder, unit.function(plain)
    line = builder.start.line = main.source.line(main.source.tree)
    parameters = {p.arg: main.register(p.arg) for p in main.source.parameters}
    unit.facts.numbers.update(parameters.values())
    builder.start.function = main.name
    Frame(unit, main).begin(main.source.tree, f"def {main.name}({', '.join(parameters)})")
    builder.emit(*(Instruction("store", name, line) for name in reversed(parameters.values())))
    builder.jump(main.entry)
    main.returns.append(builder.terminal)
    # The list grows as calls are found.
    for function in unit.functions:
        Statements(Frame(unit, function)).function()
    for function in unit.functions:
        _return_to_caller(unit, function)
    for name, register in parameters.items():
        if register in unit.facts.arrays:
            length = (Instruction("load", register), Instruction("length"))
            unit.property(length, main, f"len({name})")
    unit.property((Instruction("depth"),), None, "call_depth")


def _return_to_caller(unit: Unit, function: Function) -> None:
    builder = unit.builder
    Frame(unit, function).begin(function.source.tree, "return")
    builder.place(function.exit)
    if not builder.live or not function.returns:
        return
    conditions = []
    if len(function.returns) > 1:
        code = (Instruction("load", function.register("@return_to")),)
        place = unit.property(code, function, "@return_to", feature=False)
        conditions = [Compare(place, "==", i) for i in range(len(function.returns) - 1)]
    arms = builder.branch(conditions, function.source.line(function.source.tree), forced=True)
    for arm, target in zip(arms, function.returns, strict=True):
        builder.place(arm)
        builder.jump(target)
