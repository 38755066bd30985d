"""The peer of the sampler: the same four sorts, inputs and reservoir, compiled by Numba.

Each sort counts down its decisions in a local variable and writes a row when the count runs out,
as the machine does. The random numbers are the machine's too, so the rows can be compared.
"""

import math

import numpy as np
from numba import int64, njit, uint64

# Without reference counts, which would slow every call that passes an array.
fast = njit(_nrt=False, error_model="numpy")
inline = njit(_nrt=False, error_model="numpy", inline="always")

INCREMENT, TAIL, AREA = np.uint64(0x9E3779B97F4A7C15), 3.6541528853610088, 0.00492867323399


def ziggurat():
    width = [AREA / math.exp(-0.5 * TAIL * TAIL), TAIL]
    while len(width) < 256:
        width.append(math.sqrt(-2 * math.log(AREA / width[-1] + math.exp(-0.5 * width[-1] ** 2))))
    width = np.array([*width, 0.0])
    return width, np.exp(-0.5 * width * width)


WIDTH, HEIGHT = ziggurat()


@fast
def mix(z):
    z = (z ^ z >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> uint64(27)) * uint64(0x94D049BB133111EB)
    return z ^ z >> uint64(31)


@fast
def uniform(state):
    state += INCREMENT
    return (int64(mix(state) >> uint64(11)) + 1) * 2.0**-53, state


@inline
def normal(state):
    while True:
        state += INCREMENT
        word = mix(state)
        layer = word & uint64(255)
        x = (int64(word) >> 11) * 2.0**-52 * WIDTH[layer]
        if abs(x) < WIDTH[layer + uint64(1)]:
            return x, state
        u, state = uniform(state)
        while layer == 0:
            extra = -math.log(u) / TAIL
            u, state = uniform(state)
            if -2 * math.log(u) > extra * extra:
                return math.copysign(TAIL + extra, x), state
            u, state = uniform(state)
        low, high = HEIGHT[layer], HEIGHT[layer + uint64(1)]
        if low + u * (high - low) < math.exp(-0.5 * x * x):
            return x, state


@inline
def at(a, i):
    return a[i] if -len(a) <= i < len(a) else 0


@fast
def keep(row, state, holds, features):
    """Write the row, and give the number of decisions to skip before the next one is kept.

    A row ends in its state, its arm, its order, the next decision to keep and the generator.
    """
    for column in range(len(features)):
        row[column] = features[column]
    kept = row[-2]
    u, generator = uniform(uint64(row[-1]))
    row[-5], row[-4], row[-3], row[-1] = state, not holds, kept - 1, int64(generator)
    row[-2] = int64(min(kept / u, 2.0**62)) + 1
    return row[-2] - kept - 1


@fast
def insertion_sort(a, b, row):
    n, i, j, key, left = len(a), 1, 0, 0, 0
    while True:
        left -= 1
        if left < 0:
            left = keep(row, 0, i < n, (i, key, j, n, at(a, i), at(a, j - 1), at(a, j), n, 0))
        if i >= n:
            return
        key, j = a[i], i
        while True:
            holds = j > 0 and a[j - 1] > key
            left -= 1
            if left < 0:
                left = keep(row, 1, holds, (i, key, j, n, a[i], a[j - 1], a[j], n, 0))
            if not holds:
                break
            a[j] = a[j - 1]
            j -= 1
        a[j] = key
        i += 1


@inline
def keep_quick(row, state, holds, a, low, high, pivot, i, j, depth):
    cells = (at(a, high), at(a, j), at(a, i))
    return keep(row, state, holds, (low, high, pivot, i, j, *cells, len(a), depth))


@njit("i8(i8[::1], i8[::1], i8, i8, i8, i8)", _nrt=False)
def quick_range(a, row, low, high, depth, left):
    left -= 1
    if left < 0:
        left = keep_quick(row, 0, low < high, a, low, high, 0, 0, 0, depth)
    if low >= high:
        return left
    pivot, i, j = a[high], low, low
    while True:
        left -= 1
        if left < 0:
            left = keep_quick(row, 1, j < high, a, low, high, pivot, i, j, depth)
        if j >= high:
            break
        left -= 1
        if left < 0:
            left = keep_quick(row, 2, a[j] < pivot, a, low, high, pivot, i, j, depth)
        if a[j] < pivot:
            a[i], a[j] = a[j], a[i]
            i += 1
        j += 1
    a[i], a[high] = a[high], a[i]
    left = quick_range(a, row, low, i - 1, depth + 1, left)
    return quick_range(a, row, i + 1, high, depth + 1, left)


@fast
def quick_sort(a, b, row):
    quick_range(a, row, 0, len(a) - 1, 1, 0)


@inline
def keep_heap(row, state, holds, a, start, end, root, size, child):
    outer = (len(a), start, end, -1, at(a, end), at(a, 0))
    cells = (at(a, child), at(a, child + 1), at(a, root)) if state > 1 else (0, 0, 0)
    inner = (root, size, child, child + 1, *cells)
    return keep(row, state, holds, (*outer, *inner, len(a), int64(state > 1)))


@fast
def sift_down(a, row, start, end, root, size, left):
    child = 2 * root + 1
    while True:
        left -= 1
        if left < 0:
            left = keep_heap(row, 2, child < size, a, start, end, root, size, child)
        if child >= size:
            return left
        holds = child + 1 < size and a[child] < a[child + 1]
        left -= 1
        if left < 0:
            left = keep_heap(row, 3, holds, a, start, end, root, size, child)
        child += holds
        left -= 1
        if left < 0:
            left = keep_heap(row, 4, a[root] >= a[child], a, start, end, root, size, child)
        if a[root] >= a[child]:
            return left
        a[root], a[child] = a[child], a[root]
        root, child = child, 2 * child + 1


@fast
def heap_sort(a, b, row):
    start, end, left = len(a) // 2 - 1, 0, 0
    while True:
        left -= 1
        if left < 0:
            left = keep_heap(row, 0, start > -1, a, start, end, 0, 0, 0)
        if start <= -1:
            break
        left = sift_down(a, row, start, end, start, len(a), left)
        start -= 1
    end = len(a) - 1
    while True:
        left -= 1
        if left < 0:
            left = keep_heap(row, 1, end > 0, a, start, end, 0, 0, 0)
        if end <= 0:
            return
        a[0], a[end] = a[end], a[0]
        left = sift_down(a, row, start, end, 0, end, left)
        end -= 1


@inline
def keep_merge(row, state, holds, a, b, low, high, middle, k, i, j, depth):
    cells = (at(a, k), at(b, k), at(b, i), at(b, j))
    return keep(row, state, holds, (low, high, middle, k, i, j, high - low, *cells, len(a), depth))


@njit("i8(i8[::1], i8[::1], i8[::1], i8, i8, i8, i8)", _nrt=False)
def merge_range(a, b, row, low, high, depth, left):
    left -= 1
    if left < 0:
        left = keep_merge(row, 0, high - low > 1, a, b, low, high, 0, 0, 0, 0, depth)
    if high - low <= 1:
        return left
    middle = (low + high) // 2
    left = merge_range(a, b, row, low, middle, depth + 1, left)
    left = merge_range(a, b, row, middle, high, depth + 1, left)
    k = low
    while True:
        left -= 1
        if left < 0:
            left = keep_merge(row, 1, k < high, a, b, low, high, middle, k, 0, 0, depth)
        if k >= high:
            break
        b[k] = a[k]
        k += 1
    i, j, k = low, middle, low
    while True:
        left -= 1
        if left < 0:
            left = keep_merge(row, 2, k < high, a, b, low, high, middle, k, i, j, depth)
        if k >= high:
            return left
        holds = i < middle and (j == high or b[i] <= b[j])
        left -= 1
        if left < 0:
            left = keep_merge(row, 3, holds, a, b, low, high, middle, k, i, j, depth)
        if holds:
            a[k] = b[i]
            i += 1
        else:
            a[k] = b[j]
            j += 1
        k += 1


@fast
def top_down_merge_sort(a, b, row):
    for k in range(len(a)):
        b[k] = 0
    merge_range(a, b[: len(a)], row, 0, len(a), 1, 0)


def sampler(name):
    """A function (program, domain, keys, count) that gives rows as `keep` writes them."""
    sort = globals()[name]

    @fast
    def fill(rows, cells, scratch, input_key, sampler_key, mean, std, length_mean, length_std):
        for run in range(len(rows)):
            x, state = normal(mix(input_key + uint64(run) * INCREMENT))
            a = cells[: math.ceil(abs(length_mean + length_std * x))]
            for k in range(len(a)):
                x, state = normal(state)
                a[k] = math.ceil(mean + std * x)
            row = rows[run]
            row[-2], row[-1] = 1, int64(mix(sampler_key + uint64(run) * INCREMENT))
            sort(a, scratch, row)

    def sample(program, domain, keys, count):
        rows = np.empty((count, len(program.graph.feature_names) + 5), np.int64)
        room = np.empty((2, int(domain.length_mean + 16 * domain.length_std) + 1), np.int64)
        fill(rows, *room, *map(np.uint64, keys), *map(float, vars(domain).values()))
        return rows

    return sample
