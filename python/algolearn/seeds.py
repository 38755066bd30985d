"""The seed of a function that draws or splits data."""

import secrets

from algolearn.limits import check_count


def seed_or_fresh(seed: int | None) -> int:
    """With no seed each call draws anew, as in NumPy, so that a test set is no copy of another."""
    return secrets.randbits(63) if seed is None else check_count(seed, "seed", 0)
