"""Programs with lists, calls and aliasing, each with a way to draw an input of some size."""

import heapq
from math import inf

PROGRAMS = {}


def drawn_by(draw):
    return lambda function: PROGRAMS.setdefault(function, draw) and function


def numbers(rng, size, least=0):
    high = rng.choice([3, 9, 100])
    return [rng.randint(least, high) for _ in range(size)]


def word(rng, size):
    return "".join(rng.choices("abc", k=rng.randint(0, size)))


def grid(rng, size):
    width = rng.randint(1, size + 1)
    return [[int(rng.random() < 0.6) for _ in range(width)] for _ in range(size + 1)]


def neighbours(rng, size):
    vertices = range(size + 1)
    return [[(v, rng.randint(1, 9)) for v in vertices if rng.random() < 0.4] for _ in vertices]


@drawn_by(lambda rng, size: (word(rng, size), word(rng, size)))
def edit_distance(a, b):
    d = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        d[i][0] = i
    for j in range(len(b) + 1):
        d[0][j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            d[i][j] = min(d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + cost)
    return d[len(a)][len(b)]


@drawn_by(lambda rng, size: (numbers(rng, size, 1), numbers(rng, size), rng.randint(0, size + 3)))
def knapsack(weights, values, capacity):
    best = [0] * (capacity + 1)
    for weight, value in zip(weights, values, strict=True):
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]


@drawn_by(lambda rng, size: (numbers(rng, size),))
def merge_sort(a):
    if len(a) <= 1:
        return a
    middle = len(a) // 2
    left, right = merge_sort(a[:middle]), merge_sort(a[middle:])
    merged, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    return merged + left[i:] + right[j:]


@drawn_by(lambda rng, size: (numbers(rng, min(size // 2, 7)),))
def subsets(items):
    """One list is changed all along, and copies of it are kept."""
    found, chosen = [], []

    def extend(start):
        found.append(chosen[:])
        for k in range(start, len(items)):
            chosen.append(items[k])
            extend(k + 1)
            chosen.pop()

    extend(0)
    return found


@drawn_by(lambda rng, size: (numbers(rng, size),))
def count_swaps(a):
    """It leaves its argument as it was, and its helper assigns one of its variables."""
    a = list(a)
    swaps = 0

    def sink(i):
        nonlocal swaps
        while i > 0 and a[i - 1] > a[i]:
            a[i - 1], a[i] = a[i], a[i - 1]
            swaps += 1
            i -= 1

    for i in range(len(a)):
        sink(i)
    return swaps


@drawn_by(lambda rng, size: (grid(rng, size),))
def clear_rows(table):
    """It writes to the table through another name."""
    for row in table:
        for k in range(1, len(row)):
            row[k] += row[k - 1]


@drawn_by(lambda rng, size: (grid(rng, size),))
def reachable_cells(maze):
    seen, stack = {(0, 0)}, [(0, 0)]
    while stack:
        x, y = stack.pop()
        for dx, dy in [(0, 1), (1, 0), (0, -1), (-1, 0)]:
            u, v = x + dx, y + dy
            if 0 <= u < len(maze) and 0 <= v < len(maze[0]) and maze[u][v] and (u, v) not in seen:
                seen.add((u, v))
                stack.append((u, v))
    return len(seen)


@drawn_by(lambda rng, size: (neighbours(rng, size), rng.randint(0, size)))
def dijkstra(graph, source):
    distance = [inf] * len(graph)
    distance[source] = 0
    heap = [(0, source)]
    while heap:
        d, u = heapq.heappop(heap)
        if d > distance[u]:
            continue
        for v, weight in graph[u]:
            if d + weight < distance[v]:
                distance[v] = d + weight
                heapq.heappush(heap, (distance[v], v))
    return distance


@drawn_by(lambda rng, size: ([rng.uniform(-9, 9) for _ in range(size + 1)],))
def variance(xs):
    mean = sum(xs) / len(xs)
    total = 0.0
    for x in xs:
        total += (x - mean) * (x - mean)
    return total / len(xs)


@drawn_by(lambda rng, size: (numbers(rng, size),))
def most_common(a):
    if not a:
        raise ValueError("no items")
    counts = {}
    for x in a:
        counts[x] = counts.get(x, 0) + 1
    most = max(counts.values())
    return [x for x in counts if counts[x] == most]


def inputs(function, rng, count, sizes):
    return [PROGRAMS[function](rng, rng.randint(*sizes)) for _ in range(count)]
