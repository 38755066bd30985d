from collections.abc import Sequence

from algolearn.programs.clrs_inputs import acyclic_graph, clrs


@clrs(acyclic_graph)
def topological_sort(graph: Sequence[Sequence[float]]) -> list[int]:
    """The vertices by falling finish time of a depth-first search.

    If the graph has no cycle, every edge then leads to a later vertex.
    """
    n = len(graph)
    seen = [False] * n
    finished = []

    def visit(u: int) -> None:
        seen[u] = True
        for v in range(n):
            if graph[u][v] and not seen[v]:
                visit(v)
        finished.append(u)

    for root in range(n):
        if not seen[root]:
            visit(root)
    return finished[::-1]
