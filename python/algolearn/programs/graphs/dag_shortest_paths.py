from math import inf

from algolearn.programs.clrs_inputs import acyclic_graph_and_source, clrs
from algolearn.programs.graphs.topological_sort import topological_sort


@clrs(acyclic_graph_and_source)
def dag_shortest_paths(graph: list[list[float]], source: int) -> tuple[list[float], list[int]]:
    """Distances and the tree of shortest paths, by relaxing the edges in topological order."""
    n = len(graph)
    parent = list(range(n))
    distance = [inf] * n
    distance[source] = 0.0
    for u in topological_sort(graph):
        for v in range(n):
            if graph[u][v] and distance[u] + graph[u][v] < distance[v]:
                distance[v] = distance[u] + graph[u][v]
                parent[v] = u
    return distance, parent
