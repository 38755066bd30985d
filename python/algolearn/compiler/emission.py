"""The last pass: turns typed flat code into a graph, with a node for each stack instruction.

A graph has no calls, so each function is emitted once. A caller saves the function's registers,
stores the number of its call site, and jumps to the entry. The exit is a forced branch on that
number, which leads back to the caller.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from algolearn.compiler.builder import GraphBuilder, PendingNode
from algolearn.compiler.codegen import CodeGenerator
from algolearn.compiler.features import FeatureTable
from algolearn.compiler.flat_code import (
    Assign,
    Branch,
    Choose,
    Clear,
    Effect,
    Invoke,
    Jump,
    JumpLabel,
    Raise,
    Require,
    Return,
    Settle,
    Statement,
    is_truth_test,
    registers_written,
    terms_read,
    tested,
)
from algolearn.compiler.unit import Routine, Unit
from algolearn.ir.algebra import Instruction
from algolearn.ir.expressions import (
    And,
    Compare,
    Constant,
    Not,
    Operation,
    Or,
    Predicate,
    Term,
    Variable,
    all_of,
    any_of,
    operations_in,
)
from algolearn.ir.graph import Graph
from algolearn.ir.library import LIBRARY
from algolearn.ir.origins import CallOrigin, Line, Origin, Spelling
from algolearn.ir.types import BOOLEAN, CONTAINERS, INTEGER, NUMBERS, VALUE

# The values that a condition may have, each with the predicate under which it does.
ValueCases = list[tuple[Predicate, Term]]


@dataclass
class _Ends:
    """Where a function starts and ends, and where each of its calls goes on."""

    entry: PendingNode = field(default_factory=PendingNode)
    exit: PendingNode = field(default_factory=PendingNode)
    # The register `@return_to` holds a position in this list.
    returns: list[PendingNode] = field(default_factory=list)


class GraphEmitter:
    def __init__(self, unit: Unit, codegen: CodeGenerator) -> None:
        self._unit, self._codegen, self._types = unit, codegen, codegen.types
        self._builder, self._features = GraphBuilder(), FeatureTable(codegen)
        self._labels: dict[JumpLabel, PendingNode] = defaultdict(PendingNode)
        self._ends: dict[str, _Ends] = defaultdict(_Ends)
        # The functions that are called, in the order of their first calls.
        self._called = self._reached()

    def graph(self) -> Graph:
        main, builder, codegen, features = (
            self._unit.main,
            self._builder,
            self._codegen,
            self._features,
        )
        line = builder.start.line = main.source.line(main.tree)
        builder.start.function = main.name
        self._begin(main, f"def {main.name}({', '.join(main.parameters)})")
        parameters = [codegen.use(main.register(name)) for name in main.parameters]
        builder.emit(*(Instruction("store", name, line) for name in reversed(parameters)))
        for _, statement in self._unit.setup.values():
            self._statement(main, statement)
        for routine in self._called:
            self._start_empty(routine, line, with_parameters=routine is not main)
        builder.jump(self._ends[main.name].entry)
        self._ends[main.name].returns.append(builder.terminal)
        for routine in self._called:
            self._routine(routine)
        for routine in self._called:
            self._return_to_caller(routine)

        features.function = main.name
        for name, register in zip(main.parameters, parameters, strict=True):
            if self._types.names(Variable(register)) & {*CONTAINERS, "str"}:
                features.add((Instruction("load", register), Instruction("length")), f"len({name})")
        features.add((Instruction("depth"),), "call_depth", own=False)
        properties = features.properties()
        names = list(properties)
        nodes = builder.nodes(lambda position: names[int(position)])
        files = {routine.name: codegen.files[routine.name] for routine in self._called}
        lasting = {register.name for register, _ in self._unit.setup.values()}
        return Graph(
            nodes,
            start=0,
            terminal=len(nodes) - 1,
            properties=properties,
            registers={name: kind for file in files.values() for name, kind in file.items()},
            files={
                name: tuple(x for x in file if x not in lasting) for name, file in files.items()
            },
            parameters="".join(map(self._types.kind, parameters)),
            results=self._types.result_kind(main) if main.returns_value else "",
        )

    def spellings(self) -> tuple[Spelling, ...]:
        """Of the features of `graph`."""
        return self._features.spellings()

    def _reached(self) -> list[Routine]:
        reached = [self._unit.main]
        for routine in reached:
            for statement in routine.statements:
                if isinstance(statement, Invoke):
                    callee = self._unit.routines[statement.callee]
                    if callee not in reached:
                        reached.append(callee)
        return reached

    def _start_empty(self, routine: Routine, line: Line, with_parameters: bool) -> None:
        """Let a list with truth values start empty, as one of integers does by its kind.

        Only a feature that computes with its length, such as `len(b)-1`, can tell.
        """
        parameters = [] if with_parameters else list(map(routine.register, routine.parameters))
        for register in self._measured(routine):
            if self._types.kind(register) == VALUE and register not in parameters:
                self._empty(register, line)

    def _measured(self, routine: Routine) -> list[str]:
        """The function's own lists of whole numbers whose length is an operand of an operation."""
        terms = (term for statement in routine.statements for term in terms_read(statement))
        operations = (operation for term in terms for operation in operations_in(term))
        registers = []
        for operand in (operand for x in operations for operand in x.operands):
            match operand:
                case Operation("length", (Variable(name),)) if self._is_whole_list(name):
                    registers.append(name)
        return [name for name in dict.fromkeys(registers) if self._unit.owner(name) is routine]

    def _is_whole_list(self, register: str) -> bool:
        names, held = self._types.names, Variable(register)
        cell = Operation("load_cell", (held, Constant(0)))
        # A helper that does not always return a value adds None to a type.
        return names(held) - {"none"} == {"list"} and names(cell) <= {"int", "bool", "none"}

    def _empty(self, register: str, line: Line) -> None:
        store = Instruction("store", self._codegen.use(register), line)
        self._builder.emit(*self._codegen.push(Operation("make_list", (), line=line)), store)

    def _begin(self, routine: Routine, text: str) -> None:
        self._features.function = routine.name
        tree = routine.tree
        self._builder.origin = Origin((routine.name, tree.lineno, tree.col_offset), text)

    def _routine(self, routine: Routine) -> None:
        self._begin(routine, "")
        for name in [*routine.variables, *routine.private]:
            register = self._codegen.use(routine.register(name))
            self._features.offer(Variable(register), name)
        self._builder.place(self._ends[routine.name].entry)
        for statement in routine.statements:
            self._builder.origin = statement.origin
            if not isinstance(statement, Branch | Choose | Settle):
                for term in terms_read(statement):
                    self._features.offer_cells(term)
            self._statement(routine, statement)
            for register in registers_written(statement):
                self._features.note_store(register)

    def _statement(self, routine: Routine, statement: Statement) -> None:
        builder, push, line = self._builder, self._codegen.push, statement.line
        match statement:
            case JumpLabel():
                self._labels[statement].line = line
                builder.place(self._labels[statement])
            case Jump(target):
                builder.jump(self._labels[target])
            case Branch(condition, yes, no, forced):
                arms = builder.branch([self._features.predicate(condition)], line, forced)
                for arm, label in zip(arms, (yes, no), strict=True):
                    builder.place(arm)
                    builder.jump(self._labels[label])
            case Assign():
                self._assign(routine, statement)
            case Effect(value) if not self._codegen.is_needless(value):
                builder.emit(*push(value))
                if not isinstance(value, Operation) or LIBRARY[value.function].result != "x":
                    builder.emit(Instruction("pop", None, line))
            case Require(value, cause):
                builder.emit(*push(value), Instruction("require", cause, line))
            case Raise(cause):
                builder.emit(Instruction("push", 0, line), Instruction("require", cause, line))
                # No run gets further, but a node needs a successor.
                self._leave(routine, Constant(0, line=line) if routine.returns_value else None)
            case Return(value):
                self._leave(routine, value)
            case Choose():
                self._choose(statement)
            case Settle(comparison, target):
                if answer := self._features.answer(comparison):
                    builder.emit(*answer[0], *self._codegen.store(target.name, line))
                    self._features.settled[id(comparison)] = target.name
            case Clear(registers):
                self._clear(routine, registers, line)
            case Invoke():
                self._invoke(statement)

    def _leave(self, routine: Routine, value: Term | None) -> None:
        if value:
            self._builder.emit(*self._codegen.push(value))
        self._builder.jump(self._ends[routine.name].exit)

    def _assign(self, routine: Routine, statement: Assign) -> None:
        emit, codegen, line = self._builder.emit, self._codegen, statement.line
        addresses = [
            [codegen.push(part) for part in target.operands]
            if isinstance(target, Operation)
            else []
            for target in statement.targets
        ]
        if codegen.mutates(statement.values[0]):
            # The change could move the cell, which Python has found before.
            for i, code in enumerate(addresses[0]):
                register = codegen.spare(routine.name, "address")
                emit(*code, *codegen.store(register, line))
                addresses[0][i] = codegen.load(register, line)
        # All values go on the stack, the first on top, before any target changes.
        emit(*(step for value in reversed(statement.values) for step in codegen.push(value)))
        for target, address in zip(statement.targets, addresses, strict=True):
            if isinstance(target, Variable):
                emit(*codegen.store(target.name, line))
            else:
                store = Instruction(target.function.replace("load", "store"), None, target.line)
                emit(*(step for code in address for step in code), store)

    def _clear(self, routine: Routine, registers: list[str], line: Line) -> None:
        for register in registers:
            kind = self._codegen.files[routine.name].get(register)
            if kind and self._types.names(Variable(register)) & NUMBERS:
                zero = Instruction("push", False if kind == BOOLEAN else 0, line)
                self._builder.emit(zero, Instruction("store", register, line))
            elif kind and self._is_whole_list(register):
                self._empty(register, line)

    def _choose(self, statement: Choose) -> None:
        """Each true value gets an arm of the branching state. The false ones share the last."""
        builder, line, end = self._builder, statement.line, PendingNode()
        whole = self._features.predicate(statement.condition)
        true, false = (self._by_value(cases) for cases in self._cases(statement.condition, line))

        def give(value: Term) -> None:
            with builder.step(f"({statement.text}) is {value.text or value}"):
                builder.emit(
                    *self._codegen.push(value), *self._codegen.store(statement.target.name, line)
                )
            builder.jump(end)

        tests = [test for test, _ in true] if len(true) > 1 else [whole]
        *arms, otherwise = builder.branch(tests, line, forced=False)
        for arm, (_, value) in zip(arms, true, strict=True):
            builder.place(arm)
            give(value)
        builder.place(otherwise)
        arms = builder.branch([test for test, _ in false[:-1]], line, forced=True)
        for arm, (_, value) in zip(arms, false, strict=True):
            builder.place(arm)
            give(value)
        builder.place(end)

    def _cases(self, condition: Predicate, line: Line) -> tuple[ValueCases, ValueCases]:
        """As in Python, the value of `and` and `or` is that of the operand computed last."""
        if isinstance(condition, And | Or):
            conjunction = isinstance(condition, And)
            passed: list[Predicate] = []
            ending: ValueCases = []
            for part in condition.parts:
                true, false = (
                    [(all_of([*passed, test]), value) for test, value in cases]
                    for cases in self._cases(part, line)
                )
                ending += false if conjunction else true
                test = self._features.predicate(part)
                passed.append(test if conjunction else Not(test))
            return (true, ending) if conjunction else (ending, false)
        yes: Term = Constant(True, line=line)
        no: Term = Constant(False, line=line)
        if isinstance(condition, Compare) and is_truth_test(condition):
            names = self._types.names(value := tested(condition))
            if names != {"bool"}:
                yes, no = value, Constant(0, line=line) if names <= {"int"} else value
        test = self._features.predicate(condition)
        return [(test, yes)], [(Not(test), no)]

    def _by_value(self, cases: ValueCases) -> ValueCases:
        tests: dict[Term, list[Predicate]] = defaultdict(list)
        for test, value in cases:
            tests[value].append(test)
        return [(any_of(own), value) for value, own in tests.items()]

    def _invoke(self, statement: Invoke) -> None:
        builder, codegen, line = self._builder, self._codegen, statement.line
        callee = self._unit.routines[statement.callee]
        ends, call = self._ends[callee.name], CallOrigin(callee.name, statement.text)
        parameters = [codegen.use(callee.register(name)) for name in callee.parameters]
        with builder.step(f"call {call.text}", call):
            builder.emit(*(step for term in statement.arguments for step in codegen.push(term)))
            builder.emit(Instruction("save", callee.name, line))
            builder.emit(*(Instruction("store", name, line) for name in reversed(parameters)))
            self._start_empty(callee, line, with_parameters=False)
            # `save` has zeroed the file, which is the number of the first place to return to.
            if ends.returns:
                builder.emit(Instruction("push", len(ends.returns), line))
                builder.emit(Instruction("store", self._return_register(callee), line))
        ends.returns.append(PendingNode(reached=True))
        builder.jump(ends.entry)
        builder.place(ends.returns[-1])
        with builder.step(f"back from {callee.name}", call):
            builder.emit(Instruction("restore", callee.name, line))
            if statement.result:
                builder.emit(*codegen.store(statement.result.name, line))

    def _return_register(self, routine: Routine) -> str:
        return self._codegen.use(routine.register("@return_to"), INTEGER)

    def _return_to_caller(self, routine: Routine) -> None:
        builder, ends = self._builder, self._ends[routine.name]
        self._begin(routine, "return")
        builder.place(ends.exit)
        if not builder.live:
            return
        conditions = []
        if len(ends.returns) > 1:
            code = (Instruction("load", self._return_register(routine)),)
            place = self._features.add(code, "@return_to", feature=False)
            conditions = [Compare(place, "==", i) for i in range(len(ends.returns) - 1)]
        arms = builder.branch(conditions, routine.source.line(routine.tree), forced=True)
        for arm, target in zip(arms, ends.returns, strict=True):
            builder.place(arm)
            builder.jump(target)
