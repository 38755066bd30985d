from algolearn.programs.clrs_inputs import clrs, sparse_graph


@clrs(sparse_graph)
def bridges(graph: list[list[int]]) -> list[tuple[int, int]]:
    """The edges of an undirected graph that lie on no cycle."""
    n = len(graph)
    depth = [0] * n  # In the depth-first tree, from 1.
    found = []

    def visit(u: int, parent: int, level: int) -> int:
        """Returns the least depth that the subtree of u reaches, but for the edge to its parent."""
        depth[u] = low = level
        for v in range(n):
            if graph[u][v] and v != parent:
                reached = depth[v]
                if reached == 0:
                    reached = visit(v, u, level + 1)
                    if reached > level:
                        found.append((u, v))
                if reached < low:
                    low = reached
        return low

    for root in range(n):
        if depth[root] == 0:
            visit(root, root, 1)
    return found
