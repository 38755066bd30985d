"""The public names for building, running and abstracting graphs by hand."""

from algolearn.abstraction.checks import Verdict
from algolearn.abstraction.cover import Cover, covers
from algolearn.abstraction.fusion import LEVELS, fuse
from algolearn.abstraction.programs import Abstraction, at_level, black_box, levels
from algolearn.ir.algebra import Configuration, Instruction
from algolearn.ir.expressions import ALWAYS, And, Compare, Not, Or, first_match
from algolearn.ir.graph import Box, Edge, Graph, Node, Property
from algolearn.ir.quotient import chains, quotient
from algolearn.ir.transitions import (
    Actuator,
    Transition,
    actuator_at,
    computation,
    transition_algebra,
)
from algolearn.machine.execution import Execution, Machine
from algolearn.machine.program import Program, algorithm
from algolearn.reporting.diagram import Diagram

__all__ = [
    "ALWAYS",
    "LEVELS",
    "Abstraction",
    "Actuator",
    "And",
    "Box",
    "Compare",
    "Configuration",
    "Cover",
    "Diagram",
    "Edge",
    "Execution",
    "Graph",
    "Instruction",
    "Machine",
    "Node",
    "Not",
    "Or",
    "Program",
    "Property",
    "Transition",
    "Verdict",
    "actuator_at",
    "algorithm",
    "at_level",
    "black_box",
    "chains",
    "computation",
    "covers",
    "first_match",
    "fuse",
    "levels",
    "quotient",
    "transition_algebra",
]
