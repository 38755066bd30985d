"""Programs: Python functions that also run as computation graphs."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from algolearn.compiler.array_arithmetic import array_arithmetic
from algolearn.compiler.compile import Compiled, check_syntax, compile_program, read_program
from algolearn.compiler.signatures import declared_signature
from algolearn.compiler.source import source_of
from algolearn.compiler.unit import Compilable, Unit, parameters_of, uncached
from algolearn.errors import CompileError, InputError
from algolearn.ir.graph import Graph
from algolearn.ir.origins import Spelling
from algolearn.ir.quotient import quotient
from algolearn.ir.types import CONTAINERS, NUMBERS, Signature
from algolearn.limits import MAX_STEPS
from algolearn.machine.arguments import InputList, is_list
from algolearn.machine.execution import Execution, Machine
from algolearn.parameters import signature_of
from algolearn.reporting.graph_diagrams import diagram_of


class Program(Compilable):
    """A function in the subset. Calling it runs the plain Python function.

    Its syntax is checked at once. It is compiled on first use, when its helpers exist, and again
    after a module constant or a helper has been replaced. It is compiled for the types that its
    annotations and its code show, and `specialize` gives a variant for any others.
    """

    def __init__(
        self, function: Callable[..., Any], domains: Any = None, test_domains: Any = None
    ) -> None:
        if isinstance(function, Program):
            function = function.callable
        if not inspect.isfunction(uncached(function)):
            raise CompileError(f"{function!r} is not a plain Python function")
        functools.update_wrapper(self, uncached(function))
        super().__init__(function)
        function = self.function
        check_syntax(function)
        self.name: str = function.__name__
        self.parameters = tuple(p.arg for p in parameters_of(source_of(function).tree))
        self.domains, self.test_domains = domains, test_domains
        self._unit: Unit | None = None
        self._built: tuple[Unit, Compiled, Machine] | None = None
        self._variants: dict[Signature, Program] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.callable(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<Program {self.name}({', '.join(self.parameters)})>"

    def __reduce__(self) -> Any:
        # Like a function, a program reaches another process by its name.
        return self.function.__qualname__

    @property
    def fine_graph(self) -> Graph:
        """The graph with a node for each stack instruction."""
        return self._build()[1].graph

    @property
    def graph(self) -> Graph:
        """The quotient of the fine graph. Traces name its states."""
        return self.machine.graph

    @property
    def machine(self) -> Machine:
        return self._build()[2]

    @property
    def signature(self) -> Signature:
        """The types of the arguments that the graph takes."""
        return self._build()[1].signature

    @property
    def lines(self) -> int:
        """The lines of code of the function and its helpers."""
        return self._read().lines

    @property
    def digest(self) -> str:
        """A digest of the source's structure and constants. No compiler changes it."""
        return self._read().digest

    @property
    def choices(self) -> tuple[str, ...]:
        """The calls, such as `min(x, y)`, that choose among values at no branching state."""
        return tuple(self._read().choices)

    @property
    def spellings(self) -> tuple[Spelling, ...]:
        """The expressions of the source that the features show."""
        return self._build()[1].spellings

    @property
    def required(self) -> int:
        """How many arguments a run needs. The other parameters have defaults."""
        return self.function.__code__.co_argcount - len(self.function.__defaults__ or ())

    def takes_anything(self, position: int) -> bool:
        """Whether this parameter counts as an integer only because nothing shows its type."""
        return self._build()[1].open[position]

    def _repr_html_(self) -> str:
        return diagram_of(self.graph, self.name)._repr_html_()

    def start(self, *arguments: object, max_steps: int = MAX_STEPS) -> Execution:
        """A run on the machine, paused at its first branching state."""
        inputs = self.inputs([arguments])
        return Execution(self.specialize(inputs.signature).machine, inputs.native(), max_steps)

    def completed(self, arguments: Sequence[object]) -> Sequence[object]:
        """The arguments with any defaults filled in. A tuple that gets changed becomes a list."""
        if len(arguments) < len(self.parameters):
            declared = signature_of(self.function, follow_wrapped=False).parameters
            defaults = [declared[name].default for name in self.parameters[len(arguments) :]]
            if all(default is not inspect.Parameter.empty for default in defaults):
                arguments = [*arguments, *defaults]
        if np.ndarray in map(type, arguments):
            self._check_arrays(arguments)
        if len(arguments) != len(self.parameters) or tuple not in map(type, arguments):
            return arguments
        pairs = zip(arguments, self._build()[1].written, strict=True)
        return [list(x) if written and isinstance(x, tuple) else x for x, written in pairs]

    def _check_arrays(self, arguments: Sequence[object]) -> None:
        """The machine takes an array for a list, so it must not be computed with as a whole."""
        for position, line in array_arithmetic(self._read()).items():
            if position < len(arguments) and _is_array(arguments[position]):
                raise InputError(
                    line.explain(
                        f"argument {self.parameters[position]} is a NumPy array, which runs as a "
                        "list, and + or * means something else for a list. Pass tolist() if a list "
                        "is meant, and else compute item by item"
                    )
                )

    def inputs(self, runs: Iterable[Sequence[object]] = ()) -> InputList:
        inputs = InputList(self.parameters)
        for arguments in runs:
            inputs.add(self.completed(arguments))
        return inputs

    def specialize(self, signature: Signature) -> "Program":
        """The program for arguments of these types: itself, or else a variant compiled for them."""
        if all(own.covers(given) for own, given in zip(self.signature, signature, strict=True)):
            return self
        for name, own, given in zip(self.parameters, self.signature, signature, strict=True):
            misused = own.names <= CONTAINERS and given.names and given.names <= NUMBERS
            if misused and not self._read().tests_types:
                raise InputError(f"argument {name} must be a {own}, not {given}")
        return self._variant(signature)

    def specialize_to(self, runs: Iterable[Sequence[object]]) -> "Program":
        """The program for the types that these runs' arguments have."""
        return self.specialize(self.inputs(runs).signature)

    def returned(self, execution: Execution) -> Any:
        """What a finished run returned."""
        return next(iter(execution.results), None)

    def output(self, execution: Execution) -> Any:
        """What a finished run returned. A function that returns nothing gives its first list."""
        if self._read().main.returns_value:
            return self.returned(execution)
        return next(filter(is_list, execution.arguments), None)

    def _variant(self, signature: Signature) -> "Program":
        if signature not in self._variants:
            self._variants[signature] = _Variant(self, signature)
        return self._variants[signature]

    def _read(self) -> Unit:
        if self._unit is None or not self._unit.current:
            self._unit = read_program(self.function)
        return self._unit

    def _compile(self, unit: Unit) -> tuple[Compiled, Graph]:
        """The fine graph with its facts, and the graph to run."""
        compiled = compile_program(unit, declared_signature(unit.main))
        return compiled, quotient(compiled.graph)

    def _build(self) -> tuple[Unit, Compiled, Machine]:
        unit = self._read()
        if self._built is None or self._built[0] is not unit:
            compiled, graph = self._compile(unit)
            self._built = unit, compiled, Machine(graph, self.parameters)
        return self._built


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


class _Variant(Program):
    """A program compiled for other types than its own."""

    def __init__(self, original: Program, signature: Signature) -> None:
        super().__init__(original.callable, original.domains, original.test_domains)
        self._original, self._given = original, signature

    def __reduce__(self) -> Any:
        return _Variant, (self._original, self._given)

    def _variant(self, signature: Signature) -> Program:
        return self._original.specialize(signature)

    def _read(self) -> Unit:
        return self._original._read()

    def _compile(self, unit: Unit) -> tuple[Compiled, Graph]:
        compiled = compile_program(unit, self._given)
        return compiled, quotient(compiled.graph)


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
    if not callable(program) or not inspect.isfunction(uncached(program)):
        raise InputError(f"expected a program, such as al.programs.quick_sort, not {program!r}")
    return Program(program)


def run_on_machine(program: Program, arguments: Sequence[Any], max_steps: int | None) -> Any:
    program = program.specialize_to([arguments])
    limit = MAX_STEPS if max_steps is None else max_steps
    return program.output(program.start(*arguments, max_steps=limit).finish())
