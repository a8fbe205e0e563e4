"""The contrastive graph encoder of `cgl-plus`, which never forgets which parcel is
which.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from torch import Tensor, nn

from bids_app.classification.batches import (
    batches,
    by_batch,
    centre,
    connections,
    padded_series,
)
from bids_app.classification.population_graph import quadratic_features
from bids_app.classification.sample import AMPLITUDE_LIMIT, Sample, Scan, as_sample
from bids_app.classification.training import Adam, matching_loss, seeded
from bids_app.estimators.covariates import column_means
from bids_app.estimators.savable import Savable, with_weights

_KNOTS = 4
_DAMPING = 4.0
_MAX_WINDOW = 40
_STEPS_AN_EPOCH = 4
_GRAPH_PEOPLE = 200  # more would take longer, and barely move the mean
_GRAPH_TRUST = 0.9
_HALVING_NOISE = 0.08  # parcels a frame, at which that trust is halved
# With fewer, the batches repeat the same people and the filter comes to fit them.
_PEOPLE_FOR_FULL_RATE = 100
_TEMPERATURE = 2.0
# Log amplitudes that vary less than this are rounding: the series were standardised
# before they got here.
_MIN_AMPLITUDE_SD = 0.05
_TYPICAL = ("amplitude_mean", "amplitude_sd", "centre", "length", "evenness")


class FilterNetwork(nn.Module):
    """A spectral filter on the graph of mean correlations, V diag(lambda) V'.

        frames' = normalise(frames V diag(g(lambda)) V')
        edges = -(cov(frames') + damping I)^-1,   nodes' = nodes V diag(lambda^-a) V'

    The gain g starts as lambda^-1/2, which whitens. Training moves it at a few knots,
    with the damping and a: so few numbers that no cohort is too small for them.
    """

    modes: Tensor
    strengths: Tensor

    def __init__(self, parcels: int) -> None:
        super().__init__()
        self.register_buffer("modes", torch.eye(parcels))
        self.register_buffer("strengths", torch.ones(parcels))
        self.log_gains = nn.Parameter(torch.zeros(_KNOTS))
        self.log_damping = nn.Parameter(torch.tensor(math.log(_DAMPING)))
        self.node_exponent = nn.Parameter(torch.zeros(()))

    def filters(self) -> tuple[Tensor, Tensor]:
        """Parcels x parcels, for the frames and for the nodes."""
        logs = self.strengths.log()
        places = (logs - logs.min()) / (logs.max() - logs.min() + 1e-6) * (_KNOTS - 1)
        knots = torch.arange(_KNOTS, device=logs.device)
        nearness = (1 - (places[:, None] - knots).abs()).clamp(min=0)
        gains = torch.stack(
            [nearness @ self.log_gains - logs / 2, -self.node_exponent * logs / 4]
        ).exp()
        for_frames, for_nodes = (self.modes * gains[:, None]) @ self.modes.T
        return for_frames, for_nodes

    def edges(self, filtered: Tensor, *, has_frames: bool = True) -> Tensor:
        """People x frames x parcels, to people x parcels x parcels."""
        if has_frames:
            filtered = nn.functional.normalize(filtered, dim=2)
        frames, parcels = filtered.shape[1:]
        energy = filtered.square().sum(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        scaled = filtered * (parcels / energy / self.log_damping.exp()).sqrt()
        # (I + X'X)^-1 = I - X' (I + XX')^-1 X, so the smaller side is inverted.
        short = scaled if frames < parcels else scaled.mT
        identity = torch.eye(short.shape[1], device=short.device)
        root = torch.linalg.cholesky_ex(torch.baddbmm(identity, short, short.mT)).L
        if frames >= parcels:
            return -torch.cholesky_inverse(root)
        solved = torch.linalg.solve_triangular(root, scaled, upper=False)
        return solved.mT @ solved


class FilterEncoder(TransformerMixin, Savable, saved_as="filter-encoder"):
    """Learns, without labels, the graph filter under which a minute of a scan is most
    like another minute of it, and least like other people's.

    The embedding is a person's edges, then their nodes, which carry the parcels'
    amplitudes. Matrices have no windows, so they get the untrained filter.

    Parameters
    ----------
    epochs : int, default=2
        Each is 4 batches, whatever the size of the cohort.
    batch : int, default=16
        People in a batch.
    rate : float, default=0.3
        The first learning rate, which is lower under 100 people. With 0, the encoder
        stays untrained.
    """

    needs_frames = False

    def __init__(
        self,
        epochs: int = 2,
        batch: int = 16,
        rate: float = 0.3,
        seed: int = 0,
        device: str = "cpu",
        amplitude_limit: float = AMPLITUDE_LIMIT,
        node_weight: float = 0.3,
        graph_sharpness: float = 3.0,
    ) -> None:
        self.epochs = epochs
        self.batch = batch
        self.rate = rate
        self.seed = seed
        self.device = device
        self.amplitude_limit = amplitude_limit
        self.node_weight = node_weight
        self.graph_sharpness = graph_sharpness

    def fit(self, X: Sample, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Sample, y: object = None) -> NDArray[np.float32]:
        sample = as_sample(X)
        amplitudes = self._amplitudes(sample.scans)
        self.amplitude_mean_ = column_means(amplitudes)
        variances = column_means(np.square(amplitudes - self.amplitude_mean_))
        self.amplitude_sd_ = np.sqrt(variances).clip(min=_MIN_AMPLITUDE_SD)
        self.network_ = self._on_mean_graph(sample)
        if self.rate and sample.has_frames:
            with seeded(self.seed, self.device):
                self._train(sample)
        embedding = self._encode(sample)
        self.centre_ = centre(embedding)
        edges = torch.as_tensor(embedding[:, : -sample.parcels])
        self.length_ = float(edges.norm(dim=1).median().clamp(min=1e-9))
        # The centre holds each training person's noise. Scaling people one by one would
        # pass that on unevenly, which leave-one-out scores mistake for signal.
        self.evenness_ = 1 / (1 + (sample.parcels / len(sample)) ** 2)
        return self._balanced(embedding)

    def transform(self, X: Sample) -> NDArray[np.float32]:
        embedding = self._encode(as_sample(X))
        centre(embedding, self.centre_)
        return self._balanced(embedding)

    def parts(self, embedding: NDArray) -> dict[str, NDArray]:
        edges, nodes = np.split(embedding, [-len(self.amplitude_mean_)], axis=1)
        # The nodes' filter helps to tell people apart, and not to predict.
        unfiltering = np.linalg.inv(self.network_.filters()[1].numpy(force=True))
        graph = quadratic_features(nodes @ unfiltering, self.graph_sharpness)
        return {"edges": edges, "graph": graph}

    def export(self) -> dict[str, Any]:
        typical = {name: getattr(self, f"{name}_") for name in _TYPICAL}
        return {**typical, "network": self.network_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        for name in _TYPICAL:
            setattr(self, f"{name}_", fitted[name])
        network = FilterNetwork(len(self.amplitude_mean_))
        self.network_ = with_weights(network, fitted["network"], self.device)

    def _amplitudes(self, scans: Sequence[Scan]) -> NDArray[np.float32]:
        return np.array([scan.amplitude(self.amplitude_limit) for scan in scans])

    def _nodes(self, amplitudes: NDArray) -> Tensor:
        scores = (amplitudes - self.amplitude_mean_) / self.amplitude_sd_
        return torch.as_tensor(scores, device=self.device).nan_to_num()

    def _on_mean_graph(self, sample: Sample) -> FilterNetwork:
        scans = sample.scans[:: math.ceil(len(sample) / _GRAPH_PEOPLE)]
        total = torch.zeros(sample.parcels, sample.parcels, device=self.device)
        for batch in batches(scans, self.device):
            series = padded_series(batch, self.device)
            frames = nn.functional.normalize(series, dim=1).flatten(0, 1)
            total.addmm_(frames.T, frames)
        values, vectors = torch.linalg.eigh(total.double() / len(scans))
        network = FilterNetwork(sample.parcels).to(self.device)
        network.modes.copy_(vectors)
        # A graph from few frames holds its own people's noise. Whitening would take
        # that out of them and not out of anyone new, and so set the two apart.
        noise = sample.parcels / sum(scan.frames for scan in scans)
        trust = _GRAPH_TRUST * _HALVING_NOISE / (_HALVING_NOISE + noise)
        network.strengths.copy_(trust * values.clamp(min=0) + 1 - trust)
        return network

    def _train(self, sample: Sample) -> None:
        network, rng = self.network_, np.random.default_rng(self.seed)
        steps = self.epochs * _STEPS_AN_EPOCH
        shortest = min(scan.frames for scan in sample.scans)
        length = max(2, min(_MAX_WINDOW, shortest // 2))
        rate = self.rate * min(1, len(sample) / _PEOPLE_FOR_FULL_RATE) ** 2
        optimiser = Adam(list(network.parameters()))
        for step in range(steps):
            people = rng.choice(len(sample), min(self.batch, len(sample)), False)
            windows, amplitudes = self._pairs(
                [sample.scans[row] for row in people], length, rng
            )
            for_frames, for_nodes = network.filters()
            edges = connections(network.edges(windows @ for_frames))
            nodes = self._nodes(amplitudes) @ for_nodes
            similarity = _cosines(edges) + self.node_weight**2 * _cosines(nodes)
            # In units of its own spread, or the loss would reward only a sharper scale.
            loss = matching_loss(similarity / (_TEMPERATURE * _spread(similarity)))
            optimiser.step(loss, rate * (1 - step / steps))

    def _pairs(
        self, scans: Sequence[Scan], length: int, rng: np.random.Generator
    ) -> tuple[Tensor, NDArray]:
        """Everyone's window from the first half of their scan, then from the second,
        standardised, and the windows' amplitudes.
        """
        windows = np.empty((2, len(scans), length, len(self.amplitude_mean_)), "f4")
        for number, scan in enumerate(scans):
            series, half = scan.series, scan.frames // 2
            starts = rng.integers(half - length + 1, size=2) + np.array([0, half])
            windows[:, number] = series[starts[:, None] + np.arange(length)]
        windows -= windows.mean(axis=2, keepdims=True)
        spreads = np.sqrt(np.square(windows).mean(axis=2)).clip(min=1e-3)
        logs = np.log(spreads)
        amplitudes = self._amplitudes(scans) + logs - np.median(logs, 2, keepdims=True)
        scores = torch.as_tensor(windows / spreads[:, :, None], device=self.device)
        return scores.flatten(0, 1), amplitudes.reshape(2 * len(scans), -1)

    @torch.no_grad()
    def _encode(self, sample: Sample) -> NDArray[np.float32]:
        network, has_frames = self.network_, sample.has_frames
        for_frames, for_nodes = network.filters()

        def encode(scans: Sequence[Scan]) -> Tensor:
            amplitudes = self._amplitudes(scans)
            series, present = padded_series(scans, self.device), None
            if np.isnan(amplitudes).any():
                present = torch.as_tensor(~np.isnan(amplitudes), device=self.device)
                series = self._completed(series, present)
            edges = network.edges(series @ for_frames, has_frames=has_frames)
            nodes = self._nodes(amplitudes) @ for_nodes
            return torch.cat([connections(edges, present), nodes * has_frames], dim=1)

        return by_batch(encode, sample.scans, self.device)

    def _completed(self, series: Tensor, present: Tensor) -> Tensor:
        """A missing parcel gets what the others predict of it, or the filter would
        spread its absence to them.
        """
        modes = self.network_.modes
        precision = (modes / self.network_.strengths) @ modes.T
        for own, missing in zip(series, ~present, strict=True):
            rows = precision[missing]
            own[:, missing] = -torch.linalg.solve(rows[:, missing], rows @ own.T).T
        return series

    def _balanced(self, embedding: NDArray) -> NDArray[np.float32]:
        """Edges of a length near 1 and nodes of length `node_weight`, in place."""
        edges, nodes = torch.as_tensor(embedding).tensor_split(
            [-len(self.amplitude_mean_)], dim=1
        )
        lengths = edges.norm(dim=1, keepdim=True).clamp(min=1e-9) / self.length_
        edges /= self.length_ * lengths**self.evenness_
        # Standardised series have no amplitudes, and their rounding must stay small.
        nodes *= self.node_weight / nodes.norm(dim=1, keepdim=True).clamp(min=1)
        return embedding


def _cosines(views: Tensor) -> Tensor:
    """Between the first views and the second, about the mean of all."""
    centred = views - views.mean(dim=0)
    first, second = centred.chunk(2)
    lengths = centred.square().sum(dim=1).clamp(min=1e-9).sqrt().view(2, -1)
    return first @ second.T / lengths[0, :, None] / lengths[1]


def _spread(similarity: Tensor) -> Tensor:
    """The SD of the similarities between different people."""
    count = len(similarity)
    others = similarity.flatten()[1:].view(count - 1, count + 1)[:, :-1]
    return (others.var(correction=0) + 1e-8).sqrt()
