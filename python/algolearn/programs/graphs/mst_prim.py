from math import inf

from algolearn.programs.clrs_inputs import clrs, weighted_graph_and_source
from algolearn.programs.graphs.nearest import nearest


@clrs(weighted_graph_and_source)
def mst_prim(graph: list[list[float]], source: int) -> list[int]:
    """A minimum spanning tree of the source's component, grown by its lightest outgoing edge."""
    n = len(graph)
    parent = list(range(n))
    key = [inf] * n
    in_tree = [False] * n
    u = source
    while u >= 0:
        in_tree[u] = True
        for v in range(n):
            if graph[u][v] and not in_tree[v] and graph[u][v] < key[v]:
                key[v] = graph[u][v]
                parent[v] = u
        u = nearest(key, in_tree)
    return parent
