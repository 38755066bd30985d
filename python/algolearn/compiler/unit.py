"""A program as the compiler knows it: its functions, and the names that they take from outside."""

import ast
import copy
import hashlib
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import FunctionType
from typing import Any

from algolearn.compiler.flat_code import Statement
from algolearn.compiler.source import (
    FunctionSource,
    assigned_names,
    own_nodes,
    source_of,
    unless_none,
)
from algolearn.errors import CompileError
from algolearn.ir.expressions import Variable
from algolearn.ir.origins import Line


class Compilable:
    """A callable that compiles as the plain function that it wraps."""

    def __init__(self, given: Callable[..., Any]) -> None:
        self.callable = given  # The function, with any cache that it has.
        self.function: FunctionType = uncached(given)


CachedFunction = type(cache(len))


def uncached(function: Any) -> Any:
    """The function within a `functools.cache` or `lru_cache`, and anything else as it is."""
    return function.__wrapped__ if type(function) is CachedFunction else function


def fresh_name(name: str, taken: Container[str]) -> str:
    """The name, with "#2", "#3" and so on after it if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}#{number}"
    return candidate


def parameters_of(tree: ast.FunctionDef) -> list[ast.arg]:
    return tree.args.posonlyargs + tree.args.args + tree.args.kwonlyargs


@dataclass(eq=False)
class Routine:
    """One function of the program. A nested one has its parent's `plain` and `source`."""

    name: str
    tree: ast.FunctionDef
    plain: FunctionType
    source: FunctionSource
    parent: "Routine | None" = None
    nested: dict[str, "Routine"] = field(default_factory=dict)
    imports: dict[str, object] = field(default_factory=dict)
    # The variables of comprehensions and lambdas, each under a name of its own.
    private: list[str] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    def register(self, name: str) -> str:
        return f"{self.name}.{name}"

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(own_nodes(self.tree.body))

    @cached_property
    def parameters(self) -> list[str]:
        return [parameter.arg for parameter in parameters_of(self.tree)]

    @cached_property
    def variables(self) -> list[str]:
        outer = _nonlocals(self.nodes)
        names = dict.fromkeys(self.parameters + assigned_names(self.tree.body))
        return [name for name in names if name not in outer]

    @cached_property
    def volatile(self) -> set[str]:
        """The variables that may change in the middle of an expression."""
        inner = [node for statement in self.tree.body for node in ast.walk(statement)]
        assigned = {node.target.id for node in inner if isinstance(node, ast.NamedExpr)}
        return assigned | _nonlocals(inner)

    @cached_property
    def returns_value(self) -> bool:
        return any(isinstance(node, ast.Return) and unless_none(node.value) for node in self.nodes)


def _nonlocals(nodes: list[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}


@dataclass(frozen=True)
class Binding:
    """Something from outside the functions that the graph depends on."""

    fetch: Callable[[], object]
    value: object
    contents: str | None  # Of a container, which may change in place.

    @property
    def current(self) -> bool:
        return self.fetch() is self.value and self.contents in (None, _contents(self.value))


def _contents(value: object) -> str | None:
    return repr(value) if isinstance(value, list | tuple | dict | set) else None


class Unit:
    """A function and all that it calls. The first routine is the program's own."""

    def __init__(self, plain: FunctionType, lookups_may_add: bool) -> None:
        # Whether `d[key]` may change d, as it does if d is a defaultdict.
        self.lookups_may_add = lookups_may_add
        self.has_default_dict = False
        self.tests_types = False  # Whether it calls isinstance() or type().
        self.routines: dict[str, Routine] = {}
        # The registers that last for a whole run, each with the statement that sets it first.
        self.setup: dict[object, tuple[Variable, Statement]] = {}
        self.bindings: dict[object, Binding] = {}
        # The source text of each constant from outside, and of each choice that the library makes.
        self.constants: list[str] = []
        self.choices: dict[str, None] = {}
        self.refusals: dict[Line, dict[str, None]] = {}
        self.undefined: set[str] = set()  # Those refusals that a later definition would lift.
        self._copies: dict[int, Any] = {}
        self.main = self.routine(plain)

    def routine(self, plain: FunctionType) -> Routine:
        for routine in self.routines.values():
            if routine.plain is plain and routine.parent is None:
                return routine
        source = source_of(plain)
        return self._add(source.tree, plain, source, None)

    def _add(
        self,
        tree: ast.FunctionDef,
        plain: FunctionType,
        source: FunctionSource,
        parent: Routine | None,
    ) -> Routine:
        routine = Routine(fresh_name(tree.name, self.routines), tree, plain, source, parent)
        self.routines[routine.name] = routine
        definitions = [node for node in routine.nodes if isinstance(node, ast.FunctionDef)]
        for node in sorted(definitions, key=lambda node: node.lineno):
            if node.name in routine.nested or node.name in routine.variables:
                self.refuse(
                    source.line(node), f"the name of the function {node.name} is used again"
                )
            routine.nested[node.name] = self._add(node, plain, source, routine)
        return routine

    def owner(self, register: str) -> Routine:
        return self.routines[register.partition(".")[0]]

    def bind(self, key: object, fetch: Callable[[], object]) -> object:
        """What `fetch` gives. The graph is out of date once it gives anything else."""
        if key not in self.bindings:
            value = fetch()
            self.bindings[key] = Binding(fetch, value, _contents(value))
        return self.bindings[key].value

    def copy_of(self, constant: object) -> object:
        """A copy that later changes do not reach. Constants that share a part still do."""
        return copy.deepcopy(constant, self._copies)

    def refuse(self, line: Line, problem: str) -> None:
        self.refusals.setdefault(line, {})[problem] = None

    def check(self, with_undefined: bool = True) -> None:
        """Raise one error that lists every line which is outside the subset."""
        messages = []
        for line in sorted(self.refusals, key=lambda line: (line.file, line.number)):
            problems = [p for p in self.refusals[line] if with_undefined or p not in self.undefined]
            if problems:
                messages.append(line.explain(". Also, ".join(problems)))
        if messages:
            raise CompileError("\n".join(messages))

    @property
    def current(self) -> bool:
        """Whether every constant and helper is still the one that was read."""
        return all(binding.current for binding in self.bindings.values())

    @property
    def lines(self) -> int:
        """The lines of code of the function and its helpers."""
        return sum(x.source.code_lines for x in self.routines.values() if x.parent is None)

    @cached_property
    def digest(self) -> str:
        """A digest of the source's structure and constants, whatever a compiler makes of them."""
        outermost = [routine for routine in self.routines.values() if routine.parent is None]
        parts = [_structure(routine.tree) for routine in outermost] + self.constants
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _structure(node: object) -> str:
    """A syntax tree without its docstrings, annotations and decorators, on any Python alike."""
    match node:
        case ast.Expr(ast.Constant()) | None:
            return ""
        case ast.Constant(value):
            return repr(value)
        case ast.AnnAssign(target, _, value):
            return _structure(ast.Assign([target], value)) if value else ""
        case ast.AST():
            ignored = ("annotation", "returns", "decorator_list", "type_params", "type_comment")
            fields = [
                _structure(part) for name, part in ast.iter_fields(node) if name not in ignored
            ]
            return f"{type(node).__name__}({','.join(fields)})"
        case list():
            return " ".join(filter(None, map(_structure, node)))
    return str(node)
