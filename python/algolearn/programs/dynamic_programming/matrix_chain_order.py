from math import inf

from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def matrix_chain_order(p: list[float]) -> tuple[list[list[float]], list[list[int]]]:
    """The cheapest way to multiply a chain in which matrix i, from 1, is p[i - 1] by p[i].

    Matrices i to j take cost[i][j] multiplications, if cut after matrix split[i][j].
    """
    n = len(p)
    cost = [[0.0] * n for _ in range(n)]
    split = [[0] * n for _ in range(n)]
    for length in range(2, n):
        for i in range(1, n - length + 1):
            j = i + length - 1
            cost[i][j] = inf
            for k in range(i, j):
                candidate = cost[i][k] + cost[k + 1][j] + p[i - 1] * p[k] * p[j]
                if candidate < cost[i][j]:
                    cost[i][j] = candidate
                    split[i][j] = k
    return cost, split
