"""Writes a transducer as a module that defines `recovered` and `run`.

`recovered` takes the memory and the inputs, and gives the outputs and the next memory. With no
memory it is a plain function. `run` is the loop around it, which takes and yields dicts. A rival
that only a whole run can tell from the program is run beside it there.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from algolearn.ir.expressions import Constant, Variable, variables
from algolearn.recovery.statements import (
    Assignment,
    IfStatement,
    ReturnStatement,
    Statement,
    refusal,
    terms_of,
)
from algolearn.recovery.transducer import Transducer, assign, reason_of
from algolearn.recovery.write.preamble import Preamble
from algolearn.recovery.write.printing import Printer, identifiers
from algolearn.recovery.write.rewriting import rewritten_body
from algolearn.recovery.write.simplification import simplify
from algolearn.recovery.write.source import Source
from algolearn.recovery.write.usage import Usage
from algolearn.synthesis.terms.building import tupled

_RESERVED = ("recovered", "run", "row", "rows", "inputs", "round", "abs", "seconds")
_SECONDS = """def seconds(date):
    moment = datetime.fromisoformat(str(date))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()"""


@dataclass(frozen=True)
class Interface:
    """How the rows that `run` takes and yields stand to the program's variables."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # The inputs that are dates, and those that some rows lack.
    dates: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    # For each further parameter, the output that a run's first row gives for it.
    firsts: Mapping[str, str] = field(default_factory=dict)
    # The outputs that the log rounds, with their decimals.
    rounded: Mapping[str, int] = field(default_factory=dict)
    # If the log rounds the inputs too, how much further such an output may be off.
    slack: Mapping[str, float] = field(default_factory=dict)
    # The variables that hold a list or a text.
    containers: frozenset[str] = frozenset()
    # With this, `recovered` is rewritten to read well, and laid out by the values of its `labels`.
    usage: Usage | None = None
    labels: tuple[str, ...] = ()

    def parameters(self, program: Transducer) -> tuple[str, ...]:
        return (*(x.name for x in program.memory), *self.inputs, *self.firsts)


def transducer_source(
    program: Transducer,
    interface: Interface,
    rivals: Sequence[tuple[Transducer, str]] = (),
    refusal: str = "",
) -> Source:
    """Each rival comes with the reason to refuse. With a `refusal`, all inputs are refused."""
    text = _Writer(program, interface, rivals, refusal).text()
    return Source(text, dict(sorted(_guards(text))))


def _guards(text: str) -> Iterator[tuple[int, Statement]]:
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.If(body=[ast.Raise(ast.Call(args=[ast.Constant(str() as reason)]))]):
                yield node.lineno, IfStatement(None, [refusal(reason)])


@dataclass(frozen=True)
class _Writer:
    program: Transducer
    interface: Interface
    rivals: Sequence[tuple[Transducer, str]]
    refusal: str

    @cached_property
    def _statements(self) -> list[Statement]:
        programs = [self.program, *(x for x, _ in self.rivals)]
        starts = (assign(y.name, y.initial) for x in programs for y in x.memory if y.initial)
        return [*self._main_body, *starts, *(y for x in programs for y in (*x.before, *x.after))]

    @cached_property
    def _main_body(self) -> list[Statement]:
        face, body = self.interface, self._body(self.program)
        if face.usage is None or self.refusal:
            return body
        parameters = face.parameters(self.program)
        return rewritten_body(body, parameters, face.usage, face.labels, face.outputs)

    @cached_property
    def _preamble(self) -> Preamble:
        return Preamble(self._statements, ["datetime"] if self.interface.dates else [])

    @cached_property
    def _scalars(self) -> Usage:
        """The kinds that the interface knows are not those of a rival's variables."""
        programs = [self.program, *(x for x, _ in self.rivals)]
        names = {y for x in programs for y in (*x.names, *x.given)}
        return Usage.of_scalars(names - self.interface.containers)

    @cached_property
    def _printer(self) -> Printer:
        face, preamble = self.interface, self._preamble
        own = [*face.inputs, *face.outputs, *face.parameters(self.program)]
        own += [*variables(*terms_of(self._statements)), *(f"<rival_{x}>" for x in face.outputs)]
        rivals = (f"{x}_{k}" for k in range(1, len(self.rivals) + 1) for x in ("rival", "memory"))
        names = identifiers(own, {*_RESERVED, *preamble.names, *rivals})
        return Printer(names, self._scalars, preamble.constants)

    def _names(self, names: Sequence[str]) -> str:
        return ", ".join(self._printer.names[x] for x in names)

    def text(self) -> str:
        functions = [self._function("recovered", self.program, self._main_body)]
        functions += [
            self._function(f"rival_{k}", x, self._body(x))
            for k, (x, _) in enumerate(self.rivals, 1)
            if not self._steps_alike(x)
        ]
        functions += [_SECONDS] if self.interface.dates else []
        return self._preamble.module([*functions, "\n".join(self._run())])

    def _steps_alike(self, rival: Transducer) -> bool:
        own, rival = self.program.unguarded(), rival.unguarded()
        return (rival.before, rival.after) == (own.before, own.after)

    def _body(self, program: Transducer) -> list[Statement]:
        results = [*self.interface.outputs, *(x.name for x in program.memory)]
        body: list[Statement] = [*program.before, *program.after]
        if len(results) == 1:
            body = [*body[:-1], *_returning(body[-1], results[0])]
        else:
            body.append(ReturnStatement(tupled([Variable(x) for x in results])))
        return simplify(body, self._scalars)

    def _function(self, name: str, program: Transducer, body: Sequence[Statement]) -> str:
        lines = [f"def {name}({self._names(self.interface.parameters(program))}):"]
        if self.refusal:
            lines.append(f"    raise NotImplementedError({self.refusal!r})")
        return "\n".join([*lines, *self._printer.body(body)])

    def _run(self) -> Iterator[str]:
        face, printer = self.interface, self._printer
        memory = [x.name for x in self.program.memory]
        yield "def run(rows):"
        yield from (
            f"    {printer.names[x.name]} = {printer.term(x.initial)}" for x in self.program.memory
        )
        for k, (rival, _) in enumerate(self.rivals, 1):
            yield f"    memory_{k} = [{', '.join(printer.term(x.initial) for x in rival.memory)}]"
        yield "    for row in rows:"
        read = [*map(self._read, face.inputs), *(f"row.get({x!r})" for x in face.firsts.values())]
        if self.rivals:
            yield f"        inputs = [{', '.join(read)}]"
            read = ["*inputs"]
        arguments = ", ".join([*(printer.names[x] for x in memory), *read])
        yield f"        {self._names([*face.outputs, *memory])} = recovered({arguments})"
        others = [f"<rival_{x}>" for x in face.outputs]
        for k, (rival, reason) in enumerate(self.rivals, 1):
            function = "recovered" if self._steps_alike(rival) else f"rival_{k}"
            yield f"        {self._names(others)}, *memory_{k} = {function}(*memory_{k}, *inputs)"
            yield f"        if {' or '.join(map(self._differs, face.outputs, others))}:"
            yield f"            raise NotImplementedError({reason!r})"
        yield f"        yield {{{', '.join(f'{x!r}: {self._shown(x)}' for x in face.outputs)}}}"

    def _read(self, name: str) -> str:
        value = f"row.get({name!r})" if name in self.interface.optional else f"row[{name!r}]"
        return f"seconds({value})" if name in self.interface.dates else value

    def _shown(self, name: str) -> str:
        own, decimals = self._printer.names[name], self.interface.rounded.get(name)
        return own if decimals is None else f"round({own}, {decimals})"

    def _differs(self, name: str, other: str) -> str:
        own, rival = self._printer.names[name], self._printer.names[other]
        if (decimals := self.interface.rounded.get(name)) is None:
            return f"{rival} != {own}"
        return f"abs({rival} - {own}) > {Constant(0.5 / 10**decimals)}"


def _returning(statement: Statement, name: str) -> list[Statement]:
    """The last statement of a function that has one result, with `return` for each assignment."""
    match statement:
        case Assignment(Variable(target), value) if target == name:
            return [ReturnStatement(value)]
        case IfStatement(test, body, otherwise) if otherwise and not reason_of(statement):
            arms = ([*x[:-1], *_returning(x[-1], name)] for x in (body, otherwise))
            return [IfStatement(test, *arms)]
    return [statement, ReturnStatement(Variable(name))]
