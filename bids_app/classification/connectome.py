"""Raw connectivity as features, for the paper's models that have no encoder."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from bids_app.classification.covariates import column_means
from bids_app.classification.sample import Sample
from bids_app.classification.state import Estimator


def principal_axes(centred: NDArray, count: int) -> NDArray:
    """Features x components, at most `count` of them."""
    return randomized_svd(centred, min(count, *centred.shape), n_iter=3, random_state=0)[2].T


def leading_components(features: NDArray, count: int) -> NDArray:
    centred = features - features.mean(axis=0)
    return centred @ principal_axes(centred, count)


class ConnectomeFeatures(Estimator):
    """Fisher-z connections on their leading principal components. A missing one takes the training mean."""

    def __init__(self, components: int = 256) -> None:
        self.components = components

    def fit(self, sample: Sample, labels: NDArray | None = None) -> Self:
        self.mean_ = column_means(np.array([scan.connectome for scan in sample.scans]))
        self.axes_ = principal_axes(self.centred(sample), self.components)
        return self

    def transform(self, sample: Sample) -> NDArray[np.float32]:
        return self.centred(sample) @ self.axes_

    def centred(self, sample: Sample) -> NDArray[np.float32]:
        return np.array([np.nan_to_num(scan.connectome - self.mean_) for scan in sample.scans])
