"""Algorithms as a newcomer would write them. The annotations say which inputs the test draws."""

import heapq
import itertools
import math
import operator
from collections import Counter, defaultdict, deque
from functools import cache, lru_cache, reduce

INFINITY = float("inf")
MODULUS = 10**9 + 7
DIRECTIONS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
PAIRS = {")": "(", "]": "["}
NUMERALS = ((10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"))
VERBOSE = True


def bubble_sort(items: list[int]) -> list[int]:
    """Sort a copy, and show each pass."""
    items = items[:]
    for turn in range(len(items)):
        swapped = False
        for i in range(len(items) - turn - 1):
            if items[i] > items[i + 1]:
                items[i], items[i + 1] = items[i + 1], items[i]
                swapped = True
        if VERBOSE:
            print(f"pass {turn + 1:2d}: {items}", end="\n")
        if not swapped:
            break
    return items


def quicksort(items: list[float]) -> list[float]:
    if len(items) <= 1:
        return items
    pivot, *rest = items
    smaller = [x for x in rest if x < pivot]
    return [*quicksort(smaller), pivot, *quicksort([x for x in rest if x >= pivot])]


def merge_sort(items: list[int]) -> list[int]:
    def merge(left, right):
        merged = []
        while left and right:
            merged.append((left if left[0] <= right[0] else right).pop(0))
        return merged + left + right

    if len(items) < 2:
        return list(items)
    middle = len(items) // 2
    return merge(merge_sort(items[:middle]), merge_sort(items[middle:]))


def radix_sort(items: list[int]) -> list[int]:
    place = 1
    while place <= max(items, default=0):
        buckets: list[list[int]] = [[] for _ in range(3)]
        for item in items:
            buckets[item // place % 3].append(item)
        items = [item for bucket in buckets for item in bucket]
        place *= 3
    return items


def search(items: list[int], target: int) -> int | None:
    items = sorted(items)
    low, high = 0, len(items) - 1
    while low <= high:
        middle = (low + high) // 2
        if items[middle] == target:
            print("found at", middle)
            break
        low, high = (middle + 1, high) if items[middle] < target else (low, middle - 1)
    else:
        print("{} is not among {}".format(target, items))  # noqa: UP032
        return None
    return middle


def primes(n: int) -> list[int]:
    sieve = [False, False] + [True] * n
    for i in range(2, int(n**0.5) + 1):
        if sieve[i]:
            sieve[i * i :: i] = [False] * len(range(i * i, n + 2, i))
    return [i for i, prime in enumerate(sieve[: n + 1]) if prime]


def largest_factor(n: int) -> int:
    try:
        n = int(n)
    except (TypeError, ValueError):
        raise TypeError("n must be a number") from None
    if type(n) is not int or n < 2:
        message = f"{n=} is too small"
        raise ValueError(message)
    for divisor in itertools.count(2):
        while n % divisor == 0:
            n //= divisor
        if n == 1:
            return divisor


@lru_cache(maxsize=None)  # noqa: UP033
def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def large_fibonacci(n: int) -> int:
    return fibonacci(70 + n) % MODULUS


def edit_distance(first: str, second: str) -> int:
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        cost = first[i - 1] != second[j - 1]
        return min(distance(i - 1, j) + 1, distance(i, j - 1) + 1, distance(i - 1, j - 1) + cost)

    return distance(len(first), len(second))


def stairs(n: int, memo=None) -> int:
    if memo is None:
        memo = {0: 1}
    if n not in memo:
        memo[n] = sum(stairs(n - step, memo) for step in (1, 2, 3) if step <= n)
    return memo[n]


def coin_change(coins: list[int], amount: int) -> int:
    fewest = [0] + [INFINITY] * amount
    for coin in filter(None, coins):
        for value in range(coin, amount + 1):
            fewest[value] = min(fewest[value], fewest[value - coin] + 1)
    return -1 if fewest[amount] == INFINITY else fewest[amount]


def knapsack(weights: list[int], capacity: int) -> int:
    values = [weight % 4 + 1 for weight in weights]
    best = [0] * (capacity + 1)
    for weight, value in zip(weights, values, strict=True):
        for room in reversed(range(weight, capacity + 1)):
            best[room] = max(best[room], best[room - weight] + value)
    return best[-1]


def subset_sum(items: list[int], target: int) -> tuple | None:
    for size in range(len(items) + 1):
        for chosen in itertools.combinations(items, size):
            if sum(chosen) == target:
                return chosen
    return None


def shortest_tour(distances: list[list[int]]) -> int:
    length = lambda tour: sum(distances[u][v] for u, v in itertools.pairwise(tour))  # noqa: E731
    return min(map(length, itertools.permutations(range(len(distances)))))


def queens(n: int) -> int:
    columns, rising, falling = set(), set(), set()

    def place(row):
        if row == n % 7:
            return 1
        found = 0
        for column in range(n % 7):
            if column in columns or row + column in rising or row - column in falling:
                continue
            columns.add(column), rising.add(row + column), falling.add(row - column)
            found += place(row + 1)
            columns.remove(column), rising.remove(row + column), falling.remove(row - column)
        return found

    return place(0)


def islands(grid: list[list[int]]) -> int:
    seen, count = set(), 0
    for start in itertools.product(range(len(grid)), repeat=2):
        if start in seen or grid[start[0]][start[1]] < 5:
            continue
        count += 1
        queue = deque([start])
        while queue:
            row, column = queue.popleft()
            for down, right in DIRECTIONS:
                r, c = row + down, column + right
                if _inside(grid, *(r, c)) and grid[r][c] >= 5 and (r, c) not in seen:
                    seen.add((r, c))
                    queue.append((r, c))
    return count


def _inside(grid, row, column):
    return 0 <= row < len(grid) and 0 <= column < len(grid[0])


def dijkstra(matrix: list[list[int]]) -> dict[int, float]:
    graph = {u: {v: w for v, w in enumerate(row) if w} for u, row in enumerate(matrix)}
    distances = dict.fromkeys(graph, math.inf)
    distances[0] = 0
    heap = [(0, 0)]
    while heap:
        distance, u = heapq.heappop(heap)
        for v, weight in graph.get(u, {}).items():
            if distance + weight < distances[v]:
                distances[v] = distance + weight
                heapq.heappush(heap, (distances[v], v))
    return distances


def kruskal(matrix: list[list[int]]) -> list[tuple]:
    parent = list(range(len(matrix)))

    def find(x):
        if parent[x] != x:
            parent[x] = find(parent[x])
        return parent[x]

    edges = [(u, v, w) for u, row in enumerate(matrix) for v, w in enumerate(row) if u < v]
    tree = []
    for u, v, _ in sorted(edges, key=operator.itemgetter(2)):
        if (a := find(u)) != (b := find(v)):
            parent[a] = b
            tree.append((u, v))
    return tree


def has_cycle(matrix: list[list[int]]) -> bool:
    colour = defaultdict(int)

    def visit(u):
        if colour[u]:
            return colour[u] == 1
        colour[u] = 1
        found = any(map(visit, [v for v, w in enumerate(matrix[u]) if w > 7]))
        colour[u] = 2
        return found

    return any(map(visit, range(len(matrix)))), colour


def square(matrix: list[list[int]]) -> list[list[int]]:
    columns = list(zip(*matrix, strict=False))
    return [[sum(map(operator.mul, row, column)) for column in columns] for row in matrix]


def pascal(n: int) -> None:
    row = [1]
    for _ in range(n):
        print(*row, sep=" ")
        row = [a + b for a, b in zip([0, *row], [*row, 0], strict=False)]


def newton(x: float, tolerance=1e-9) -> str:
    assert x >= 0, "no real root"
    guess = x / 2 or 1.0
    while abs(guess * guess - x) > tolerance:
        guess = (guess + x / guess) / 2
    return f"{round(guess, ndigits=3)} {guess:>12.5f} {guess.is_integer()}"


def deviation(values: list[float]) -> float:
    if not values:
        raise ValueError("no values")
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))


def horner(coefficients: list[float], x: float) -> float:
    return reduce(lambda total, c: total * x + c, coefficients, 0.0)


def common_divisor(items: list[int]) -> tuple[int, int]:
    return reduce(math.gcd, items), reduce(operator.xor, items, 0)


def trapped_water(heights: list[int]) -> int:
    left = list(itertools.accumulate(heights, max))
    right = list(itertools.accumulate(reversed(heights), max))[::-1]
    return sum(min(a, b) - h for a, b, h in zip(left, right, heights, strict=True))


def commonest(items: list[int], k: int) -> tuple[list, list]:
    return Counter(items).most_common(k), heapq.nlargest(k + 1, items, key=lambda x: x % 5)


def happy(n: int) -> bool:
    seen = set()
    while n not in seen:
        seen.add(n)
        n = sum(int(digit) ** 2 for digit in str(n))
    return n == 1


def reversed_bits(n: int) -> int:
    return int(format(n, "08b")[::-1], base=2) + int(bin(n), 2) + len(str(n).rjust(3, "0"))


def roman(n: int) -> str:
    text = ""
    for value, symbol in NUMERALS:
        times, n = divmod(n, value)
        text += symbol * times
    return text


def balanced(text: str) -> bool:
    stack = []
    for letter in text:
        if letter in PAIRS.values():
            stack.append(letter)
        elif letter in PAIRS and (not stack or stack.pop() != PAIRS[letter]):
            return False
    return not stack


def anagrams(text: str) -> list[list[str]]:
    groups = defaultdict(list)
    for word in text.lower().split():
        groups["".join(sorted(word))].append(word)
    return list(groups.values())


def caesar(text: str, shift: int) -> str:
    start = ord("a")
    return "".join(chr((ord(c) - start + shift) % 26 + start) if c.islower() else c for c in text)
