"""Writes a recovered graph as Python in the compiler's subset."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence

from algolearn.models.rules.formulas import Atom, negation, text
from algolearn.models.rules.terms import Constant, Feature, Operation, Term, columns_of, syntax
from algolearn.recovery.structure import (
    TRUE,
    If,
    Place,
    Statement,
    Unstructured,
    While,
    conditional,
    structure,
)
from algolearn.recovery.updates import Updates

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


def assignments(updates: Updates, names: Sequence[str]) -> list[str]:
    """Lines that give all variables their new values at once: one by one where an order allows."""

    def value(term: Term | None) -> str:
        return ast.unparse(syntax(term, names)) if term else UNEXPLAINED

    lines: list[str] = []
    left = dict(updates)
    while left:
        read = {j for own, term in left.items() if term for j in columns_of(term) - {own}}
        column = next((j for j in left if j not in read), None)
        if column is None:
            targets = ", ".join(names[j] for j in left)
            return [*lines, f"{targets} = {', '.join(map(value, left.values()))}"]
        match left.pop(column):
            case Operation(symbol, Feature(own), right) if own == column:
                lines.append(f"{names[column]} {symbol}= {value(right)}")
            case term:
                lines.append(f"{names[column]} = {value(term)}")
    return lines


def write_function(
    places: Mapping[Hashable, Place],
    start: Hashable,
    names: Sequence[str],
    starting: Mapping[int, Term],
) -> str:
    """`names` are the variables and, last, a spare name for the state."""
    try:
        body = structure(places, start)
    except (Unstructured, RecursionError):
        body = _state_machine(places, start, names)
    parameters = [name for j, name in enumerate(names[:-1]) if j not in starting]
    first = [line for item in starting.items() for line in assignments(dict([item]), names)]
    lines = [f"def {FUNCTION}({', '.join(parameters)}):", *_lines([*first, *body], names)]
    return "\n".join(lines) + "\n"


def _state_machine(
    places: Mapping[Hashable, Place], start: Hashable, names: Sequence[str]
) -> list[Statement]:
    """One loop, with a conditional for each node that several edges lead to."""
    entries = [start, *(target for place in places.values() for target in place.targets)]
    numbers = {n: i for i, n in enumerate(n for n in places if n == start or entries.count(n) > 1)}

    def go(node: Hashable, entering: bool = False) -> list[Statement]:
        if node in numbers and not entering:
            return [f"{names[-1]} = {numbers[node]}"]
        place = places[node]
        return [*place.lines, *conditional(place, [go(to) for to in place.targets] or [[]])]

    state = Feature(len(names) - 1)
    cases = [If(Atom(state, "==", Constant(i)), go(node, True), []) for node, i in numbers.items()]
    return [*go(start), While(TRUE, [*cases])]


def _lines(body: Sequence[Statement], names: Sequence[str]) -> Iterator[str]:
    lines = [line for statement in body for line in _statement(statement, names)]
    return (f"    {line}" for line in lines or ["pass"])


def _statement(statement: Statement, names: Sequence[str], word: str = "if") -> Iterator[str]:
    if isinstance(statement, str):
        yield statement
        return
    if isinstance(statement, If) and statement.otherwise and not statement.body:
        statement = If(negation(statement.test), statement.otherwise, [], statement.remark)
    remark = f"  # {statement.remark}" if statement.remark else ""
    word = "while" if isinstance(statement, While) else word
    yield f"{word} {text(statement.test, names)}:{remark}"
    yield from _lines(statement.body, names)
    match statement:
        case If(otherwise=[If() as only]):
            yield from _statement(only, names, "elif")
        case If(otherwise=[_, *_] as otherwise):
            yield "else:"
            yield from _lines(otherwise, names)
