"""Raw connectivity as features, for the paper's models that have no encoder."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from bids_app.classification.sample import Sample, as_sample
from bids_app.estimators.covariates import column_means
from bids_app.estimators.savable import Savable

_POWER_STEPS = 2


def principal_axes(centred: NDArray, count: int) -> NDArray:
    """Features x components, at most `count` of them."""
    # Randomised, as scikit-learn's is, but without its copies of a wide array.
    matrix = torch.as_tensor(centred)
    rank = min(count + 10, *centred.shape)
    generator = torch.Generator().manual_seed(0)
    people = torch.randn(len(matrix), rank, generator=generator, dtype=matrix.dtype)
    for _ in range(_POWER_STEPS if rank < len(matrix) else 0):
        people = torch.linalg.qr(matrix @ (matrix.T @ people)).Q
    sketch = matrix.T @ torch.linalg.qr(people).Q
    values, vectors = torch.linalg.eigh((sketch.T @ sketch).double())
    values, vectors = values.flip(0)[:count], vectors.flip(1)[:, :count]
    # A direction with no variance gets no weight.
    scale = torch.where(values > 1e-6 * values[0], values.rsqrt(), 0)
    axes = sketch @ (vectors * scale).to(sketch)
    # The signs would otherwise differ between builds of torch.
    return axes.mul_(axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()).numpy()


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
