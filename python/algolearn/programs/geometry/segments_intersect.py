from algolearn.programs.clrs_inputs import clrs, two_segments
from algolearn.programs.geometry.points import turn


@clrs(two_segments)
def segments_intersect(xs: list[float], ys: list[float]) -> bool:
    """Whether the segment from point 0 to point 1 meets that from point 2 to point 3."""
    if straddles(xs, ys, 0, 1, 2, 3) and straddles(xs, ys, 2, 3, 0, 1):
        return True
    for a, b, end in ((0, 1, 2), (0, 1, 3), (2, 3, 0), (2, 3, 1)):
        if turn(xs, ys, a, b, end) == 0 and between(xs, a, b, end) and between(ys, a, b, end):
            return True
    return False


def straddles(xs: list[float], ys: list[float], a: int, b: int, c: int, d: int) -> bool:
    """Whether c and d lie on opposite sides of the line through a and b."""
    first, second = turn(xs, ys, a, b, c), turn(xs, ys, a, b, d)
    return first < 0 < second or second < 0 < first


def between(values: list[float], a: int, b: int, c: int) -> bool:
    return values[a] <= values[c] <= values[b] or values[b] <= values[c] <= values[a]
