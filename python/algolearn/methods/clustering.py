"""Clusterings of codes that need no settings: k-means that chooses its own k, and DBSCAN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Rows on which the centres are fitted, and rows for work that is quadratic in them.
FITTED_ROWS = 8192
SCORED_ROWS = 2048
MAX_CLUSTERS = 9
# Half the least distance between two binary codes.
_RADIUS = 0.5


def elbow_kmeans(points: NDArray[Any], seed: int = 0) -> NDArray[np.int64]:
    """A cluster for each point, with k from 2 to 9 at the inertia's elbow, else by silhouette."""
    from kneed import KneeLocator
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from threadpoolctl import threadpool_limits

    points = points.astype(np.float64)
    sample = points[np.random.default_rng(seed).permutation(len(points))[:FITTED_ROWS]]
    # Codes that are almost binary repeat, and k-means cannot find more clusters than points.
    distinct = len(np.unique(sample.round(4), axis=0))
    counts = list(range(2, min(MAX_CLUSTERS, distinct, len(sample) - 1) + 1))
    if not counts:
        return np.zeros(len(points), np.int64)
    # With more threads the order of summation, and so the result, could vary between runs.
    with threadpool_limits(1):
        models = {k: KMeans(k, n_init=2, random_state=seed).fit(sample) for k in counts}
        elbow = None
        if len(counts) > 2:
            # The end of a curve is never its elbow, so k = 2 needs the inertia of k = 1 before it.
            inertia = [sample.var(0).sum() * len(sample), *(m.inertia_ for m in models.values())]
            elbow = KneeLocator([1, *counts], inertia, curve="convex", direction="decreasing").elbow

        def silhouette(k: int) -> float:
            labels = models[k].labels_[:SCORED_ROWS]
            return float(silhouette_score(sample[:SCORED_ROWS], labels)) if np.ptp(labels) else -1

        best = elbow if elbow in models else max(counts, key=silhouette)
        return np.asarray(models[best].predict(points), np.int64)


def dbscan(points: NDArray[Any], seed: int = 0) -> NDArray[np.int64]:
    """A cluster for each point that lies near a dense region of a sample, and -1 for the rest."""
    from sklearn.cluster import DBSCAN
    from sklearn.metrics import pairwise_distances_argmin_min

    sample = points[np.random.default_rng(seed).permutation(len(points))[:SCORED_ROWS]]
    model = DBSCAN(_RADIUS).fit(sample)
    if not len(model.core_sample_indices_):
        return np.full(len(points), -1)
    nearest, distances = pairwise_distances_argmin_min(points, model.components_)
    labels = model.labels_[model.core_sample_indices_][nearest]
    return np.where(distances <= _RADIUS, labels, -1)


CLUSTERERS = {"kmeans": elbow_kmeans, "dbscan": dbscan}
