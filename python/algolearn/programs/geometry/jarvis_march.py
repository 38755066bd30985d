from algolearn.programs.clrs_inputs import clrs, points
from algolearn.programs.geometry.points import lowest, squared_distance, turn


@clrs(points)
def jarvis_march(xs: list[float], ys: list[float]) -> list[int]:
    """The corners of the convex hull, counterclockwise: the next has no point to its right."""
    hull = []
    on_hull = [False] * len(xs)
    corner = lowest(xs, ys)
    while not on_hull[corner]:
        hull.append(corner)
        on_hull[corner] = True
        best, reach = corner, 0.0
        for point in range(len(xs)):
            side = turn(xs, ys, corner, best, point)
            distance = squared_distance(xs, ys, corner, point)
            if side < 0 or (side == 0 and distance > reach):
                best, reach = point, distance
        corner = best
    return hull
