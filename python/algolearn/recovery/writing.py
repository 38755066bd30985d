"""Writes a recovered graph as Python in the compiler's subset."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from algolearn.ir.expressions import (
    ALWAYS,
    Compare,
    Constant,
    Operation,
    Predicate,
    Term,
    Variable,
    negation,
    substitute,
    syntax,
)
from algolearn.recovery.statements import Assign, Break, Continue, If, Return, Statement, While
from algolearn.recovery.structure import BasicBlock, Unstructured, conditional, structure
from algolearn.recovery.updates import Updates
from algolearn.synthesis.evaluation import column_of, columns_of, feature, named

FUNCTION = "recovered"
# No such name is defined, so a program with a gap fails there and gives no wrong answer.
UNEXPLAINED = "UNEXPLAINED"


def identifiers(names: Sequence[str]) -> list[str]:
    """A distinct Python name for each of these, and the same name where it is one."""
    taken: list[str] = []
    for name in names:
        name = unicodedata.normalize("NFKC", name)
        if not name.isidentifier():
            name = re.sub(r"^(?=\d|$)", "x", re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_"))
        while keyword.iskeyword(name) or name in (*taken, UNEXPLAINED, "__debug__"):
            name += "_"
        taken.append(name)
    return taken


def assignments(updates: Updates) -> list[Assign]:
    """Give all variables their new values at once: one by one where an order allows."""
    statements: list[Assign] = []
    left = dict(updates)
    while left:
        read = {j for own, term in left.items() if term for j in columns_of(term) - {own}}
        column = next((j for j in left if j not in read), None)
        if column is None:
            return [*statements, Assign(tuple(map(feature, left)), tuple(left.values()))]
        statements.append(Assign((feature(column),), (left.pop(column),)))
    return statements


def write_function(
    blocks: Mapping[Hashable, BasicBlock],
    start: Hashable,
    variables: Sequence[str],
    starting: Mapping[int, Term],
) -> str:
    """The variables that have no `starting` value are the parameters."""
    try:
        body = structure(blocks, start)
    except (Unstructured, RecursionError):
        body = _state_machine(blocks, start, state=feature(len(variables)))
    names = identifiers([*variables, "state"])
    parameters = [name for j, name in enumerate(names[:-1]) if j not in starting]
    first = [Assign((feature(column),), (term,)) for column, term in starting.items()]
    lines = [f"def {FUNCTION}({', '.join(parameters)}):", *_Printer(names).body([*first, *body])]
    return "\n".join(lines) + "\n"


def _state_machine(
    blocks: Mapping[Hashable, BasicBlock], start: Hashable, state: Variable
) -> list[Statement]:
    """One loop, with a conditional for each node that several edges lead to."""
    entries = [start, *(target for block in blocks.values() for target in block.targets)]
    numbers = {n: i for i, n in enumerate(n for n in blocks if n == start or entries.count(n) > 1)}

    def go(node: Hashable, entering: bool = False) -> list[Statement]:
        if node in numbers and not entering:
            return [Assign((state,), (Constant(numbers[node]),))]
        block = blocks[node]
        return [*block.statements, *conditional(block, [go(to) for to in block.targets] or [[]])]

    cases = [If(Compare(state, "==", i), go(node, True), []) for node, i in numbers.items()]
    return [*go(start), While(ALWAYS, [*cases])]


@dataclass(frozen=True)
class _Printer:
    """Gives lines of Python, in which each column has its name."""

    names: Sequence[str]

    def body(self, statements: Sequence[Statement]) -> Iterator[str]:
        lines = [line for statement in statements for line in self._statement(statement)]
        return (f"    {line}" for line in lines or ["pass"])

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Assign():
                yield self._assignment(statement)
            case Return(values):
                yield f"return {self._terms(values)}"
            case Break():
                yield "break"
            case Continue():
                yield "continue"
            case While(test, body, remark):
                yield self._header("while", test, remark)
                yield from self.body(body)
            case If():
                yield from self._conditional("if", statement)

    def _assignment(self, statement: Assign) -> str:
        match statement:
            case Assign((target,), (Operation(_, (left, _)) as value,)) if left == target:
                whole = syntax(self._named(value))
                if isinstance(whole, ast.BinOp):
                    name = ast.Name(self._terms([target]))
                    return ast.unparse(ast.AugAssign(name, whole.op, whole.right))
        return f"{self._terms(statement.targets)} = {self._terms(statement.values)}"

    def _conditional(self, word: str, statement: If) -> Iterator[str]:
        test, body, otherwise = statement.test, statement.body, statement.otherwise
        if otherwise and not body:
            test, body, otherwise = negation(test), otherwise, []
        yield self._header(word, test, statement.remark)
        yield from self.body(body)
        match otherwise:
            case [If() as only]:
                yield from self._conditional("elif", only)
            case [_, *_]:
                yield "else:"
                yield from self.body(otherwise)

    def _header(self, word: str, test: Predicate, remark: str) -> str:
        line = f"{word} {True if test == ALWAYS else named(test, self.names)}:"
        return f"{line}  # {remark}" if remark else line

    def _terms(self, terms: Iterable[Term | None]) -> str:
        return ", ".join(str(self._named(term)) if term else UNEXPLAINED for term in terms)

    def _named(self, term: Term) -> Term:
        return substitute(term, lambda variable: Variable(self.names[column_of(variable.name)]))
