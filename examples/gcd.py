"""Euclid's algorithm. Try: algolearn learn examples/gcd.py:gcd"""

import algolearn as al


def pairs_below(limit):
    """A domain: a function that makes one input from a NumPy generator."""
    return lambda rng: rng.integers(1, limit, size=2)


@al.algorithm(
    domains={"below 20": pairs_below(20), "below 100": pairs_below(100)},
    test_domains={"below 1,000": pairs_below(1_000), "below 100,000": pairs_below(100_000)},
)
def gcd(a, b):
    while a != b:
        if a > b:
            a -= b
        else:
            b -= a
    return a
