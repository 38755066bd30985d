"""The quotient of a graph by its maximal linear chains (thesis 9.1.1).

A chain is a sequence of nodes that can only be entered at its first and has no choice within it,
like a basic block. Fusing each into one node gives a smaller graph that takes the same decisions.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from algolearn.ir.graph import Edge, Graph, Node

# Whether a node and the one after it may share a chain.
Together = Callable[[Node, Node], bool]


def chains(graph: Graph, together: Together | None = None) -> dict[int, list[int]]:
    """The states of each maximal chain in the order they run, under the chain's first state.

    The terminal, each black box and each node with several successors form a chain of their own.
    """
    entries = Counter(target for node in graph.nodes.values() for target in node.successors)
    linear = {state: node.edges[0].target for state, node in graph.nodes.items() if _linear(node)}
    links = {state: to for state, to in linear.items() if to in linear and entries[to] == 1}
    links = {
        state: to
        for state, to in links.items()
        if graph.nodes[state].hidden == graph.nodes[to].hidden
        if not together or graph.nodes[to].hidden or together(graph.nodes[state], graph.nodes[to])
    }
    inner = set(links.values())
    found: dict[int, list[int]] = {}
    placed: set[int] = set()
    # An inner state only starts a chain on a cycle that nothing leads into.
    for first in sorted(graph.nodes, key=inner.__contains__):
        state: int | None = first
        while state is not None and state not in placed:
            found.setdefault(first, []).append(state)
            placed.add(state)
            state = links.get(state)
    return found


def quotient(graph: Graph, together: Together | None = None) -> Graph:
    """The graph with each chain fused into one node, which keeps its first state's number."""
    nodes = {}
    for first, chain in chains(graph, together).items():
        node = graph.nodes[first]
        if _linear(node):
            operation = tuple(step for state in chain for step in graph.nodes[state].operation)
            edge = Edge(graph.nodes[chain[-1]].edges[0].target)
            node = replace(node, operation=operation, edges=(edge,))
        nodes[first] = node
    return replace(graph, nodes=nodes)


def _linear(node: Node) -> bool:
    return len(node.edges) == 1 and not node.box
