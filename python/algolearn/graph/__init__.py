"""Computation graphs: their algebra, the compiler that builds them, the machine that runs them."""

from algolearn.graph.abstraction import Abstraction, at_level, black_box, levels
from algolearn.graph.algebra import Configuration, Instruction
from algolearn.graph.checks import Verdict
from algolearn.graph.cover import Cover, covers
from algolearn.graph.diagram import Diagram
from algolearn.graph.fusion import LEVELS, fuse
from algolearn.graph.graph import Box, Edge, Graph, Node, Property
from algolearn.graph.machine import Execution, Machine
from algolearn.graph.predicates import ALWAYS, And, Compare, Not, Or, first_match
from algolearn.graph.program import Program, algorithm
from algolearn.graph.quotient import chains, quotient
from algolearn.graph.transitions import (
    Actuator,
    Transition,
    actuator_at,
    computation,
    transition_algebra,
)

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
