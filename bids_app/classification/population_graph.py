"""The population graph of `cgl-plus`, held as features and not as edges.

A person's score takes a message from each training person j, weighted by their edge:
sum_j edge(person, j) message_j. Every edge here is a product f(person) . f(j), so the
sum is f(person) . w for one vector w. The graph then costs time linear in people, and a
saved model needs no row for anyone.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from bids_app.classification.batches import centre, connections
from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.sample import Sample

_RULES = 512
_THRESHOLD_SD = 1.2
_NUMBERS_AT_ONCE = 2**18
_FITTED = ("columns", "thresholds", "rule_means", "rule_scale")


def quadratic_features(nodes: NDArray, sharpness: float) -> NDArray[np.float32]:
    """Features whose products are s c + (s c)^2 / 2, for the sharpness s and the cosine
    c between two people's `nodes`, scaled to 1 for c = 1. That is the start of exp(s c)
    - 1, under which near neighbours count most.
    """
    people, parcels = nodes.shape
    lengths = np.linalg.norm(nodes, axis=1, keepdims=True)
    scaled = torch.as_tensor(nodes * sharpness**0.5 / lengths.clip(min=0.03)).float()
    features = torch.empty(people, parcels * (parcels + 3) // 2)
    size = max(1, _NUMBERS_AT_ONCE // parcels**2)
    for rows, own in zip(features.split(size), scaled.split(size), strict=True):
        pairs = connections(own[:, :, None] * own[:, None, :])
        torch.cat([own, own.square() * 0.5**0.5, pairs], dim=1, out=rows)
    return features.div_((sharpness + sharpness**2 / 2) ** 0.5).numpy()


class CovariateGraph(CovariateFeatures, saved_as="covariate-graph"):
    """The covariates, then random rules, such as "older and female", whose products
    link people who fall on the same sides of them.

    A rule is one soft step, or the product of two. It is 0, its training mean, for a
    person who lacks a covariate in it, so that lacking one links nobody.
    """

    def __init__(self, limit: float = 5.0, steepness: float = 3.0) -> None:
        super().__init__(limit=limit)
        self.steepness = steepness

    def fit(self, X: Sample, y: object = None) -> Self:
        spreads = super().fit(X)._plain(X).std(axis=0)
        rng, shape = np.random.default_rng(0), (2, _RULES * bool(len(spreads)))
        self.columns_ = rng.integers(len(spreads) or 1, size=shape)
        self.thresholds_ = rng.normal(0, _THRESHOLD_SD, shape) * spreads[self.columns_]
        # A step that everyone is above leaves the other alone.
        self.thresholds_[1, ::2], self.columns_[1, ::2] = -1e3, self.columns_[0, ::2]
        rules = self._rules(X)
        self.rule_means_ = centre(rules)
        self.rule_scale_ = float(np.sqrt(np.square(rules).sum() / len(rules))) or 1.0
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        rules = self._rules(X)
        centre(rules, self.rule_means_)
        return np.hstack([self._plain(X), rules / self.rule_scale_])

    def parts(self, features: NDArray) -> dict[str, NDArray]:
        plain, rules = np.split(features, [sum(map(len, self.means_))], axis=1)
        return {"covariates": plain, "graph": rules}

    def export(self) -> dict[str, Any]:
        return super().export() | {name: getattr(self, f"{name}_") for name in _FITTED}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        super().restore(fitted)
        self.columns_, self.thresholds_, self.rule_means_, self.rule_scale_ = (
            fitted[name] for name in _FITTED
        )

    def _plain(self, X: Sample) -> NDArray[np.float32]:
        return super().transform(X)

    def _rules(self, X: Sample) -> NDArray[np.float32]:
        widths = list(map(len, self.means_))
        gaps = self.unknown(X).to_numpy(bool).repeat(widths, axis=1)
        values = np.where(gaps, np.nan, self._plain(X))[:, self.columns_]
        steps = np.tanh(self.steepness * (values - self.thresholds_.astype(np.float32)))
        return steps.prod(axis=1)
