from math import inf

from algolearn.programs.clrs_inputs import clrs, signed_graph_and_source


@clrs(signed_graph_and_source)
def bellman_ford(graph: list[list[float]], source: int) -> tuple[list[float], list[int]]:
    """Distances and the tree of shortest paths: relax every edge until none shortens a path."""
    n = len(graph)
    parent = list(range(n))
    distance = [inf] * n
    distance[source] = 0.0
    for _ in range(n):
        changed = False
        for u in range(n):
            for v in range(n):
                if graph[u][v] and distance[u] + graph[u][v] < distance[v]:
                    distance[v] = distance[u] + graph[u][v]
                    parent[v] = u
                    changed = True
        if not changed:
            return distance, parent
    raise ValueError("the source reaches a cycle of negative weight")
