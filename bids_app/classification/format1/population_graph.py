"""The population graph of `cgl-plus` in format 1, which held its training people."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.preprocessing import normalize

from bids_app.classification.estimator import Model
from bids_app.classification.features import Features
from bids_app.estimators import Classifier, Savable


class PlusModel(Model, saved_as="plus-model"):
    def _join(self, blocks: dict[str, Features]) -> dict[str, NDArray]:
        return {name: block.values.astype(float) for name, block in blocks.items()}


class PopulationGraph(Classifier, Savable, saved_as="population-graph"):
    """Class scores are  x W + sum_j edge(person, j) message_j."""

    def __init__(self, amplitude_sharpness: float = 3.0) -> None:
        self.amplitude_sharpness = amplitude_sharpness

    def predict_proba(self, blocks: dict[str, NDArray]) -> NDArray[np.float64]:
        scores = self.fitted_["sharpness"] * self.transform(blocks).sum(axis=1)
        return softmax(np.log(self.fitted_["class_shares"]) + scores, axis=1)

    def transform(self, blocks: dict[str, NDArray]) -> NDArray[np.float64]:
        """People x sources x classes: the linear model, then each kind of edge."""
        fitted = self.fitted_
        weights = dict(zip(fitted["edge_kinds"], fitted["edge_weights"], strict=True))
        linear = normalize(blocks["connectivity"] - fitted["centre"]) @ fitted["slopes"]
        messages = [
            weights.get(kind, 0.0) * edges @ fitted["messages"]
            for kind, edges in self._edges(blocks).items()
        ]
        return np.stack([linear + fitted["messages"].sum(axis=0), *messages], axis=1)

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.fitted_ = fitted

    def _edges(self, blocks: dict[str, NDArray]) -> dict[str, NDArray]:
        known, covariates = self.fitted_, blocks["covariates"]
        connections, amplitudes = np.split(
            blocks["encoder"], [known["connections"].shape[1]], axis=1
        )
        cosines = amplitudes @ known["amplitudes"].T
        edges = {
            "connections": connections @ known["connections"].T,
            "amplitudes": np.exp(self.amplitude_sharpness * (cosines - 1)),
        }
        if count := covariates.shape[1]:
            distances = cdist(covariates, known["covariates"], "cityblock")
            edges["trend"] = covariates @ known["covariates"].T / count
            edges["covariates"] = np.exp(-distances / count)
        return edges
