"""What the recorder must know of a function's code: its statements, and the names that it uses.

Python reports lines, and a log has a step for each statement. The source, where there is one, says
which statement each instruction belongs to. Without it, each line counts as a statement.
"""

import ast
import dis
import hashlib
import linecache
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
from warnings import catch_warnings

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
    global_names: tuple[str, ...]
    # The offsets at which a frame ends without an exception.
    endings: frozenset[int]


def is_library(file: str | None) -> bool:
    """Whether the file belongs to the standard library or to an installed package."""
    return (file or "").startswith(_LIBRARIES)


def is_anonymous(code: CodeType) -> bool:
    """Whether it is a comprehension, a generator expression or a lambda."""
    return code.co_name.startswith("<")


def outline_of(code: CodeType, namespace: dict[str, Any]) -> Outline:
    definitions, namesakes = _definitions("".join(linecache.getlines(code.co_filename, namespace)))
    tree = definitions.get(_identity(code))
    place = (
        f"{Path(code.co_filename).name} {code.co_qualname} {code.co_firstlineno} {code.co_varnames}"
    )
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
    return Outline(
        code.co_qualname.replace("<locals>.", "") if namesakes[code.co_name] > 1 else code.co_name,
        statements,
        _label(place, "exit"),
        any(len(labels) > 1 for labels in on_line.values()),
        bool(code.co_cellvars or code.co_freevars)
        or any(x.opname in _UNBINDINGS for x in instructions),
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


def _identity(code: CodeType) -> object:
    """What tells that a source is still the one that the code came from."""
    return code.co_name, code.co_firstlineno, frozenset(code.co_positions())


@lru_cache(maxsize=16)
def _definitions(text: str) -> tuple[dict[object, Definition], Counter[str]]:
    """The functions of a source by the identity of their code, and how many have each name."""
    try:
        with catch_warnings(action="ignore"):
            tree = ast.parse(text)
            codes = [compile(tree, "<source>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)]
    except SyntaxError:
        return {}, Counter()
    nodes = {
        (node.name, min(x.lineno for x in [node, *node.decorator_list])): node
        for node in ast.walk(tree)
        if isinstance(node, Definition)
    }
    found = {}
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        if node := nodes.get((code.co_name, code.co_firstlineno)):
            found[_identity(code)] = node
    return found, Counter(name for name, _ in nodes)
