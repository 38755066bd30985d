"""Programs: Python functions that also run as computation graphs."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, overload

from algolearn.errors import CompileError, InputError
from algolearn.graph.compiler.driver import Compiled, compile_function
from algolearn.graph.compiler.source import source_of
from algolearn.graph.compiler.unit import Compilable
from algolearn.graph.drawing import diagram_of
from algolearn.graph.encoding import is_list
from algolearn.graph.graph import Graph
from algolearn.graph.machine import Execution, Machine
from algolearn.graph.quotient import quotient
from algolearn.limits import MAX_STEPS


class Program(Compilable):
    """A function in the subset. Calling it runs the plain Python function.

    Its syntax is checked at once. It is compiled on first use, when its helpers exist, and again
    after a module constant or a helper has been replaced.
    """

    def __init__(
        self, function: Callable[..., Any], domains: Any = None, test_domains: Any = None
    ) -> None:
        if isinstance(function, Program):
            function = function.function
        if not inspect.isfunction(function):
            raise CompileError(f"{function!r} is not a plain Python function")
        functools.update_wrapper(self, function)
        super().__init__(function)
        self.name: str = function.__name__
        self.parameters = tuple(parameter.arg for parameter in source_of(function).parameters)
        self.domains, self.test_domains = domains, test_domains
        self._arrays: list[str] = []
        self._built: tuple[Compiled, Machine] | None = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<Program {self.name}({', '.join(self.parameters)})>"

    def __reduce__(self) -> str:
        # Like a function, a program reaches another process by its name.
        return self.function.__qualname__

    @property
    def fine_graph(self) -> Graph:
        """The graph with a node for each stack instruction."""
        return self._build()[0].graph

    @property
    def graph(self) -> Graph:
        """The quotient of the fine graph. Traces name its states."""
        return self.machine.graph

    @property
    def machine(self) -> Machine:
        return self._build()[1]

    @property
    def lines(self) -> int:
        """The lines of code of the function and its helpers."""
        return self._build()[0].lines

    def _repr_html_(self) -> str:
        return diagram_of(self.graph, self.name)._repr_html_()

    def start(self, *arguments: object, max_steps: int = MAX_STEPS) -> Execution:
        """A run on the machine, paused at its first branching state."""
        return self.machine.start(*arguments, max_steps=max_steps)

    def suited_to(self, example: Callable[[], Sequence[object]]) -> "Program":
        """The program with each parameter whose kind its code does not show as in `example()`."""
        if unknown := self._build()[0].open:
            pairs = zip(self.parameters, example(), strict=False)
            if arrays := [name for name, value in pairs if name in unknown and is_list(value)]:
                variant = Program(self.function, self.domains, self.test_domains)
                variant._arrays = self._arrays + arrays
                with suppress(CompileError):
                    variant._build()
                    return variant
        return self

    def returned(self, execution: Execution) -> Any:
        """What a finished run returned, in the form that the plain function gives it."""
        return self._build()[0].returned(execution.results)

    def output(self, execution: Execution) -> Any:
        """What a finished run returned or, if that is None, its first array."""
        value = self.returned(execution)
        if value is not None:
            return value
        return next((value for value in execution.arguments if isinstance(value, list)), None)

    def _build(self) -> tuple[Compiled, Machine]:
        if self._built is None or not self._built[0].current:
            compiled = compile_function(self.function, self._arrays)
            self._built = compiled, Machine(quotient(compiled.graph), self.parameters)
        return self._built


@overload
def algorithm(
    function: Callable[..., Any], *, domains: Any = None, test_domains: Any = None
) -> Program: ...
@overload
def algorithm(
    *, domains: Any = None, test_domains: Any = None
) -> Callable[[Callable[..., Any]], Program]: ...
def algorithm(
    function: Callable[..., Any] | None = None, *, domains: Any = None, test_domains: Any = None
) -> Any:
    """Make a function a Program.

    `domains` are the inputs to sample it on by default, in any form that `sample` takes.
    `test_domains` are further ones, which `algolearn learn` scores but does not train on.
    """
    if function is None:
        return functools.partial(Program, domains=domains, test_domains=test_domains)
    return Program(function, domains, test_domains)


def as_program(program: object) -> Program:
    if isinstance(program, Program):
        return program
    if not inspect.isfunction(program):
        raise InputError(f"expected a program, such as al.programs.quick_sort, not {program!r}")
    return Program(program)
