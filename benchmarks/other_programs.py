"""Six programs that are no sorts, each with a domain: a graph, a table, floats, recursion, growing
lists and several arguments."""

from collections import deque

import algolearn as al
from algolearn.domains import Arguments, Floats, Graphs, Integers, Lists

LENGTH = Integers(16, 32)


@al.algorithm(domains=Graphs(LENGTH, 0.2, form="lists", directed=True))
def breadth_first(graph):
    distance = [-1] * len(graph)
    distance[0] = 0
    queue = deque([0])
    while queue:
        u = queue.popleft()
        for v in graph[u]:
            if distance[v] < 0:
                distance[v] = distance[u] + 1
                queue.append(v)
    return distance


@al.algorithm(domains=Arguments(Lists(Integers(0, 3), LENGTH), Lists(Integers(0, 3), LENGTH)))
def common_subsequence(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a)):
        for j in range(len(b)):
            if a[i] == b[j]:
                table[i + 1][j + 1] = table[i][j] + 1
            else:
                table[i + 1][j + 1] = max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1]


@al.algorithm(domains=Lists(Floats(0, 1), LENGTH))
def two_means(points):
    low, high = 0.0, 1.0
    for _ in range(8):
        low_sum, low_count, high_sum, high_count = low, 1, high, 1
        for x in points:
            if abs(x - low) < abs(x - high):
                low_sum += x
                low_count += 1
            else:
                high_sum += x
                high_count += 1
        low, high = low_sum / low_count, high_sum / high_count
    return high - low


def ways(coins, first, amount):
    if amount == 0:
        return 1
    if amount < 0 or first == len(coins):
        return 0
    return ways(coins, first, amount - coins[first]) + ways(coins, first + 1, amount)


@al.algorithm(domains=Lists(Integers(3, 18), Integers(4, 7)))
def count_change(coins):
    return ways(coins, 0, 30)


@al.algorithm(domains=Lists(Integers(0, 999), Integers(40, 80)))
def spans(prices):
    stack, result = [], []
    for day in range(len(prices)):
        while stack and prices[stack[-1]] <= prices[day]:
            stack.pop()
        if stack:
            result.append(day - stack[-1])
        else:
            result.append(day + 1)
        stack.append(day)
    return result


@al.algorithm(
    domains=Arguments(Lists(Integers(1, 12), 10), Lists(Integers(1, 99), 10), Integers(20, 40))
)
def knapsack(weights, values, capacity):
    best = [0] * (capacity + 1)
    for i in range(len(weights)):
        for room in range(capacity, weights[i] - 1, -1):
            if best[room - weights[i]] + values[i] > best[room]:
                best[room] = best[room - weights[i]] + values[i]
    return best[capacity]


ALL = {
    program.name: program
    for program in (breadth_first, common_subsequence, two_means, count_change, spans, knapsack)
}
