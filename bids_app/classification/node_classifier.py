"""Trains a population network on people's feature vectors."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from bids_app.classification.network_targets import NetworkPredictor
from bids_app.classification.training import seeded, split_for_validation, train
from bids_app.estimators.savable import Savable, with_weights


class NodeClassifier(NetworkPredictor, Savable, saved_as="node-classifier"):
    """A `dynamic` or `spectral` graph network, or a `perceptron`, trained on the whole
    graph with the focal loss or, for a continuous target, the squared error.
    """

    def __init__(
        self,
        network: str = "dynamic",
        epochs: int = 100,
        seed: int = 0,
        device: str = "cpu",
        neighbours: int = 20,
        continuous: bool = False,
    ) -> None:
        self.network = network
        self.epochs = epochs
        self.seed = seed
        self.device = device
        self.neighbours = neighbours
        self.continuous = continuous

    def fit(self, features: NDArray, y: ArrayLike) -> Self:
        truth, strata = self._learn_truth(y, len(features))
        rows, validation = split_for_validation(strata, self.seed)
        order, count = np.concatenate([rows, validation]), len(rows)
        self.scale_ = float(np.sqrt(np.square(features[rows]).mean())) or 1.0
        nodes = torch.as_tensor(features[order] / self.scale_, device=self.device)
        truth = truth[order].to(self.device)

        def losses(epoch: int) -> Iterator[Tensor]:
            yield self._loss(network(nodes[:count], count), truth[:count])

        def validation_loss() -> Tensor:
            return self._loss(network(nodes, count)[count:], truth[count:])

        with seeded(self.seed, self.device):
            network = self._new_network(nodes.shape[1]).to(self.device)
            train(
                network,
                losses,
                validation_loss if len(validation) else None,
                self.epochs,
                rate=0.005,
            )
        self.network_, self.references_ = network, nodes[:count]
        return self

    def outputs(self, features: NDArray) -> NDArray[np.float64]:
        return self._apply(features)[1]

    def transform(self, features: NDArray) -> NDArray[np.float64]:
        """The last hidden layer."""
        return self._apply(features)[0]

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "scale": self.scale_,
            "units": self.units_,
            "references": self.references_,
            "network": self.network_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.scale_, self.units_ = fitted["scale"], fitted["units"]
        self.references_ = torch.tensor(fitted["references"], device=self.device)
        network = self._new_network(self.references_.shape[1])
        self.network_ = with_weights(network, fitted["network"], self.device)

    def _new_network(self, features: int) -> Any:
        # torch-geometric takes a second to import, and most models do without it.
        from bids_app.classification.population_networks import NETWORKS

        return NETWORKS[self.network](features, self._width, self.neighbours)

    @torch.no_grad()
    def _apply(self, features: NDArray) -> tuple[NDArray, NDArray]:
        # In double precision, rounding does not give a person other neighbours alone
        # than in a batch.
        network, count = copy.deepcopy(self.network_).double(), len(self.references_)
        nodes = torch.cat(
            [
                self.references_,
                torch.as_tensor(features / self.scale_, device=self.device),
            ]
        ).double()
        with seeded(self.seed, self.device):
            hidden = network.hidden(nodes, count)[count:]
        return hidden.cpu().numpy(), self._as_outputs(network.classify(hidden))
