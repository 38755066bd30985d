from math import inf

from algolearn.programs.clrs_inputs import clrs, hits_and_misses


@clrs(hits_and_misses)
def optimal_bst(p: list[float], q: list[float]) -> tuple[list[list[float]], list[list[int]]]:
    """The cheapest search tree, if key i is sought with chance p[i], and the gap before it q[i].

    The best tree of keys i to j - 1 has the expected cost[i][j], and key root[i][j] at the top.
    """
    n = len(p)
    cost = [[0.0] * (n + 1) for _ in range(n + 1)]
    weight = [[0.0] * (n + 1) for _ in range(n + 1)]
    root = [[0] * (n + 1) for _ in range(n + 1)]
    for i in range(n + 1):
        cost[i][i] = weight[i][i] = q[i]
    for length in range(1, n + 1):
        for i in range(n - length + 1):
            j = i + length
            cost[i][j] = inf
            weight[i][j] = weight[i][j - 1] + p[j - 1] + q[j]
            for r in range(i, j):
                candidate = cost[i][r] + cost[r + 1][j] + weight[i][j]
                if candidate < cost[i][j]:
                    cost[i][j] = candidate
                    root[i][j] = r
    return cost, root
