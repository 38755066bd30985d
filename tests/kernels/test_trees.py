"""The regression tree of one round of boosting, on random tables."""

import os

import numpy as np

from algolearn import _kernels

TREES = int(os.environ.get("ALGOLEARN_FUZZ_TREES", 300))
# The kernel's sums are in fixed point.
UNIT = 2.0**-30


def test_each_leaf_takes_the_newton_step_of_its_rows():
    for seed in range(TREES):
        rng = np.random.default_rng(seed)
        rows, width = rng.choice([0, 1, 2, 9, 64, 700]), rng.choice([1, 2, 5, 17])
        fitted, depth = rng.choice([0, rows // 2, rows, rows]), rng.integers(1, 7)
        choices = rng.integers(0, _kernels.BINS, rng.choice([1, 2, 500]), np.uint8)
        bins, ridge = rng.choice(choices, (rows, width)), rng.choice([1e-9, 1e-3, 1])
        slopes = rng.normal(rng.choice([0, 9]), 1, fitted)
        curvatures = rng.random(fitted) ** rng.choice([0, 1, 30])
        slopes, curvatures = (x / abs(x).sum() for x in (slopes, curvatures))
        steps = _kernels.fit_tree(bins, slopes, curvatures, depth, ridge)

        leaves, leaf = np.unique(steps, return_inverse=True)
        assert len(leaves) <= 2**depth and np.isfinite(leaves).all(), seed
        _, firsts, alike = np.unique(bins, axis=0, return_index=True, return_inverse=True)
        assert (steps == steps[firsts[alike.ravel()]]).all(), seed
        slope, curvature, count = (
            np.bincount(leaf[:fitted], x, len(leaves)) for x in (slopes, curvatures, None)
        )
        slack = count * UNIT * (1 + abs(leaves)) + 1e-6 * abs(slope)
        assert (abs(slope + leaves * (curvature + ridge)) <= slack).all(), seed
