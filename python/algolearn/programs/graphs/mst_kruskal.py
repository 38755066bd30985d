from algolearn.programs.clrs_inputs import clrs, sparse_weighted_graph
from algolearn.programs.sorting.ordering import sorted_positions


@clrs(sparse_weighted_graph)
def mst_kruskal(graph: list[list[float]]) -> list[tuple[int, int]]:
    """A minimum spanning forest: from the lightest edge up, each that joins two trees."""
    n = len(graph)
    edges = [(u, v) for u in range(n) for v in range(u + 1, n) if graph[u][v]]
    parent = list(range(n))
    forest = []
    for position in sorted_positions([graph[u][v] for u, v in edges]):
        u, v = edges[position]
        root_u, root_v = find_set(parent, u), find_set(parent, v)
        if root_u != root_v:
            parent[root_u] = root_v
            forest.append((u, v))
    return forest


def find_set(parent: list[int], x: int) -> int:
    if parent[x] != x:
        parent[x] = find_set(parent, parent[x])
    return parent[x]
