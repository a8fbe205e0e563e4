"""BrainGNN (Li et al. 2021) as a model: each person's graph, and the classifier."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from torch import Tensor

from bids_app.classification.batches import centre
from bids_app.classification.network_targets import NetworkPredictor
from bids_app.classification.sample import Sample, Scan, as_sample, ledoit_wolf, upper
from bids_app.classification.training import (
    even_batches,
    seeded,
    split_for_validation,
    train,
)
from bids_app.estimators.savable import Savable, with_weights

_BATCH = 32
_RATE = 0.001


class BrainGraphs(TransformerMixin, Savable, saved_as="brain-graphs"):
    """Each connection's Fisher z, then its partial correlation.

    A missing one takes the training mean.
    """

    def fit(self, X: Sample, y: object = None) -> Self:
        self.mean_ = centre(np.array(list(map(_graph, as_sample(X).scans))))
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        graphs = np.array(list(map(_graph, as_sample(X).scans)))
        return np.where(np.isnan(graphs), self.mean_, graphs)

    def export(self) -> dict[str, Any]:
        return {"mean": self.mean_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.mean_ = fitted["mean"]


class BrainGNN(NetworkPredictor, Savable, saved_as="braingnn"):
    """Trains `BrainNetwork` on the features of `BrainGraphs`."""

    def __init__(
        self,
        epochs: int = 60,
        seed: int = 0,
        device: str = "cpu",
        continuous: bool = False,
    ) -> None:
        self.epochs = epochs
        self.seed = seed
        self.device = device
        self.continuous = continuous

    def fit(self, features: NDArray, y: ArrayLike) -> Self:
        truth, strata = self._learn_truth(y, len(features))
        rows, validation = split_for_validation(strata, self.seed)
        self.parcels_ = int(np.sqrt(features.shape[1])) + 1
        self.scale_ = float(features[rows].std()) or 1.0
        graphs, truth = self._tensor(features), truth.to(self.device)
        rng = np.random.default_rng(self.seed)

        def losses(epoch: int) -> Iterator[Tensor]:
            order = torch.as_tensor(rng.permutation(rows), device=self.device)
            for batch in even_batches(order, _BATCH):
                hidden, gates = network.hidden(graphs[batch])
                classes = None if self.continuous else truth[batch]
                error = self._loss(network.classify(hidden), truth[batch], gamma=0)
                yield error + network.penalty(gates, classes)

        def validation_loss() -> Tensor:
            scores = network.classify(network.hidden(graphs[validation])[0])
            return self._loss(scores, truth[validation], gamma=0)

        with seeded(self.seed, self.device):
            network = self._new_network().to(self.device)
            check = validation_loss if len(validation) else None
            train(network, losses, check, self.epochs, _RATE)
        self.network_ = network
        return self

    @torch.no_grad()
    def outputs(self, features: NDArray) -> NDArray[np.float64]:
        return self._as_outputs(self.network_.classify(self._hidden(features)))

    @torch.no_grad()
    def transform(self, features: NDArray) -> NDArray[np.float32]:
        """The last hidden layer."""
        return self._hidden(features).numpy(force=True)

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "parcels": self.parcels_,
            "scale": self.scale_,
            "units": self.units_,
            "network": self.network_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_, self.units_ = np.array(fitted["classes"]), fitted["units"]
        self.parcels_, self.scale_ = fitted["parcels"], fitted["scale"]
        network = self._new_network()
        self.network_ = with_weights(network, fitted["network"], self.device)

    def _hidden(self, features: NDArray) -> Tensor:
        # One person at a time: pooling picks nodes by rank, which rounding in a larger
        # batch could change.
        with seeded(self.seed, self.device):
            people = self._tensor(features).split(1)
            return torch.cat([self.network_.hidden(graph)[0] for graph in people])

    def _new_network(self) -> Any:
        # torch-geometric takes a second to import, and most models do without it.
        from bids_app.classification.braingnn_network import BrainNetwork

        return BrainNetwork(self.parcels_, self._width)

    def _tensor(self, features: NDArray) -> Tensor:
        return torch.as_tensor(features / self.scale_, device=self.device).float()


def _graph(scan: Scan) -> NDArray[np.float32]:
    precision = np.linalg.inv(ledoit_wolf(scan.series))
    scale = np.sqrt(precision.diagonal())
    partial = upper(-precision / np.outer(scale, scale))
    return np.r_[scan.connectome, partial + 0 * scan.connectome].astype(np.float32)
