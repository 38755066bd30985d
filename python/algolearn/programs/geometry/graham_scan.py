from algolearn.programs.clrs_inputs import clrs, points
from algolearn.programs.geometry.points import lowest, squared_distance, turn


@clrs(points)
def graham_scan(xs: list[float], ys: list[float]) -> list[int]:
    """The corners of the convex hull, counterclockwise: by angle, keeping only left turns."""
    origin = lowest(xs, ys)
    hull = [origin]
    for point in by_angle(xs, ys, origin):
        while len(hull) > 1 and turn(xs, ys, hull[-2], hull[-1], point) <= 0:
            hull.pop()
        hull.append(point)
    return hull


def by_angle(xs: list[float], ys: list[float], origin: int) -> list[int]:
    """The points away from the origin, counterclockwise around it, and the nearer first."""
    order: list[int] = []
    for point in range(len(xs)):
        distance = squared_distance(xs, ys, origin, point)
        if distance > 0:
            place = len(order)
            while place > 0:
                before = order[place - 1]
                side = turn(xs, ys, origin, before, point)
                if side > 0 or (side == 0 and squared_distance(xs, ys, origin, before) <= distance):
                    break
                place -= 1
            order.insert(place, point)
    return order
