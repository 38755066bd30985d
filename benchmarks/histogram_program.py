"""The program of `every_feature.py`. Nothing in algolearn was tuned to it."""

import algolearn as al
from algolearn.domains import Integers, Lists


@al.algorithm(
    domains={
        "low": Lists(Integers(0, 9), Integers(0, 12)),
        "high": Lists(Integers(0, 999), Integers(0, 12)),
    },
    test_domains={"long": Lists(Integers(0, 10**6), 60)},
)
def largest_rectangle(heights):
    stack = []
    best = 0
    i = 0
    while i < len(heights) or len(stack) > 0:
        if i < len(heights) and (len(stack) == 0 or heights[stack[-1]] <= heights[i]):
            stack.append(i)
            i += 1
        else:
            top = stack.pop()
            width = i
            if len(stack) > 0:
                width = i - stack[-1] - 1
            if heights[top] * width > best:
                best = heights[top] * width
    return best
