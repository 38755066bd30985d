from algolearn.programs.clrs_inputs import clrs, graph_of_communities
from algolearn.programs.graphs.topological_sort import topological_sort


@clrs(graph_of_communities)
def strongly_connected_components(graph: list[list[int]]) -> list[int]:
    """For each vertex, the leader of its component (Kosaraju).

    By falling finish time, each vertex with no leader claims all such vertices that reach it.
    """
    n = len(graph)
    leader = [-1] * n

    def claim(u: int, root: int) -> None:
        leader[u] = root
        for v in range(n):
            if graph[v][u] and leader[v] < 0:
                claim(v, root)

    for root in topological_sort(graph):
        if leader[root] < 0:
            claim(root, root)
    return leader
