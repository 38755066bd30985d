"""What the recorder must know of a function's code: its statements, and the names that it uses.

Python reports lines, and a log has a step for each statement. The source, where there is one, says
which statement each instruction belongs to. Without it, each line counts as a statement.
"""

import __future__

import ast
import dis
import hashlib
import os
import site
import sysconfig
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from algolearn.compiler.source import codes_in, compiled_namesakes, lines_around, syntax_tree

Definition = ast.FunctionDef | ast.AsyncFunctionDef
Position = tuple[int, int]

_LIBRARIES = (
    "<frozen ",
    *(os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib", "platlib")),
    *(os.path.join(path, "") for path in (*site.getsitepackages(), site.getusersitepackages())),
)
_UNBINDINGS = {"DELETE_FAST", "LOAD_FAST_AND_CLEAR"}
_ENDINGS = {"RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "RESUME"}


@dataclass(frozen=True, slots=True)
class SourceStatement:
    label: str
    # Control can come back to these from here without running them again: the statement itself,
    # and those around it that are not loops.
    within: frozenset[str]


@dataclass(frozen=True)
class Outline:
    name: str
    # The statement at each offset in the code.
    statements: dict[int, SourceStatement]
    exit_label: str
    # Whether some line holds more than one statement.
    shares_lines: bool
    # Whether a variable can lose its value.
    unbinds: bool
    # Whether it shares variables with another function, which another thread may be running.
    has_cells: bool
    global_names: tuple[str, ...]
    # The offsets at which a frame ends without an exception.
    endings: frozenset[int]


def is_library(file: str | None) -> bool:
    """Whether the file belongs to the standard library or to an installed package."""
    return (file or "").startswith(_LIBRARIES)


def is_own(module: str, file: str | None, package: str) -> bool:
    """Whether code belongs to the recorded program. That of the top-level `package` always does."""
    if (top := module.partition(".")[0]) == "algolearn":
        return module.startswith("algolearn.programs.")
    return top == package or not is_library(file)


def is_anonymous(code: CodeType) -> bool:
    """Whether it is a comprehension, a generator expression or a lambda."""
    return code.co_name.startswith("<")


def outline_of(code: CodeType, namespace: dict[str, Any]) -> Outline:
    text = "".join(lines_around(code, namespace))
    (definitions, namesakes), key = _definitions(text), (code.co_name, code.co_firstlineno)
    tree = definitions.get(key) if _is_unchanged(code, text) else None
    parameters = code.co_varnames[: code.co_argcount]
    variables = parameters if tree is None else _variables(text).get(key, parameters)
    place = f"{Path(code.co_filename).name} {code.co_qualname} {code.co_firstlineno} {variables}"
    spans = [] if tree is None else list(_spans(tree, place, frozenset()))
    instructions = list(dis.get_instructions(code))
    statements: dict[int, SourceStatement] = {}
    on_line: dict[int, set[str]] = {}
    for instruction in instructions:
        if instruction.positions is None or not (line := instruction.positions.lineno):
            continue
        if tree is None:
            label = _label(place, line)
            found = [SourceStatement(label, frozenset([label]))]
        else:
            at = line, instruction.positions.col_offset or 0
            found = [statement for start, end, statement in spans if start <= at < end]
        if found:
            statements[instruction.offset] = found[-1]
            on_line.setdefault(line, set()).add(found[-1].label)
    has_cells = bool(code.co_cellvars or code.co_freevars)
    return Outline(
        code.co_qualname.replace("<locals>.", "") if namesakes[code.co_name] > 1 else code.co_name,
        statements,
        _label(place, "exit"),
        any(len(labels) > 1 for labels in on_line.values()),
        has_cells or any(x.opname in _UNBINDINGS for x in instructions),
        has_cells,
        tuple(dict.fromkeys(_global_names(code))),
        frozenset(x.offset for x in instructions if x.opname in _ENDINGS),
    )


def _label(place: str, key: object) -> str:
    """A name that is always the same for one statement, and says nothing of its text or order."""
    return "s" + hashlib.sha256(f"{place} {key}".encode()).hexdigest()[:10]


def _spans(
    parent: ast.AST, place: str, around: frozenset[str]
) -> Iterator[tuple[Position, Position, SourceStatement]]:
    """Where each statement starts and ends. One comes before those inside it."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.match_case):
            first: Any = node.pattern
            last: Any = node.body[-1]
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            first, last = [*getattr(node, "decorator_list", ()), node][0], node
        else:
            continue
        start = first.lineno, first.col_offset
        label = _label(place, start)
        yield (
            start,
            (last.end_lineno, last.end_col_offset),
            SourceStatement(label, around | {label}),
        )
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            yield from _spans(node, place, around)
        elif not isinstance(node, Definition | ast.ClassDef):
            yield from _spans(node, place, around | {label})


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and is_anonymous(constant):
            yield from _global_names(constant)


def _is_unchanged(code: CodeType, text: str) -> bool:
    """Whether the text is still the source that the code came from."""
    positions = set(code.co_positions())
    return any(set(own.co_positions()) == positions for own in compiled_namesakes(code, text))


@lru_cache(maxsize=16)
def _definitions(text: str) -> tuple[dict[tuple[str, int], Definition], Counter[str]]:
    """The functions of a source by their names and first lines, and how many have each name."""
    nodes = {
        (node.name, min(x.lineno for x in [node, *node.decorator_list])): node
        for node in ast.walk(syntax_tree(text))
        if isinstance(node, Definition)
    }
    return nodes, Counter(name for name, _ in nodes)


@lru_cache(maxsize=16)
def _variables(text: str) -> dict[tuple[str, int], tuple[str, ...]]:
    """The local variables of each function of a source, the same on any Python.

    Since 3.12 a function holds its comprehensions' variables too, but never a generator's.
    """
    tree = syntax_tree(text)
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            many = isinstance(value, list)
            setattr(node, field, list(map(_as_generator, value)) if many else _as_generator(value))
    return {
        (code.co_name, code.co_firstlineno): code.co_varnames
        for node in tree.body
        for code in codes_in(ast.Module([node], []), __future__.annotations.compiler_flag)
    }


def _as_generator(node: Any) -> Any:
    if not isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
        return node
    parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    item = ast.copy_location(ast.Tuple(parts, ast.Load()), node)
    return ast.copy_location(ast.GeneratorExp(item, node.generators), node)
