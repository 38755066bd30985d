"""Computation graphs: their algebra, the compiler that builds them, the machine that runs them."""

from algolearn.graph.algebra import Configuration, Instruction
from algolearn.graph.graph import Edge, Graph, Node, Property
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
    "Actuator",
    "And",
    "Compare",
    "Configuration",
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
    "actuator_at",
    "algorithm",
    "chains",
    "computation",
    "first_match",
    "quotient",
    "transition_algebra",
]
