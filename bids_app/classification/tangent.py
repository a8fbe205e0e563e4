"""Connectomes as vectors, by the logarithm of their matrices."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from torch import Tensor

from bids_app.classification.batches import (
    by_batch,
    centre,
    connections,
    logarithm,
    on_eigenvalues,
    padded_series,
    remembered,
)
from bids_app.classification.sample import Sample, Scan, as_sample, ledoit_wolf
from bids_app.estimators.savable import Savable

_SHRINKAGE = 0.3
_SHARE_FOR_MATRICES = 0.25  # of the shrinkage, since they may have been shrunk before
_REFERENCE_PEOPLE = 500  # more would take longer, and barely move the mean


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


def shrunk_correlations(series: Tensor, shrinkage: float, *, robust: bool) -> Tensor:
    """Of centred series, shrunk by a fixed share towards the identity.

    Ledoit-Wolf takes frames to be independent, and so shrinks band-passed series too
    little, and each site by a different amount. `robust` gives every frame the same
    length, so that spikes weigh no more than quiet frames.
    """
    if robust:
        lengths = series.norm(dim=2, keepdim=True)
        series = series / lengths.clamp(min=1e-6)
        is_frame = lengths > 0
        means = series.sum(dim=1, keepdim=True) / is_frame.sum(dim=1, keepdim=True)
        series = (series - means) * is_frame
    products = series.mT @ series
    scale = products.diagonal(dim1=1, dim2=2).clamp(min=1e-12).rsqrt()
    products *= (1 - shrinkage) * scale[:, :, None] * scale[:, None, :]
    products.diagonal(dim1=1, dim2=2).fill_(1)
    return products


class LogConnectivity(TransformerMixin, Savable, saved_as="log-connectivity"):
    """log(C) above the diagonal, less its training mean, for robust correlations C.

    It predicts as well as the tangent space at the training mean, and needs one
    eigendecomposition a person, where that needs one in every fold.
    """

    def __init__(self, shrinkage: float = _SHRINKAGE, device: str = "cpu") -> None:
        self.shrinkage = shrinkage
        self.device = device

    def fit(self, X: Sample, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Sample, y: object = None) -> NDArray[np.float32]:
        features = self._uncentred(as_sample(X))
        self.mean_ = centre(features)
        return features

    def transform(self, X: Sample) -> NDArray[np.float32]:
        features = self._uncentred(as_sample(X))
        centre(features, self.mean_)
        return features

    def export(self) -> dict[str, Any]:
        return {"mean": self.mean_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.mean_ = fitted["mean"]

    def _uncentred(self, sample: Sample) -> NDArray[np.float32]:
        has_frames = sample.has_frames

        def logarithms(scans: Sequence[Scan]) -> Tensor:
            series = padded_series(scans, self.device)
            correlations = shrunk_correlations(
                series.tanh() if has_frames else series,
                self.shrinkage * (1 if has_frames else _SHARE_FOR_MATRICES),
                robust=has_frames,
            )
            return connections(logarithm(correlations), series.norm(dim=1) > 0)

        key = ("log connectivity", self.shrinkage, has_frames)
        return np.array(remembered(key, logarithms, sample.scans, self.device))


class TangentFeatures(TransformerMixin, Savable, saved_as="tangent-features"):
    """log(R^-1/2 C R^-1/2) above the diagonal, where R is the log-Euclidean mean of the
    covariances C.

    C is Ledoit-Wolf's estimate or, with `robust` or for matrices, that of
    `shrunk_correlations`, which takes `shrinkage`.
    """

    def __init__(
        self, robust: bool = False, shrinkage: float = _SHRINKAGE, device: str = "cpu"
    ) -> None:
        self.robust = robust
        self.shrinkage = shrinkage
        self.device = device

    def fit(self, X: Sample, y: object = None) -> Self:
        logarithms = remembered(
            ("log covariance", self.robust, self.shrinkage),
            lambda scans: logarithm(self._tensor(list(map(self._covariance, scans)))),
            as_sample(X).scans[:: math.ceil(len(X) / _REFERENCE_PEOPLE)],
            self.device,
        )
        mean = torch.as_tensor(sum(logarithms, start=np.zeros(1)) / len(logarithms))
        self.reference_ = on_eigenvalues(mean, torch.exp).numpy()
        self.whitening_ = on_eigenvalues(-mean / 2, torch.exp).numpy()
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        whitening = self._tensor(self.whitening_)

        def project(scans: Sequence[Scan]) -> Tensor:
            covariances = [
                complete(
                    self._covariance(scan), np.any(scan.series, axis=0), self.reference_
                )
                for scan in scans
            ]
            whitened = whitening @ self._tensor(covariances) @ whitening
            return connections(logarithm(whitened))

        return by_batch(project, as_sample(X).scans, self.device)

    def export(self) -> dict[str, Any]:
        return {"reference": self.reference_, "whitening": self.whitening_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.reference_ = fitted["reference"]
        self.whitening_ = fitted["whitening"]

    def _covariance(self, scan: Scan) -> NDArray:
        if scan.has_frames and not self.robust:
            return ledoit_wolf(scan.series)
        series = padded_series([scan], "cpu")
        shrinkage = self.shrinkage * (1 if scan.has_frames else _SHARE_FOR_MATRICES)
        return shrunk_correlations(series, shrinkage, robust=scan.has_frames)[0].numpy()

    def _tensor(self, arrays: Any) -> Tensor:
        return torch.as_tensor(np.array(arrays, np.float32), device=self.device)
