"""The helper functions and constant tables that terms hold, which a module defines by name."""

import textwrap
from collections import Counter
from collections.abc import Iterable

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import Assignment, ForStatement, ReturnStatement, Statement
from algolearn.synthesis.terms.building import op
from algolearn.synthesis.words.spelling import Helper

_LINE = 100


def defined_constants(terms: Iterable[Term]) -> dict[Constant, str]:
    """Each with a name of its own."""
    wishes: dict[Constant, str] = {}
    for part in (x for term in terms for x in subterms(term)):
        match part:
            case Constant(Helper() as helper):
                wishes[part] = helper.name
            case Operation("load_cell", (Constant(tuple() | dict() | str()) as table, _)):
                wishes[table] = "ALPHABET" if isinstance(table.value, str) else "TABLE"
    counts: Counter[str] = Counter()
    names = {}
    for constant, wish in wishes.items():
        counts[wish] += 1
        names[constant] = wish if counts[wish] == 1 else f"{wish}_{counts[wish]}"
    return names


def helper_body(helper: Helper) -> list[Statement]:
    result = helper.parameters[0]
    body: list[Statement] = []
    for step, times in helper.steps:
        assignment = Assignment(result, step)
        loop = ForStatement(Variable("_"), op("range", Constant(times)), [assignment])
        body.append(loop if times > 1 else assignment)
    if len(body) == 1 and isinstance(body[0], Assignment):
        return [ReturnStatement(body[0].value)]
    return [*body, ReturnStatement(result)]


def table_text(name: str, table: Constant) -> str:
    text = repr(table.value)
    if len(line := f"{name} = {text}") <= _LINE or isinstance(table.value, str):
        return line
    if isinstance(table.value, dict):
        items = [f"{key!r}: {x!r}," for key, x in table.value.items()]
    else:
        items = [f"{x!r}," for x in table.value]
    # No line may break within an item. A `repr` holds no NUL of its own.
    lines = textwrap.wrap(
        " ".join(x.replace(" ", "\0") for x in items),
        _LINE - 4,
        break_long_words=False,
        break_on_hyphens=False,
    )
    body = textwrap.indent("\n".join(lines).replace("\0", " "), "    ")
    return f"{name} = {text[0]}\n{body}\n{text[-1]}"
