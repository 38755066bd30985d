"""Binary search. Try: algolearn learn examples/binary_search.py:binary_search"""

import algolearn as al


def searches(length, largest):
    """A domain: a sorted array, and a key that is in it at least half of the time."""

    def draw(rng):
        a = sorted(rng.integers(-largest, largest, size=rng.integers(1, length + 1)))
        return a, rng.choice(a) if rng.random() < 0.5 else rng.integers(-largest, largest)

    return draw


@al.algorithm(
    domains={"short": searches(8, 10), "medium": searches(30, 100)},
    test_domains={"long": searches(300, 1_000), "large values": searches(30, 10**15)},
)
def binary_search(a, key):
    low, high = 0, len(a) - 1
    while low <= high:
        middle = (low + high) // 2
        if a[middle] == key:
            return middle
        if a[middle] < key:
            low = middle + 1
        else:
            high = middle - 1
    return -1
