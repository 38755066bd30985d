"""Finds the lines that pass through every row's interval.

A rounded value, and the floor of a sum, each say that a line lies within a band around the target.
The lines that do so on all rows form a polytope. It has a few dimensions and thousands of faces,
and a search asks for many of its corners. The dual simplex method finds one in a few steps, in less
time than a general solver takes to start.
"""

import numpy as np

from algolearn.rows import Indices, Mask
from algolearn.synthesis.pieces.table import Floats

_MOST_PIVOTS = 300
# The search starts from a box that reaches this many bands beyond the least-squares line.
_BOX = 1e3
_TOLERANCE = 1e-9


class Conflict(Exception):
    """No line passes through the intervals of these rows."""

    def __init__(self, rows: Indices) -> None:
        self.rows = rows


class Polytope:
    """The weights with which `features @ weights` is within `reach` of `wanted` on each row."""

    def __init__(self, features: Floats, wanted: Floats, reach: Floats) -> None:
        # Orthogonal features, and steps from the least-squares line, keep the numbers near 1.
        basis, triangle = np.linalg.qr(features)
        size, unit = np.sqrt(len(wanted)), reach.mean()
        self._to_weights = np.linalg.pinv(triangle, rcond=0) * size * unit
        self._centre = self._to_weights @ (basis.T @ wanted) / (size * unit)
        misses = wanted - features @ self._centre
        box = np.eye(features.shape[1])
        self._faces = np.vstack([box, -box, basis * size, -basis * size])
        limits = (np.full(2 * len(box), _BOX), (reach + misses) / unit, (reach - misses) / unit)
        self._limits = np.concatenate(limits)
        self._rows = len(wanted)

    def corner(self, direction: Floats) -> Floats:
        """The weights that go furthest in this direction."""
        aim = direction @ self._to_weights
        count = len(aim)
        # A slight tilt keeps the method from circling among corners that are equally far.
        aim = aim / np.abs(aim).max() + _TOLERANCE * np.sqrt(np.arange(2, count + 2))
        active = np.arange(count) + count * (aim < 0)
        for _ in range(_MOST_PIVOTS):
            inverse = np.linalg.inv(self._faces[active])
            point = inverse @ self._limits[active]
            excess = self._faces @ point - self._limits
            worst = int(excess.argmax())
            if excess[worst] <= _TOLERANCE:
                return np.asarray(self._centre + self._to_weights @ point)
            shares = self._faces[worst] @ inverse
            may_leave = shares > _TOLERANCE
            if not may_leave.any():
                active = np.append(active[shares < -_TOLERANCE], worst)
                break
            ratios = (aim @ inverse) / np.where(may_leave, shares, 1)
            active[np.where(may_leave, ratios, np.inf).argmin()] = worst
        raise Conflict((active[active >= 2 * count] - 2 * count) % self._rows)

    def interval(self, position: int) -> tuple[float, float]:
        """The least and the most that one weight can be."""
        direction = np.eye(len(self._centre))[position]
        ends = sorted(float(self.corner(x)[position]) for x in (-direction, direction))
        return ends[0], ends[1]


def separators(columns: Floats, inside: Mask) -> Floats | None:
    """The corners of the weights and constants of the sums that are below 0 just `inside`."""
    design = np.column_stack([columns, np.ones(len(columns))])
    sides = np.where(inside, -1.0, 1.0)
    # The weight that tells most is set to 1 or -1, since the scale is free.
    rough = np.linalg.lstsq(design, sides)[0]
    lead = int(np.abs(rough[:-1] * columns.std(axis=0)).argmax())
    sign, far = np.sign(rough[lead]), 2 * len(rough) * np.ptp(columns[:, lead])
    others = np.delete(design, lead, axis=1)
    wanted = sides * far - sign * columns[:, lead]
    polytope = Polytope(others, wanted, np.full(len(sides), far * (1 - 1e-7)))
    # The rows nearest to the boundary lie all along it.
    nearest = others[np.argsort(np.abs(design @ rough))[: 2 * len(rough)]]
    try:
        aims = (s * x for x in (*np.eye(len(rough) - 1), *nearest) for s in (1, -1))
        return np.insert(np.array(list(map(polytope.corner, aims))), lead, sign, axis=1)
    except Conflict:
        return None


def most_shared(lows: Floats, highs: Floats) -> tuple[float, float]:
    """The stretch that the most of these closed intervals have in common."""
    lows, highs = np.sort(lows), np.sort(highs)
    ended = np.searchsorted(highs, lows)
    best = int((np.arange(len(lows)) - ended).argmax())
    return float(lows[best]), float(highs[ended[best]])
