"""Trains a population network on people's feature vectors."""

import copy
from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bids_app.classification.population_networks import (
    DynamicGraphNetwork,
    NodeNetwork,
    Perceptron,
    SpectralGraphNetwork,
)
from bids_app.classification.state import Estimator
from bids_app.classification.training import seeded, split_for_validation, train

_NETWORKS = {"dynamic": DynamicGraphNetwork, "spectral": SpectralGraphNetwork, "perceptron": Perceptron}


def focal_loss(scores: Tensor, truth: Tensor, gamma: float = 2.0) -> Tensor:
    """Mean of -(1 - p)^gamma log p, where p is the probability of the true class and `truth` is one-hot."""
    log_p = (scores.log_softmax(dim=1) * truth).sum(dim=1)
    return -((1 - log_p.exp()) ** gamma * log_p).mean()


class NodeClassifier(Estimator):
    """A `dynamic` or `spectral` graph network, or a `perceptron`, trained on the whole graph with the focal loss."""

    def __init__(self, network: str = "dynamic", epochs: int = 100, seed: int = 0, device: str = "cpu") -> None:
        self.network = network
        self.epochs = epochs
        self.seed = seed
        self.device = device

    def fit(self, features: NDArray, labels: NDArray) -> Self:
        rows, validation = split_for_validation(labels, self.seed)
        order, count = np.concatenate([rows, validation]), len(rows)
        self.scale_ = float(np.sqrt(np.square(features[rows]).mean())) or 1.0
        nodes = torch.as_tensor(features[order] / self.scale_, device=self.device)
        truth = nn.functional.one_hot(torch.as_tensor(labels[order])).float().to(self.device)

        def losses(epoch: int) -> Iterator[Tensor]:
            yield focal_loss(network(nodes[:count], count), truth[:count])

        def validation_loss() -> Tensor:
            return focal_loss(network(nodes, count)[count:], truth[count:])

        with seeded(self.seed, self.device):
            network: NodeNetwork = _NETWORKS[self.network](nodes.shape[1], truth.shape[1]).to(self.device)
            train(network, losses, validation_loss if len(validation) else None, self.epochs, rate=0.005)
        self.network_, self.references_ = network, nodes[:count]
        return self

    def predict_proba(self, features: NDArray) -> NDArray[np.float64]:
        return self._apply(features)[1]

    def transform(self, features: NDArray) -> NDArray[np.float64]:
        """The last hidden layer."""
        return self._apply(features)[0]

    @torch.no_grad()
    def _apply(self, features: NDArray) -> tuple[NDArray, NDArray]:
        # In double precision, rounding does not give a person other neighbours alone than in a batch.
        network, count = copy.deepcopy(self.network_).double(), len(self.references_)
        nodes = torch.cat([self.references_, torch.as_tensor(features / self.scale_, device=self.device)]).double()
        with seeded(self.seed, self.device):
            hidden = network.hidden(nodes, count)[count:]
        return hidden.cpu().numpy(), network.classify(hidden).softmax(dim=1).cpu().numpy()
