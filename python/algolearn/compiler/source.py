"""Finds a function's syntax tree, and what its free names stand for.

The file may have been edited since the function was loaded. So its text is compiled again, and is
only used if that gives the bytecode that the function has.
"""

import __future__

import ast
import builtins
import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any
from warnings import catch_warnings
from weakref import WeakKeyDictionary

from algolearn.errors import CompileError
from algolearn.ir.origins import Line

UNDEFINED = object()


@dataclass(frozen=True)
class FunctionSource:
    file: str
    lines: list[str]
    tree: ast.FunctionDef

    @property
    def code_lines(self) -> int:
        """Lines from `def` on that are not blank, comment or docstring."""
        numbers = set(range(self.tree.lineno, (self.tree.end_lineno or 0) + 1))
        if ast.get_docstring(self.tree) is not None:
            numbers -= set(range(self.tree.body[0].lineno, (self.tree.body[0].end_lineno or 0) + 1))
        return sum(self.lines[number - 1].strip()[:1] not in ("", "#") for number in numbers)

    def line(self, node: ast.AST) -> Line:
        number = getattr(node, "lineno", self.tree.lineno)
        return Line(self.file, number, self.lines[number - 1].strip())

    def quote(self, node: ast.AST) -> str:
        """The node as its author wrote it, on one line."""
        if not isinstance(node, ast.expr | ast.stmt) or node.lineno != node.end_lineno:
            return ast.unparse(node)
        return self.lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode()


_SOURCES: WeakKeyDictionary[FunctionType, FunctionSource] = WeakKeyDictionary()


def source_of(function: FunctionType) -> FunctionSource:
    """The function's source as it was when first asked for, so that later edits do no harm."""
    if function not in _SOURCES:
        _SOURCES[function] = _find(function)
    return _SOURCES[function]


def _find(function: FunctionType) -> FunctionSource:
    code = function.__code__
    place = f"{code.co_filename}, line {code.co_firstlineno}"
    if code.co_name == "<lambda>":
        raise CompileError(f"{place}: a lambda is not supported; use def")
    linecache.checkcache(code.co_filename)
    lines = lines_around(code, function.__globals__)
    if not lines:
        raise CompileError(
            f"{place}: the source of {code.co_name} is not available; "
            "define it in a file or a notebook"
        )
    text = "".join(lines)
    for node in ast.walk(_parse(text)):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        if (node.name, first) == (code.co_name, code.co_firstlineno):
            if isinstance(node, ast.AsyncFunctionDef):
                raise CompileError(f"{place}: an async function is not supported")
            if _is_source_of(code, text):
                return FunctionSource(code.co_filename, lines, node)
    raise CompileError(f"{place}: the file has changed since {code.co_name} was loaded; reload it")


def lines_around(code: CodeType, namespace: dict[str, Any]) -> list[str]:
    """The file or the notebook's cell that the code is from, if it can be found."""
    return linecache.getlines(code.co_filename, namespace) or _magic_cell(code)


def _magic_cell(code: CodeType) -> list[str]:
    """The body of the notebook's cell that defined this code under a magic such as `%%time`.

    Such a magic compiles the body without telling linecache, but IPython keeps what was typed.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return []
    for cell in reversed(shell.history_manager.input_hist_raw):
        magic, _, body = cell.lstrip().partition("\n")
        if magic.startswith("%%") and code.co_name in body:
            text = shell.transform_cell(body)
            if _is_source_of(code, text):
                return list(text.splitlines(keepends=True))
    return []


def _is_source_of(code: CodeType, text: str) -> bool:
    return _behaviour(code) in map(_behaviour, compiled_namesakes(code, text))


def compiled_namesakes(code: CodeType, text: str) -> Iterator[CodeType]:
    """What Python makes of the function that the text has under the code's name, and at its line.

    A file is compiled whole. A notebook compiles a cell statement by statement, which gives other
    bytecode for a call into an imported module, and carries `__future__` over from earlier cells.
    """
    future = code.co_flags & __future__.annotations.compiler_flag
    for whole in (True, False):
        for found in _compiled(text, future, whole):
            if (found.co_name, found.co_firstlineno) == (code.co_name, code.co_firstlineno):
                yield found


@lru_cache(maxsize=32)
def _compiled(text: str, future: int, whole: bool) -> list[CodeType]:
    parts = [text] if whole else [ast.Module([node], []) for node in syntax_tree(text).body]
    return [code for part in parts for code in codes_in(part, future)]


def codes_in(source: str | ast.Module, flags: int) -> list[CodeType]:
    """The code of all that it defines, or of nothing if Python refuses it."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with suppress(SyntaxError), catch_warnings(action="ignore"):
        return list(nested_codes(compile(source, "<source>", "exec", flags, True)))
    return []


def syntax_tree(text: str) -> ast.Module:
    """It is empty if the text is not Python."""
    with suppress(SyntaxError), catch_warnings(action="ignore"):
        return ast.parse(text)
    return ast.Module([], [])


@lru_cache(maxsize=16)
def _parse(text: str) -> ast.AST:
    tree: ast.AST = _NamedLambdas().visit(syntax_tree(text))
    return tree


class _NamedLambdas(ast.NodeTransformer):
    """Turns each `name = lambda ...` into the `def` that means the same."""

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda(parameters, value)):
                (definition,) = ast.parse(f"def {name}(): pass").body
                assert isinstance(definition, ast.FunctionDef)
                definition.args = parameters
                definition.body = [ast.copy_location(ast.Return(value), value)]
                return ast.copy_location(definition, node)
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        # No statement stands within an expression, which may be nested very deeply.
        return node if isinstance(node, ast.expr) else super().generic_visit(node)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_codes(constant)


def _behaviour(code: CodeType) -> object:
    # To Python, 1 and 1.0 are equal. A frozenset prints in no fixed order.
    constants = tuple(
        _behaviour(c) if isinstance(c, CodeType) else c if isinstance(c, frozenset) else repr(c)
        for c in code.co_consts
    )
    return code.co_name, code.co_firstlineno, code.co_code, code.co_names, constants


def look_up(function: FunctionType, name: str) -> object:
    """What a name that is not a local variable now stands for, or UNDEFINED."""
    free = function.__code__.co_freevars
    if name in free and function.__closure__:
        try:
            return function.__closure__[free.index(name)].cell_contents
        except ValueError:
            return UNDEFINED
    return function.__globals__.get(name, getattr(builtins, name, UNDEFINED))


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that belong to one function: not the inside of a function defined within it."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)


def assigned_names(roots: Iterable[ast.AST]) -> list[str]:
    """The function's variables that these nodes assign to, in source order and with repeats."""
    nodes = list(own_nodes(roots))
    targets = [node.target for node in nodes if isinstance(node, ast.comprehension)]
    private = set(own_nodes(targets))
    names = [
        node
        for node in nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in private
    ]
    return [name.id for name in sorted(names, key=lambda name: (name.lineno, name.col_offset))]


def unless_none(node: ast.expr | None) -> ast.expr | None:
    """The expression, unless it is a literal None, which means the same as leaving it out."""
    return None if isinstance(node, ast.Constant) and node.value is None else node


def text_of(node: ast.AST) -> str:
    """The expression as a feature's name: with spaces only between words."""
    return re.sub(r"""('[^']*'|"[^"]*")|(?<!\w) | (?!\w)""", r"\1", ast.unparse(node))
