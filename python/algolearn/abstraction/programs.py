"""Abstractions of programs, which are programs themselves."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from algolearn.abstraction.boxes import Region, with_boxes
from algolearn.abstraction.fusion import CHAINS, INSTRUCTIONS, LEVELS, check_level, fuse
from algolearn.compiler.compile import Compiled
from algolearn.compiler.unit import Compilable, Unit, uncached
from algolearn.errors import InputError
from algolearn.ir.graph import Graph
from algolearn.ir.types import Signature
from algolearn.machine.program import Program, as_program


class Abstraction(Program):
    """A program at one of the three levels, with any of its parts in black boxes."""

    def __init__(self, original: Program, level: str, boxes: tuple[str | Region, ...]) -> None:
        super().__init__(original.callable, original.domains, original.test_domains)
        self.original, self.level, self.boxes = original, check_level(level), boxes
        notes = [] if level == CHAINS else [level]
        notes += [
            f"box {part}" if isinstance(part, str) else f"box {part.entry} to {part.exit}"
            for part in boxes
        ]
        # Errors name the program that a model was fitted on, so the name must tell them apart.
        self.name = original.name + (f" [{', '.join(notes)}]" if notes else "")
        self._source = original.fine_graph
        self._build()

    def __reduce__(self) -> Any:
        return Abstraction, (self.original, self.level, self.boxes)

    @property
    def fine_graph(self) -> Graph:
        return fuse(self._boxed(self.original.fine_graph), INSTRUCTIONS)

    def _variant(self, signature: Signature) -> Program:
        if signature not in self._variants:
            variant = self.original.specialize(signature)
            self._check_numbers(variant.fine_graph)
            self._variants[signature] = Abstraction(variant, self.level, self.boxes)
        return self._variants[signature]

    def _read(self) -> Unit:
        return self.original._read()

    def _compile(self, unit: Unit) -> tuple[Compiled, Graph]:
        compiled = self.original._build()[1]
        self._check_numbers(compiled.graph)
        return compiled, fuse(self._boxed(compiled.graph), self.level)

    def _boxed(self, fine: Graph) -> Graph:
        return with_boxes(fine, self.boxes) if self.boxes else fine

    def _check_numbers(self, fine: Graph) -> None:
        """A region is given by states, which another compilation may number otherwise."""
        before, now = ([n.successors for n in g.nodes.values()] for g in (self._source, fine))
        if before != now and any(isinstance(part, Region) for part in self.boxes):
            raise InputError(
                f"the states of {self.original.name} have changed since its region was chosen: "
                "a helper or a constant was replaced, or the arguments have other types"
            )


def at_level(program: Program, level: str) -> Abstraction:
    """The program with a state for each of its "instructions", "statements" or "chains".

    Each level is a structural abstraction of the one before. A state keeps the number of its first
    instruction, so branching states have the same numbers at every level.
    """
    original, _, boxes = _parts(program)
    return Abstraction(original, level, boxes)


def levels(program: Program) -> dict[str, Abstraction]:
    """The program at each of the three levels, from the finest up."""
    return {level: at_level(program, level) for level in LEVELS}


def black_box(program: Program, *parts: str | Callable[..., Any] | tuple[int, int]) -> Abstraction:
    """The modular abstraction in which each part is one operation, and no trace shows its inside.

    A part is a function or its name, which stands for every call of it, or a pair of states
    `(entry, exit)`, which stands for all that runs from the entry up to, but without, the exit.
    """
    program = as_program(program)
    original, level, boxes = _parts(program)
    if not parts:
        raise InputError("name a function, or a pair of states, to put in a black box")
    added = [_part(program, part) for part in parts]
    return Abstraction(original, level, tuple(dict.fromkeys([*boxes, *added])))


def graph_of(source: object) -> Graph:
    return source if isinstance(source, Graph) else as_program(source).graph


def _parts(program: Program) -> tuple[Program, str, tuple[str | Region, ...]]:
    if isinstance(program, Abstraction):
        return program.original, program.level, program.boxes
    return as_program(program), CHAINS, ()


def _part(program: Program, part: object) -> str | Region:
    match part:
        case str():
            return part
        case Compilable():
            return part.function.__code__.co_name
        case (Integral() as first, Integral() as second):
            for state in (region := Region(int(first), int(second))).entry, region.exit:
                if state not in program.graph.visible:
                    states = ", ".join(map(str, program.graph.visible))
                    raise InputError(f"{program.name} has no state {state}; it has {states}")
            if region.entry in (region.exit, program.graph.terminal):
                raise InputError(f"there is nothing from state {first} up to state {second}")
            return region
    if code := getattr(uncached(part), "__code__", None):
        return str(code.co_name)
    raise InputError(f"a black box holds a function or a pair of states, not {part!r}")
