"""Compiles a function and its helpers into one graph, with a node for each stack instruction.

The passes, in order:

1. `source` finds the function's syntax tree.
2. `lower_statements`, with the other `lower_` files, turns it into flat code, and lists all that is
   outside the subset.
3. `inference` gives each register its types, and `unbound` finds those that may lack a value.
4. `emission` lays down the nodes, while `features` chooses what traces show.

The first two do not depend on the types of the arguments, so all variants of a program share them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType

from algolearn.compiler.abstract_values import TypeVariable, sites
from algolearn.compiler.codegen import CodeGenerator
from algolearn.compiler.emission import GraphEmitter
from algolearn.compiler.inference import infer
from algolearn.compiler.lower_statements import lower
from algolearn.compiler.source import source_of
from algolearn.compiler.subset import refusals
from algolearn.compiler.unbound import possibly_unbound
from algolearn.compiler.unit import Unit
from algolearn.errors import CompileError
from algolearn.ir.graph import Graph
from algolearn.ir.origins import Spelling
from algolearn.ir.types import Signature


@dataclass(frozen=True)
class Compiled:
    graph: Graph
    # The types of the arguments that the graph takes, with no part unknown.
    signature: Signature
    # For each parameter, whether the program changes it in place.
    written: tuple[bool, ...]
    # For each parameter, whether neither an annotation nor any use shows its type.
    open: tuple[bool, ...]
    spellings: tuple[Spelling, ...]


@contextmanager
def _shallow_enough(plain: FunctionType) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        line = (source := source_of(plain)).line(source.tree)
        raise CompileError(line.explain("this function or a helper is nested too deeply")) from None


def check_syntax(plain: FunctionType) -> None:
    """Refuse what no later definition could mend. The error then lists all else that is known."""
    if any(refusals(source_of(plain).tree)):
        with _shallow_enough(plain):
            lower(plain).check(with_undefined=False)


def read_program(plain: FunctionType) -> Unit:
    with _shallow_enough(plain):
        unit = lower(plain)
    unit.check()
    return unit


def compile_program(unit: Unit, signature: Signature) -> Compiled:
    with _shallow_enough(unit.main.plain):
        signature, types = infer(unit, signature)
        emitter = GraphEmitter(unit, CodeGenerator(unit, types, possibly_unbound(unit)))
        graph = emitter.graph()
    unit.check()
    written = tuple(any(site.written for site in sites(values)) for values in types.arguments)
    unknown = tuple(
        any(isinstance(value, TypeVariable) and not value.is_number for value in values)
        for values in types.arguments
    )
    return Compiled(graph, signature, written, unknown, emitter.spellings())
