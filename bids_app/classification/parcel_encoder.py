"""The contrastive graph encoder of `cgl-plus`, which never forgets which parcel is
which.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from torch import Tensor, nn

from bids_app.classification.connectome import principal_axes
from bids_app.classification.sample import AMPLITUDE_LIMIT, Sample, Scan, as_sample
from bids_app.classification.tangent import on_eigenvalues
from bids_app.classification.training import (
    contrastive_loss,
    even_batches,
    seeded,
    with_batch_that_fits,
)
from bids_app.estimators.covariates import column_means
from bids_app.estimators.savable import Savable, with_weights

_COMPONENTS = 256
_MAX_WINDOW = 128
_SHRINKAGE = 0.1
_TEMPERATURE = 0.5
_RATE = 0.02
_ANCHOR = 1.0
# Log amplitudes that vary less than this are rounding: the series were standardised
# before they got here.
_MIN_AMPLITUDE_SD = 0.05
_TYPICAL = ("mean", "whitening", "amplitude_mean", "amplitude_sd")


class ParcelNetwork(nn.Module):
    """One graph layer with a gain for every edge and node. It starts as the identity.

    edges' = exp(g) * edges,  nodes' = exp(h) * nodes + m * (edges' @ nodes) / sqrt(P) +
    s * diag(edges')
    """

    def __init__(self, parcels: int) -> None:
        super().__init__()
        self.edge_gain = nn.Parameter(torch.zeros(parcels, parcels))
        self.node_weights = nn.Parameter(torch.zeros(3, parcels))

    def forward(self, edges: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """B x P x P and B x P, to unit vectors B x P^2 (zero on and below the diagonal)
        and B x P.
        """
        edges = edges * ((self.edge_gain + self.edge_gain.T) / 2).exp()
        gain, from_neighbours, from_self = self.node_weights
        messages = (edges @ nodes[:, :, None]).squeeze(2) / nodes.shape[1] ** 0.5
        nodes = (
            gain.exp() * nodes
            + from_neighbours * messages
            + from_self * edges.diagonal(dim1=1, dim2=2)
        )
        return nn.functional.normalize(
            edges.triu(1).flatten(1), dim=1
        ), nn.functional.normalize(nodes, dim=1)

    def drift(self) -> Tensor:
        """How far training has moved the layer from the identity."""
        return (
            self.edge_gain.square().mean()
            + self.node_weights.square().mean(dim=1).sum()
        )


class ParcelEncoder(TransformerMixin, Savable, saved_as="parcel-encoder"):
    """Learns, without labels, which connections and parcels stay the same between
    windows of one person.

    A graph's edges are its correlations' departures from the training mean, whitened by
    that mean, and its nodes carry the parcels' amplitudes. The embedding is the edges'
    principal components, then the P nodes.
    """

    def __init__(
        self,
        epochs: int = 12,
        batch: int = 100,
        seed: int = 0,
        device: str = "cpu",
        amplitude_limit: float = AMPLITUDE_LIMIT,
    ) -> None:
        self.epochs = epochs
        self.batch = batch
        self.seed = seed
        self.device = device
        self.amplitude_limit = amplitude_limit

    def fit(self, X: Sample, y: object = None) -> Self:
        sample = as_sample(X)
        self._fit_typical_person(sample)
        self.network_ = with_batch_that_fits(
            lambda batch: self._train(sample, batch), self.batch
        )
        self.axes_ = principal_axes(self._encode(sample)[0], _COMPONENTS)
        return self

    def transform(self, X: Sample) -> NDArray[np.float32]:
        edges, nodes = self._encode(as_sample(X))
        return np.hstack([edges @ self.axes_, nodes])

    def export(self) -> dict[str, Any]:
        typical = dict(zip(_TYPICAL, self.typical_, strict=True))
        return {**typical, "network": self.network_, "axes": self.axes_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.typical_ = [self._tensor(fitted[name]) for name in _TYPICAL]
        self.network_ = with_weights(
            ParcelNetwork(len(fitted["mean"])), fitted["network"], self.device
        )
        self.axes_ = fitted["axes"]

    def _amplitudes(self, sample: Sample) -> NDArray[np.float32]:
        return np.array([scan.amplitude(self.amplitude_limit) for scan in sample.scans])

    def _fit_typical_person(self, sample: Sample) -> None:
        total, pairs = np.zeros((2, sample.parcels, sample.parcels))
        for series in (scan.series for scan in sample.scans):
            total += series.T @ series / len(series)
            pairs += np.outer(series.any(axis=0), series.any(axis=0))
        mean = total / pairs.clip(min=1)
        whitening = on_eigenvalues(
            mean,
            lambda values: ((1 - _SHRINKAGE) * values.clip(min=0) + _SHRINKAGE) ** -0.5,
        )
        amplitudes = self._amplitudes(sample)
        centre = column_means(amplitudes)
        spread = np.sqrt(column_means(np.square(amplitudes - centre)))
        self.typical_ = [
            self._tensor(part)
            for part in (mean, whitening, centre, spread.clip(min=_MIN_AMPLITUDE_SD))
        ]

    def _graphs(self, windows: Tensor, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """Edges and nodes of B x frames x P windows.

        What a missing parcel leaves unknown is taken to be typical.
        """
        mean, whitening, centre, spread = self.typical_
        centred = windows - windows.mean(dim=1, keepdim=True)
        sd = centred.square().mean(dim=1).sqrt()
        present = sd > 1e-4
        scores = centred / sd.clamp(min=1e-4)[:, None]
        departures = torch.baddbmm(
            mean, scores.mT, scores, beta=-1, alpha=1 / windows.shape[1]
        )
        edges = (
            whitening
            @ departures.mul_(present[:, :, None] & present[:, None, :])
            @ whitening
        )
        return (
            edges,
            torch.where(
                present, (amplitudes + sd.log() - centre) / spread, 0
            ).nan_to_num(),
        )

    def _train(self, sample: Sample, batch: int) -> ParcelNetwork:
        windows, rng = (
            _Windows(sample, self._amplitudes(sample), self.device),
            np.random.default_rng(self.seed),
        )
        schedule = windows.draw(
            np.array([rng.permutation(len(sample)) for _ in range(self.epochs)]), rng
        )
        with seeded(self.seed, self.device):
            network = ParcelNetwork(sample.parcels).to(self.device)
            optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
            for draws in (
                draws for epoch in schedule for draws in even_batches(epoch, batch)
            ):
                edges, nodes = network(*self._graphs(*windows[draws]))
                loss = contrastive_loss(edges, _TEMPERATURE) + contrastive_loss(
                    nodes, _TEMPERATURE
                )
                optimiser.zero_grad()
                (loss + _ANCHOR * network.drift()).backward()
                optimiser.step()
        return network

    @torch.no_grad()
    def _encode(self, sample: Sample) -> tuple[NDArray, NDArray]:
        above = (
            torch.ones(sample.parcels, sample.parcels, device=self.device)
            .triu(1)
            .flatten()
            .nonzero()
            .flatten()
        )

        def encode(scan: Scan) -> tuple[NDArray, NDArray]:
            whole_scan = self._tensor(scan.series)[None]
            amplitude = self._tensor(scan.amplitude(self.amplitude_limit))
            edges, nodes = self.network_(*self._graphs(whole_scan, amplitude))
            return edges[0, above].cpu().numpy(), nodes[0].cpu().numpy()

        edges, nodes = zip(*map(encode, sample.scans), strict=True)
        return np.array(edges), np.array(nodes)

    def _tensor(self, array: NDArray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


class _Windows:
    """Everyone's frames, kept on the device, from which pairs of windows are cut at
    random.
    """

    def __init__(self, sample: Sample, amplitudes: NDArray, device: str) -> None:
        self.lengths = np.array([sum(map(len, scan.runs)) for scan in sample.scans])
        self.frames = torch.cat(
            [torch.as_tensor(scan.series, device=device) for scan in sample.scans]
        )
        self.amplitudes = torch.as_tensor(amplitudes, device=device)
        self.steps = torch.arange(
            min(int(np.median(self.lengths)) // 2, _MAX_WINDOW), device=device
        )

    def draw(self, people: NDArray, rng: np.random.Generator) -> Tensor:
        """For each of `people`, along a new last axis: their number, first frame,
        length and a random offset.
        """
        starts, lengths = (
            (np.cumsum(self.lengths) - self.lengths)[people],
            self.lengths[people],
        )
        draws = np.stack([people, starts, lengths, rng.integers(lengths)], axis=-1)
        return torch.as_tensor(draws, device=self.frames.device)

    def __getitem__(self, draws: Tensor) -> tuple[Tensor, Tensor]:
        """All the first windows, then all the second, from opposite halves of each scan
        taken as a ring.
        """
        people, starts, lengths, offsets = draws.T[:, :, None]
        half = lengths // 2
        within = offsets + self.steps % half
        rows = torch.cat(
            [starts + within % lengths, starts + (within + half) % lengths]
        )
        return self.frames[rows], self.amplitudes[people.flatten().repeat(2)]
