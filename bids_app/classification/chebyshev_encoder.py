"""The paper's contrastive graph encoder (CGL)."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from torch import Tensor, nn

from bids_app.classification.covariates import GapBlindCovariates
from bids_app.classification.dense_layers import (
    DenseChebConv,
    DenseTopKPooling,
    two_step_adjacency,
)
from bids_app.classification.sample import MIN_WINDOW, WINDOWS, Sample, as_sample
from bids_app.classification.training import (
    contrastive_loss,
    even_batches,
    seeded,
    split_for_validation,
    train,
    with_batch_that_fits,
)
from bids_app.estimators.covariates import column_means
from bids_app.estimators.labels import encode_labels
from bids_app.estimators.savable import Savable, with_weights

KEPT_SHARE = 0.5
WIDTH = 64
EMBEDDING = 4 * WIDTH


class ChebyshevNetwork(nn.Module):
    """Two blocks of convolution, pooling and max and mean readout: B graphs to B x 256
    embeddings.
    """

    def __init__(self, features: int, kept_share: float = KEPT_SHARE) -> None:
        super().__init__()
        self.features = features
        self.convolutions = nn.ModuleList(
            [DenseChebConv(features, WIDTH), DenseChebConv(WIDTH, WIDTH)]
        )
        self.poolings = nn.ModuleList(
            DenseTopKPooling(WIDTH, kept_share) for _ in range(2)
        )
        self.embed = nn.Sequential(
            nn.Linear(EMBEDDING, EMBEDDING), nn.ReLU(), nn.BatchNorm1d(EMBEDDING)
        )
        self.project = nn.Sequential(
            nn.Linear(EMBEDDING, 64), nn.ReLU(), nn.Linear(64, 512)
        )

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        first, kept = self.poolings[0](self.convolutions[0](nodes, adjacency))
        second, _ = self.poolings[1](
            self.convolutions[1](first, two_step_adjacency(adjacency, kept))
        )
        readouts = [
            part
            for block in (first, second)
            for part in (block.max(dim=1).values, block.mean(dim=1))
        ]
        return self.embed(torch.cat(readouts, dim=1))


class ChebyshevEncoder(TransformerMixin, Savable, saved_as="chebyshev-encoder"):
    """Learns, without labels, to tell windows of one person from windows of others.

    Each run gives `windows` views of `min_window` frames or more, and a person's
    embedding is the mean over their views. Each pooling keeps `kept_share` of the
    nodes. Labels only stratify the validation people, and show whose gaps they follow.
    """

    needs_frames = True

    def __init__(
        self,
        epochs: int = 40,
        batch: int = 100,
        seed: int = 0,
        device: str = "cpu",
        windows: int = WINDOWS,
        min_window: int = MIN_WINDOW,
        kept_share: float = KEPT_SHARE,
    ) -> None:
        self.epochs = epochs
        self.batch = batch
        self.seed = seed
        self.device = device
        self.windows = windows
        self.min_window = min_window
        self.kept_share = kept_share

    def fit(self, X: Sample, y: ArrayLike | None = None) -> Self:
        sample = as_sample(X)
        self.covariates_ = GapBlindCovariates().fit(sample, y)
        means = (
            column_means(views[:, 0].astype(np.float32))
            for views in self._graphs(sample)
        )
        self.typical_ = sum(means, start=np.zeros(1, np.float32)) / len(sample)
        _, strata = encode_labels(np.zeros(len(sample)) if y is None else y)
        rows, validation = split_for_validation(strata, self.seed)
        self.network_ = with_batch_that_fits(
            lambda batch: self._train(sample, rows, validation, batch), self.batch
        )
        return self

    @torch.no_grad()
    def transform(self, X: Sample) -> NDArray[np.float32]:
        # One person at a time: pooling picks nodes by rank, which rounding in a larger
        # batch could change.
        sample = as_sample(X)
        covariates, embeddings = self.covariates_.transform(sample), []
        for graphs, own in zip(self._graphs(sample), covariates, strict=True):
            views = _Views([graphs], own[None], self.typical_, self.device)
            embeddings.append(self.network_(*views[views.everything]).mean(dim=0))
        return torch.stack(embeddings).cpu().numpy()

    def export(self) -> dict[str, Any]:
        return {
            "covariates": self.covariates_,
            "typical": self.typical_,
            "network": self.network_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.covariates_ = fitted["covariates"]
        self.typical_ = fitted["typical"]
        features = fitted["network"]["convolutions.0.weight"].shape[1]
        self.network_ = with_weights(
            ChebyshevNetwork(features, self.kept_share), fitted["network"], self.device
        )

    def _graphs(self, sample: Sample) -> list[NDArray[np.float16]]:
        return [scan.views(self.windows, self.min_window) for scan in sample.scans]

    def _train(
        self, sample: Sample, rows: NDArray, validation: NDArray, batch: int
    ) -> ChebyshevNetwork:
        covariates = self.covariates_.transform(sample)
        views = _Views(self._graphs(sample), covariates, self.typical_, self.device)
        rng = np.random.default_rng(self.seed)
        schedule = views.pairs(
            np.array([rng.permutation(rows) for _ in range(self.epochs)]), rng
        )
        checks = even_batches(views.pairs(validation, rng), batch)

        def loss(pairs: Tensor) -> Tensor:
            return contrastive_loss(network.project(network(*views[pairs.T.flatten()])))

        def losses(epoch: int) -> Iterator[Tensor]:
            return map(loss, even_batches(schedule[epoch], batch))

        def validation_loss() -> Tensor:
            return torch.stack([loss(pairs) for pairs in checks]).mean()

        with seeded(self.seed, self.device):
            network = ChebyshevNetwork(
                sample.parcels + views.covariates.shape[1], self.kept_share
            ).to(self.device)
            train(
                network,
                losses,
                validation_loss if len(validation) else None,
                self.epochs,
                rate=0.001,
            )
        return network


class _Views:
    """Every view of a sample, kept on the device, with missing node features filled
    from `typical`.
    """

    def __init__(
        self, graphs: list[NDArray], covariates: NDArray, typical: NDArray, device: str
    ) -> None:
        self.counts = np.array([len(own) for own in graphs])
        self.starts = np.cumsum(self.counts) - self.counts
        self.everything = torch.arange(self.counts.sum(), device=device)
        self.covariates = torch.as_tensor(
            covariates.repeat(self.counts, axis=0), device=device
        )
        self.graphs = torch.empty(
            len(self.everything), 2, *typical.shape, dtype=torch.float16, device=device
        )
        fill = torch.as_tensor(typical, dtype=torch.float16, device=device)
        for block, own in zip(
            self.graphs.split(self.counts.tolist()), graphs, strict=True
        ):
            views = torch.as_tensor(own, device=device)
            torch.where(views.isnan(), fill, views, out=block)

    def __getitem__(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """Node features, with the person's covariates appended to each node, and
        adjacency.
        """
        rows, adjacency = self.graphs.index_select(0, numbers).unbind(dim=1)
        covariates = self.covariates[numbers, None, :].expand(-1, rows.shape[1], -1)
        return torch.cat([rows.float(), covariates], dim=2), adjacency.float()

    def pairs(self, people: NDArray, rng: np.random.Generator) -> Tensor:
        """Two different views of each of `people`, at random, along a new last axis."""
        counts = self.counts[people]
        first = rng.integers(counts)
        second = (first + rng.integers(1, counts)) % counts
        return torch.as_tensor(
            self.starts[people, None] + np.stack([first, second], axis=-1),
            device=self.graphs.device,
        )
