"""What the geometric programs ask of points, which they know by their positions in xs and ys."""


def turn(xs: list[float], ys: list[float], a: int, b: int, c: int) -> float:
    """Positive if the way from a over b to c turns left, negative if right, and 0 on one line."""
    return (xs[b] - xs[a]) * (ys[c] - ys[a]) - (ys[b] - ys[a]) * (xs[c] - xs[a])


def squared_distance(xs: list[float], ys: list[float], a: int, b: int) -> float:
    dx, dy = xs[b] - xs[a], ys[b] - ys[a]
    return dx * dx + dy * dy


def lowest(xs: list[float], ys: list[float]) -> int:
    """The lowest point, or the leftmost of several. It is a corner of the convex hull."""
    best = 0
    for i in range(1, len(xs)):
        if ys[i] < ys[best] or (ys[i] == ys[best] and xs[i] < xs[best]):
            best = i
    return best
