"""The peers of `other_programs.py` in Numba, with the sampler's inputs and reservoir.

They use arrays that are allocated once. A row holds the program's variables and the cells that its
condition reads, which is somewhat less than the sampler writes.
"""

import numpy as np
from numba import int64, njit, uint64
from numba.cpython.unsafe.numbers import leading_zeros

from numba_sampler import INCREMENT, at, fast, inline, keep, mix, uniform

WIDTH = 8


@inline
def between(low, high, state):
    most = uint64(high - low)
    while True:
        state += INCREMENT
        number = mix(state) >> leading_zeros(most)
        if number <= most:
            return low + int64(number), state


@inline
def integers(room, low, high, length, state):
    for k in range(length):
        room[k], state = between(low, high, state)
    return room[:length], state


@fast
def breadth_first(state, row, rooms, table, reals):
    n, state = between(16, 32, state)
    ranks, degree, distance, queue = rooms[0], rooms[1], rooms[2], rooms[3]
    for i in range(n):
        ranks[i], degree[i], distance[i] = i, 0, -1
    for i in range(n - 1, 0, -1):
        j, state = between(0, i, state)
        ranks[i], ranks[j] = ranks[j], ranks[i]
    for u in range(n):
        for v in range(n):
            chance, state = uniform(state)
            if chance <= 0.2 and u != v:
                table[u, degree[u]] = v
                degree[u] += 1
    distance[0], queue[0], head, tail, u, v, left = 0, 0, 0, 1, 0, 0, 0
    while True:
        left -= 1
        if left < 0:
            left = keep(row, 0, head < tail, (u, v, tail - head, distance[u], distance[v], n))
        if head == tail:
            return
        u, k = queue[head], 0
        head += 1
        while True:
            left -= 1
            if left < 0:
                left = keep(row, 1, k < degree[u], (u, v, k, degree[u], distance[u], n))
            if k >= degree[u]:
                break
            v = table[u, k]
            k += 1
            left -= 1
            if left < 0:
                left = keep(row, 2, distance[v] < 0, (u, v, k, distance[u], distance[v], n))
            if distance[v] < 0:
                distance[v] = distance[u] + 1
                queue[tail] = v
                tail += 1


@fast
def common_subsequence(state, row, rooms, table, reals):
    n, state = between(16, 32, state)
    a, state = integers(rooms[0], 0, 3, n, state)
    m, state = between(16, 32, state)
    b, state = integers(rooms[1], 0, 3, m, state)
    left = 0
    for k in range(n + 2):
        left -= 1
        if left < 0:
            left = keep(row, 0, k <= n, (0, 0, k, n, m))
        for j in range(m + 1):
            table[k, j] = 0
    for i in range(n + 1):
        left -= 1
        if left < 0:
            left = keep(row, 1, i < n, (i, m, at(a, i), n, m))
        if i == n:
            return
        for j in range(m + 1):
            left -= 1
            if left < 0:
                left = keep(row, 2, j < m, (i, j, a[i], at(b, j), table[i, j], n, m))
            if j == m:
                break
            left -= 1
            if left < 0:
                left = keep(row, 3, a[i] == b[j], (i, j, a[i], b[j], table[i, j], n, m))
            if a[i] == b[j]:
                table[i + 1, j + 1] = table[i, j] + 1
            else:
                table[i + 1, j + 1] = max(table[i, j + 1], table[i + 1, j])


@fast
def two_means(state, row, rooms, table, reals):
    n, state = between(16, 32, state)
    for k in range(n):
        reals[k], state = uniform(state)
    low, high, left = 0.0, 1.0, 0
    for step in range(9):
        left -= 1
        if left < 0:
            left = keep(row, 0, step < 8, (low, high))
        if step == 8:
            return
        low_sum, low_count, high_sum, high_count = low, 1, high, 1
        for k in range(n + 1):
            left -= 1
            if left < 0:
                left = keep(row, 1, k < n, (low, high, low_sum, high_sum))
            if k == n:
                break
            x = reals[k]
            holds = abs(x - low) < abs(x - high)
            left -= 1
            if left < 0:
                left = keep(row, 2, holds, (low, high, low_sum, high_sum, x))
            if holds:
                low_sum += x
                low_count += 1
            else:
                high_sum += x
                high_count += 1
        low, high = low_sum / low_count, high_sum / high_count


@njit("UniTuple(i8, 2)(i8[::1], i8[::1], i8, i8, i8, i8)", _nrt=False)
def ways(coins, row, first, amount, depth, left):
    left -= 1
    if left < 0:
        left = keep(row, 0, amount == 0, (first, amount, len(coins), at(coins, first), depth))
    if amount == 0:
        return 1, left
    holds = amount < 0 or first == len(coins)
    left -= 1
    if left < 0:
        left = keep(row, 1, holds, (first, amount, len(coins), at(coins, first), depth))
    if holds:
        return 0, left
    taking, left = ways(coins, row, first, amount - coins[first], depth + 1, left)
    leaving, left = ways(coins, row, first + 1, amount, depth + 1, left)
    return taking + leaving, left


@fast
def count_change(state, row, rooms, table, reals):
    n, state = between(4, 7, state)
    coins, state = integers(rooms[0], 3, 18, n, state)
    rooms[1, 0] = ways(coins, row, 0, 30, 1, 0)[0]


@fast
def spans(state, row, rooms, table, reals):
    n, state = between(40, 80, state)
    prices, state = integers(rooms[0], 0, 999, n, state)
    stack, result, height, left = rooms[1], rooms[2], 0, 0
    for day in range(n + 1):
        left -= 1
        if left < 0:
            left = keep(row, 0, day < n, (day, height, at(prices, day), n))
        if day == n:
            return
        while True:
            holds = height > 0 and prices[stack[height - 1]] <= prices[day]
            left -= 1
            if left < 0:
                left = keep(row, 1, holds, (day, height, stack[height - 1], prices[day], n))
            if not holds:
                break
            height -= 1
        left -= 1
        if left < 0:
            left = keep(row, 2, height > 0, (day, height, stack[height - 1], prices[day], n))
        result[day] = day - stack[height - 1] if height > 0 else day + 1
        stack[height] = day
        height += 1


@fast
def knapsack(state, row, rooms, table, reals):
    weights, state = integers(rooms[0], 1, 12, 10, state)
    values, state = integers(rooms[1], 1, 99, 10, state)
    capacity, state = between(20, 40, state)
    best, left = rooms[2], 0
    for room in range(capacity + 1):
        best[room] = 0
    for i in range(len(weights) + 1):
        left -= 1
        if left < 0:
            left = keep(row, 0, i < len(weights), (capacity, i, at(weights, i), at(values, i)))
        if i == len(weights):
            return
        room = capacity
        while True:
            left -= 1
            if left < 0:
                left = keep(row, 1, room >= weights[i], (capacity, i, room, weights[i], values[i]))
            if room < weights[i]:
                break
            taken = best[room - weights[i]] + values[i]
            left -= 1
            if left < 0:
                features = (capacity, i, room, weights[i], values[i], taken, best[room])
                left = keep(row, 2, taken > best[room], features)
            if taken > best[room]:
                best[room] = taken
            room -= 1


def sampler(name):
    """A function (keys, count) that gives rows as `keep` writes them."""
    run = globals()[name]

    @fast
    def fill(rows, rooms, table, reals, input_key, sampler_key):
        for number in range(len(rows)):
            row, offset = rows[number], uint64(number) * INCREMENT
            row[-2], row[-1] = 1, int64(mix(sampler_key + offset))
            run(mix(input_key + offset), row, rooms, table, reals)

    def sample(keys, count):
        rows = np.empty((count, WIDTH + 5), np.int64)
        room = np.zeros((4, 128), np.int64), np.zeros((40, 40), np.int64), np.zeros(128)
        fill(rows, *room, *map(np.uint64, keys))
        return rows

    return sample
