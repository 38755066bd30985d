"""What a module has before its functions: imports, constant tables, and helpers that terms hold."""

import ast
import math
import re
import textwrap
from collections.abc import Sequence

from algolearn.ir.expressions import Constant, Operation, Variable, subterms, syntax
from algolearn.recovery.statements import (
    Assignment,
    ForStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    nested,
    terms_of,
)
from algolearn.recovery.write.printing import Printer, defined_constants
from algolearn.recovery.write.usage import Usage
from algolearn.recovery.write.wrapping import WIDTH, wrapped
from algolearn.synthesis.terms.building import op
from algolearn.synthesis.words.spelling import Helper

_IMPORTS = {
    "heapq": "import heapq",
    "math": "import math",
    "array": "from array import array",
    "deque": "from collections import deque",
    "datetime": "from datetime import datetime, timezone",
}


class Preamble:
    """For functions with these statements, and with further lines that use the `others`."""

    def __init__(self, statements: Sequence[Statement], others: Sequence[str] = ()) -> None:
        self.constants = defined_constants(terms_of(statements))
        # No variable or function may have one of these.
        self.names = {*_global_names(statements), *self.constants.values(), *others}

    def module(self, functions: Sequence[str]) -> str:
        imports = (line for name, line in _IMPORTS.items() if name in self.names)
        helpers = {y: x.value for x, y in self.constants.items() if isinstance(x.value, Helper)}
        tables = (_table_text(y, x) for x, y in self.constants.items() if y not in helpers)
        parts = [
            "\n".join(imports),
            "\n".join(tables),
            *map(_helper_text, helpers, helpers.values()),
        ]
        return wrapped("\n\n\n".join(filter(None, [*parts, *functions])) + "\n")


def _global_names(statements: Sequence[Statement]) -> set[str]:
    """The modules, built-in functions, types and exceptions that the source names."""
    used = {"Exception", "NotImplementedError"}
    used |= {x.exception for x in nested(statements) if isinstance(x, RaiseStatement)}
    for part in (x for term in terms_of(statements) for x in subterms(term)):
        match part:
            case Constant(float() as value) if not math.isfinite(value):
                used.add("math")
            case Constant(Helper() as helper) if helper.text:
                used |= {*re.findall(r"\bmath\b|\w+(?=\()", helper.text)}
            case Constant(Helper() as helper):
                used |= _global_names(_helper_body(helper))
            case Operation("type_name"):
                used.add(str(part))
            case Operation(function) if function != "call":
                node = syntax(part)
                if isinstance(node, ast.Call) and not isinstance(node.func, ast.Attribute):
                    used.add(ast.unparse(node.func).partition(".")[0])
    return used


def _helper_text(name: str, helper: Helper) -> str:
    parameters = list(map(str, helper.parameters))
    printer = Printer({}, Usage.of_scalars(parameters))
    body = [f"    return {helper.text}"] if helper.text else printer.body(_helper_body(helper))
    return "\n".join([f"def {name}({', '.join(parameters)}):", *body])


def _helper_body(helper: Helper) -> list[Statement]:
    result = helper.parameters[0]
    body: list[Statement] = []
    for step, times in helper.steps:
        assignment = Assignment(result, step)
        loop = ForStatement(Variable("_"), op("range", Constant(times)), [assignment])
        body.append(loop if times > 1 else assignment)
    if len(body) == 1 and isinstance(body[0], Assignment):
        return [ReturnStatement(body[0].value)]
    return [*body, ReturnStatement(result)]


def _table_text(name: str, table: Constant) -> str:
    text = repr(table.value)
    if len(line := f"{name} = {text}") <= WIDTH or isinstance(table.value, str):
        return line
    if isinstance(table.value, dict):
        items = [f"{key!r}: {x!r}," for key, x in table.value.items()]
    else:
        items = [f"{x!r}," for x in table.value]
    # No line may break within an item. A `repr` holds no NUL of its own.
    lines = textwrap.wrap(
        " ".join(x.replace(" ", "\0") for x in items),
        WIDTH - 4,
        break_long_words=False,
        break_on_hyphens=False,
    )
    body = textwrap.indent("\n".join(lines).replace("\0", " "), "    ")
    return f"{name} = {text[0]}\n{body}\n{text[-1]}"
