"""Subtypes within a class.

k-means splits any cloud, so a split counts only if it beats one Gaussian cloud's.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from bids_app.classification.connectome import leading_components

MIN_SUBTYPE = 8
_MAX_SUBTYPES = 5
_DIMENSIONS = 10
_NULL_CLOUDS = 39
_RESAMPLES = 20
_ALPHA = 0.05
_STABLE = 0.75
_NEAR_TIE = 0.02


@dataclass(frozen=True)
class Subtypes:
    members: NDArray[np.intp]  # each person's subtype, from 1 (the largest)
    # Of the best split, against Gaussian clouds, allowing for the choice of k.
    p: float = np.nan
    # Mean adjusted Rand index between the split and its refits on 80% of the people.
    stability: float = np.nan


def find_subtypes(embeddings: NDArray, seed: int = 0) -> Subtypes:
    """The most stable significant split into 2 to 5 subtypes, if it is stable enough;
    otherwise one subtype.
    """
    one = np.ones(len(embeddings), dtype=np.intp)
    counts = range(2, min(_MAX_SUBTYPES, len(embeddings) // MIN_SUBTYPE) + 1)
    if not counts or len(np.unique(embeddings, axis=0)) <= _MAX_SUBTYPES:
        return Subtypes(one)
    points, rng = (
        leading_components(embeddings, _DIMENSIONS),
        np.random.default_rng(seed),
    )
    # On arrays this small, k-means spends more on its threads than it gains.
    with threadpool_limits(1):
        p_values = _against_one_cloud(points, counts, rng)
        splits = [
            _split(points, count, p, rng)
            for count, p in zip(counts, p_values, strict=True)
            if p <= _ALPHA
        ]
    # Merging two true subtypes can be as stable as keeping them apart, so a near tie
    # goes to the finer split.
    floor = max((split.stability for split in splits), default=0) - _NEAR_TIE
    best = [
        Subtypes(one, float(p_values.min())),
        *(split for split in splits if split.stability >= floor),
    ][-1]
    return best if best.stability >= _STABLE else replace(best, members=one)


def _against_one_cloud(
    points: NDArray, counts: range, rng: np.random.Generator
) -> NDArray:
    """For each k, the p-value that its clusters are tighter than a Gaussian cloud's,
    allowing for the other k.
    """
    clouds = [points, *(_gaussian_twin(points, rng) for _ in range(_NULL_CLOUDS))]
    gaps = -stats.zscore(
        np.log(
            [[_k_means(cloud, count).inertia_ for count in counts] for cloud in clouds]
        )
    )
    return np.mean(gaps.max(axis=1)[:, None] >= gaps[0], axis=0)


def _split(points: NDArray, count: int, p: float, rng: np.random.Generator) -> Subtypes:
    clusters = _k_means(points, count, restarts=10).labels_
    subsets = (
        rng.permutation(points)[: len(points) * 4 // 5] for _ in range(_RESAMPLES)
    )
    agreement = np.mean(
        [
            adjusted_rand_score(clusters, _k_means(subset, count).predict(points))
            for subset in subsets
        ]
    )
    by_size = np.argsort(-np.bincount(clusters), kind="stable").argsort()
    return Subtypes(by_size[clusters] + 1, float(p), float(agreement))


def _gaussian_twin(points: NDArray, rng: np.random.Generator) -> NDArray:
    """A Gaussian cloud with exactly the variances of these principal components, and
    uncorrelated as they are.
    """
    noise = rng.standard_normal(points.shape)
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * np.linalg.norm(points, axis=0)


def _k_means(points: NDArray, count: int, restarts: int = 3) -> KMeans:
    return KMeans(count, n_init=restarts, random_state=0).fit(points)
