"""Raw connectivity as features, for the paper's models that have no encoder."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.extmath import randomized_svd

from bids_app.classification.sample import Sample, as_sample
from bids_app.estimators.covariates import column_means
from bids_app.estimators.savable import Savable


def principal_axes(centred: NDArray, count: int) -> NDArray:
    """Features x components, at most `count` of them."""
    return randomized_svd(
        centred, min(count, *centred.shape), n_iter=3, random_state=0
    )[2].T


def leading_components(features: NDArray, count: int) -> NDArray:
    centred = features - features.mean(axis=0)
    return centred @ principal_axes(centred, count)


class ConnectomeFeatures(TransformerMixin, Savable, saved_as="connectome-features"):
    """Fisher-z connections on their leading principal components.

    A missing one takes the training mean.
    """

    def __init__(self, components: int = 256) -> None:
        self.components = components

    def fit(self, X: Sample, y: object = None) -> Self:
        sample = as_sample(X)
        self.mean_ = column_means(np.array([scan.connectome for scan in sample.scans]))
        self.axes_ = principal_axes(self._centred(sample), self.components)
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        return self._centred(as_sample(X)) @ self.axes_

    def export(self) -> dict[str, Any]:
        return {"mean": self.mean_, "axes": self.axes_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.mean_ = fitted["mean"]
        self.axes_ = fitted["axes"]

    def _centred(self, sample: Sample) -> NDArray[np.float32]:
        return np.array(
            [np.nan_to_num(scan.connectome - self.mean_) for scan in sample.scans]
        )
