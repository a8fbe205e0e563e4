"""The paper's contrastive graph encoder (CGL)."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bids_app.classification.covariates import CovariateFeatures, column_means
from bids_app.classification.dense_layers import DenseChebConv, DenseTopKPooling, two_step_adjacency
from bids_app.classification.sample import Sample
from bids_app.classification.state import Estimator, Network
from bids_app.classification.training import (
    contrastive_loss,
    even_batches,
    seeded,
    split_for_validation,
    train,
    with_batch_that_fits,
)

WIDTH = 64
EMBEDDING = 4 * WIDTH


class ChebyshevNetwork(Network):
    """Two blocks of convolution, pooling and max and mean readout: B graphs to B x 256 embeddings."""

    def __init__(self, features: int) -> None:
        super().__init__(features)
        self.convolutions = nn.ModuleList([DenseChebConv(features, WIDTH), DenseChebConv(WIDTH, WIDTH)])
        self.poolings = nn.ModuleList([DenseTopKPooling(WIDTH), DenseTopKPooling(WIDTH)])
        self.embed = nn.Sequential(nn.Linear(EMBEDDING, EMBEDDING), nn.ReLU(), nn.BatchNorm1d(EMBEDDING))
        self.project = nn.Sequential(nn.Linear(EMBEDDING, 64), nn.ReLU(), nn.Linear(64, 512))

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        first, kept = self.poolings[0](self.convolutions[0](nodes, adjacency))
        second, _ = self.poolings[1](self.convolutions[1](first, two_step_adjacency(adjacency, kept)))
        readouts = [part for block in (first, second) for part in (block.max(dim=1).values, block.mean(dim=1))]
        return self.embed(torch.cat(readouts, dim=1))


class ChebyshevEncoder(Estimator):
    """Learns, without labels, to tell windows of one person from windows of others.

    A person's embedding is the mean over their views. Labels only stratify the validation people.
    """

    def __init__(self, epochs: int = 150, batch: int = 100, seed: int = 0, device: str = "cpu") -> None:
        self.epochs = epochs
        self.batch = batch
        self.seed = seed
        self.device = device

    def fit(self, sample: Sample, labels: NDArray | None = None) -> Self:
        self.covariates_ = CovariateFeatures().fit(sample)
        means = (column_means(scan.views[:, 0].astype(np.float32)) for scan in sample.scans)
        self.typical_ = sum(means, start=np.zeros(1, np.float32)) / len(sample)
        rows, validation = split_for_validation(np.zeros(len(sample)) if labels is None else labels, self.seed)
        self.network_ = with_batch_that_fits(lambda batch: self._train(sample, rows, validation, batch), self.batch)
        return self

    @torch.no_grad()
    def transform(self, sample: Sample) -> NDArray[np.float32]:
        # One person at a time: pooling picks nodes by rank, which rounding in a larger batch could change.
        people = (self._views(sample[row]) for row in np.arange(len(sample))[:, None])
        embeddings = [self.network_(*views[views.everything]).mean(dim=0) for views in people]
        return torch.stack(embeddings).cpu().numpy()

    def _views(self, sample: Sample) -> "_Views":
        return _Views(sample, self.covariates_.transform(sample), self.typical_, self.device)

    def _train(self, sample: Sample, rows: NDArray, validation: NDArray, batch: int) -> ChebyshevNetwork:
        views, rng = self._views(sample), np.random.default_rng(self.seed)
        schedule = views.pairs(np.array([rng.permutation(rows) for _ in range(self.epochs)]), rng)
        checks = even_batches(views.pairs(validation, rng), batch)

        def loss(pairs: Tensor) -> Tensor:
            return contrastive_loss(network.project(network(*views[pairs.T.flatten()])))

        def losses(epoch: int) -> Iterator[Tensor]:
            return map(loss, even_batches(schedule[epoch], batch))

        def validation_loss() -> Tensor:
            return torch.stack([loss(pairs) for pairs in checks]).mean()

        with seeded(self.seed, self.device):
            network = ChebyshevNetwork(sample.parcels + views.covariates.shape[1]).to(self.device)
            train(network, losses, validation_loss if len(validation) else None, self.epochs, rate=0.001)
        return network


class _Views:
    """Every view of a sample, kept on the device, with missing node features filled from `typical`."""

    def __init__(self, sample: Sample, covariates: NDArray, typical: NDArray, device: str) -> None:
        self.counts = np.array([len(scan.views) for scan in sample.scans])
        self.starts = np.cumsum(self.counts) - self.counts
        self.everything = torch.arange(self.counts.sum(), device=device)
        self.covariates = torch.as_tensor(covariates.repeat(self.counts, axis=0), device=device)
        self.graphs = torch.empty(len(self.everything), 2, *typical.shape, dtype=torch.float16, device=device)
        fill = torch.as_tensor(typical, dtype=torch.float16, device=device)
        for block, scan in zip(self.graphs.split(self.counts.tolist()), sample.scans, strict=True):
            views = torch.as_tensor(scan.views, device=device)
            torch.where(views.isnan(), fill, views, out=block)

    def __getitem__(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """Node features, with the person's covariates appended to each node, and adjacency."""
        rows, adjacency = self.graphs.index_select(0, numbers).unbind(dim=1)
        covariates = self.covariates[numbers, None, :].expand(-1, rows.shape[1], -1)
        return torch.cat([rows.float(), covariates], dim=2), adjacency.float()

    def pairs(self, people: NDArray, rng: np.random.Generator) -> Tensor:
        """Two different views of each of `people`, at random, along a new last axis."""
        counts = self.counts[people]
        first = rng.integers(counts)
        second = (first + rng.integers(1, counts)) % counts
        return torch.as_tensor(
            self.starts[people, None] + np.stack([first, second], axis=-1), device=self.graphs.device
        )
