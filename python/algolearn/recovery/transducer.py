"""A program that answers each row of inputs with a row of outputs, and may remember earlier rows.

It is a list of definitions, one for each variable that is no input. A step first runs every
definition's `before`, in order, which gives the outputs. It then runs every `after`, last first, so
that each of those still sees the variables above it as the outputs did. A guard is a statement like
any other: an `if` around a refusal.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Operation, Term, Variable, variables
from algolearn.recovery.statements import (
    Assignment,
    IfStatement,
    RaiseStatement,
    Statement,
    mapped,
    nested,
    refusal,
    terms_of,
)
from algolearn.recovery.write.printing import Printer
from algolearn.synthesis.terms.building import free_variables, replaced
from algolearn.synthesis.terms.guarded_execution import define

Row = tuple[Any, ...]
Block = tuple[Statement, ...]


def assign(name: str, value: Term) -> Assignment:
    return Assignment(Variable(name), value)


def when(test: Term | None, *body: Statement, otherwise: Iterable[Statement] = ()) -> Block:
    """The body under an `if`, or as it is with no test."""
    return body if test is None else (IfStatement(test, body, tuple(otherwise)),)


def guard(test: Term, reason: str) -> IfStatement:
    return IfStatement(test, (refusal(reason),))


def reason_of(statement: Statement) -> str | None:
    """Why a guard refuses. Other statements have no reason."""
    match statement:
        case IfStatement(_, [RaiseStatement(_, reason)], []):
            return reason
    return None


def branches(name: str, value: Term) -> Block:
    """The assignment, with an `if` for each choice at the top of its value."""
    match value:
        case Operation("choose", (test, then, otherwise)):
            return when(test, *branches(name, then), otherwise=branches(name, otherwise))
    return (assign(name, value),)


def edited(block: Iterable[Statement], change: Callable[[Statement], Iterable[Statement]]) -> Block:
    """The block with what `change` gives in place of each statement, from the innermost out."""
    inner = (
        IfStatement(x.value, edited(x.body, change), edited(x.otherwise, change))
        if isinstance(x, IfStatement)
        else x
        for x in block
    )
    return tuple(y for x in inner for y in change(x))


@dataclass(frozen=True)
class Definition:
    """How a variable gets its value. With an `initial` value, it is memory: it outlasts the step.

    `meaning` completes a sentence that starts with the variable's name and "is".
    """

    name: str
    before: Block = ()
    after: Block = ()
    initial: Term | None = None
    meaning: str = ""

    @property
    def reads(self) -> tuple[str, ...]:
        terms = terms_of([*self.before, *self.after])
        return tuple(dict.fromkeys(x for term in terms for x in free_variables(term)))

    def edited(self, change: Callable[[Statement], Iterable[Statement]]) -> "Definition":
        return replace(self, before=edited(self.before, change), after=edited(self.after, change))

    def renamed(self, names: Mapping[str, str]) -> "Definition":
        changes: dict[Term, Term] = {Variable(x): Variable(y) for x, y in names.items()}
        before, after = (
            edited(mapped(x, lambda term: replaced(term, changes)), lambda x: [x])
            for x in (self.before, self.after)
        )
        return replace(self, name=names.get(self.name, self.name), before=before, after=after)


@dataclass(frozen=True)
class Transducer:
    """Whatever its definitions read and do not define is given with each row."""

    definitions: tuple[Definition, ...]

    def __getitem__(self, name: str) -> Definition:
        return next(x for x in self.definitions if x.name == name)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(x.name for x in self.definitions)

    @property
    def memory(self) -> tuple[Definition, ...]:
        return tuple(x for x in self.definitions if x.initial is not None)

    @property
    def given(self) -> tuple[str, ...]:
        read = dict.fromkeys(name for x in self.definitions for name in x.reads)
        return tuple(x for x in read if x not in self.names)

    @property
    def before(self) -> Block:
        return tuple(y for x in self.definitions for y in x.before)

    @property
    def after(self) -> Block:
        return tuple(y for x in reversed(self.definitions) for y in x.after)

    @property
    def guards(self) -> list[str]:
        return [reason for x in nested([*self.before, *self.after]) if (reason := reason_of(x))]

    def unguarded(self) -> "Transducer":
        def change(statement: Statement) -> list[Statement]:
            return [] if reason_of(statement) else [statement]

        return Transducer(tuple(x.edited(change) for x in self.definitions))

    def redefined(self, *definitions: Definition) -> "Transducer":
        new = {x.name: x for x in definitions}
        return Transducer(tuple(new.get(x.name, x) for x in self.definitions))

    def needed_for(self, names: Iterable[str]) -> "Transducer":
        """With only the definitions that these variables depend on."""
        reads, needed = {x.name: x.reads for x in self.definitions}, list(names)
        for name in needed:
            needed += [x for x in reads.get(name, ()) if x not in needed]
        return Transducer(tuple(x for x in self.definitions if x.name in needed))

    def runner(
        self, given: Sequence[str], shown: Sequence[str]
    ) -> Callable[[Iterable[Row]], Iterator[Row]]:
        """A generator: it takes a run's rows of the `given` variables, and yields the `shown`."""
        start = (y for x in self.memory if x.initial for y in _lines(assign(x.name, x.initial)))
        step = [
            *(line for x in self.before for line in _lines(x)),
            f"    shown = ({''.join(f'{_mangled(x)},' for x in shown)})",
            *(line for x in self.after for line in _lines(x)),
            "    yield shown",
        ]
        loop = f"for ({''.join(f'{_mangled(x)},' for x in given)}) in rows:"
        return define(["rows"], [*(x.lstrip() for x in start), loop, *step])


def _mangled(name: str) -> str:
    return f"v{name.encode(errors='backslashreplace').hex()}"


@lru_cache(maxsize=1 << 12)
def _lines(statement: Statement) -> tuple[str, ...]:
    names = {x: _mangled(x) for x in variables(*terms_of([statement]))}
    return tuple(Printer(names).body([statement]))
