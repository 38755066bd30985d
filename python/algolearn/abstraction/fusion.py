"""Structural abstraction (thesis 9.1.1), and the three levels of 9.2."""

from algolearn.errors import InputError
from algolearn.ir.graph import Graph, Node
from algolearn.ir.quotient import Together, quotient

INSTRUCTIONS, STATEMENTS, CHAINS = "instructions", "statements", "chains"


def _same_statement(first: Node, second: Node) -> bool:
    # The start does nothing, and belongs with the code that takes the arguments.
    if not first.operation or not second.operation:
        return not first.operation and bool(second.operation) and first.line == second.line
    before, after = first.operation[-1].origin, second.operation[0].origin
    return before is not None and after is not None and before.statement == after.statement


_TOGETHER: dict[str, Together] = {
    INSTRUCTIONS: lambda first, second: False,
    STATEMENTS: _same_statement,
    CHAINS: lambda first, second: True,
}
LEVELS = tuple(_TOGETHER)


def check_level(level: object) -> str:
    if not isinstance(level, str) or level not in LEVELS:
        raise InputError(f"unknown level {level!r}; choose from {', '.join(LEVELS)}")
    return level


def fuse(graph: Graph, level: str) -> Graph:
    """The graph with its nodes fused as far as the level allows. No node is ever split."""
    return quotient(graph, _TOGETHER[check_level(level)])
