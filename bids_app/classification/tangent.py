"""Connectomes as vectors in the tangent space at the training people's mean
covariance.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from bids_app.classification.sample import (
    Sample,
    Scan,
    as_sample,
    ledoit_wolf,
    scores_or_zeros,
    upper,
)
from bids_app.estimators.savable import Savable

_SHRINKAGE = 0.3
_REFERENCE_PEOPLE = 500  # more would take longer, and barely move the mean


def on_eigenvalues(matrix: NDArray, function: Callable[[NDArray], NDArray]) -> NDArray:
    """A function of a symmetric matrix, such as its logarithm or a power."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T


def complete(covariance: NDArray, present: NDArray, typical: NDArray) -> NDArray:
    """Fill the rows of missing parcels as if they followed the others the way they do
    in `typical`.

    Unlike filling entry by entry, this leaves the matrix positive definite.
    """
    if present.all():
        return covariance
    known = np.ix_(present, present)
    slopes = np.linalg.solve(typical[known], typical[present]).T
    return typical + slopes @ (covariance[known] - typical[known]) @ slopes.T


def robust_correlation(
    series: NDArray, shrinkage: float = _SHRINKAGE
) -> NDArray[np.float64]:
    """Correlations with every frame given the same length, so that spikes weigh no more
    than quiet frames.

    They are shrunk by a fixed share towards the identity. Ledoit-Wolf takes frames to
    be independent, and so shrinks band-passed series too little, and each site by a
    different amount.
    """
    directions = scores_or_zeros(
        series / np.linalg.norm(series, axis=1, keepdims=True).clip(min=1e-6)
    )
    correlation = (
        (1 - shrinkage) * (directions.T @ directions).astype(np.float64) / len(series)
    )
    np.fill_diagonal(correlation, 1)
    return correlation


class TangentFeatures(TransformerMixin, Savable, saved_as="tangent-features"):
    """log(R^-1/2 C R^-1/2) above the diagonal, where R is the log-Euclidean mean of the
    covariances C.

    C is Ledoit-Wolf's estimate, or with `robust` that of `robust_correlation`, which
    takes `shrinkage`.
    """

    def __init__(self, robust: bool = False, shrinkage: float = _SHRINKAGE) -> None:
        self.robust = robust
        self.shrinkage = shrinkage

    def fit(self, X: Sample, y: object = None) -> Self:
        scans = as_sample(X).scans[:: math.ceil(len(X) / _REFERENCE_PEOPLE)]
        logarithms = (
            on_eigenvalues(self._covariance(scan.series, scan.has_frames), np.log)
            for scan in scans
        )
        mean = sum(logarithms, start=np.zeros(1)) / len(scans)
        self.reference_ = on_eigenvalues(mean, np.exp)
        self.whitening_ = on_eigenvalues(mean, lambda values: np.exp(-values / 2))
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        return np.array([self._project(scan) for scan in as_sample(X).scans])

    def export(self) -> dict[str, Any]:
        return {"reference": self.reference_, "whitening": self.whitening_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.reference_ = fitted["reference"]
        self.whitening_ = fitted["whitening"]

    def _covariance(self, series: NDArray, has_frames: bool) -> NDArray[np.float64]:
        if not has_frames:  # nothing to estimate the shrinkage from
            correlation = (series.T @ series).astype(np.float64) / len(series)
            return (1 - self.shrinkage) * correlation + self.shrinkage * np.eye(
                len(correlation)
            )
        return (
            robust_correlation(series, self.shrinkage)
            if self.robust
            else ledoit_wolf(series)
        )

    def _project(self, scan: Scan) -> NDArray[np.float32]:
        series = scan.series
        covariance = complete(
            self._covariance(series, scan.has_frames),
            np.any(series, axis=0),
            self.reference_,
        )
        return upper(
            on_eigenvalues(self.whitening_ @ covariance @ self.whitening_, np.log)
        ).astype(np.float32)
