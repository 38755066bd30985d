"""A program over one array, which therefore needs no domains of its own.

Try: algolearn learn examples/longest_rise.py:longest_rise
"""

import algolearn as al


@al.algorithm
def longest_rise(a):
    """The length of the longest strictly increasing subsequence, by patience sorting."""
    tops = [0] * len(a)
    piles = 0
    for i in range(len(a)):
        pile = first_not_below(tops, 0, piles, a[i])
        tops[pile] = a[i]
        if pile == piles:
            piles += 1
    return piles


def first_not_below(tops, low, high, key):
    if low == high:
        return low
    middle = (low + high) // 2
    if tops[middle] < key:
        return first_not_below(tops, middle + 1, high, key)
    return first_not_below(tops, low, middle, key)
