"""The encoder of `cgl-plus` in format 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bids_app.classification.sample import Sample, Scan, as_sample, upper
from bids_app.estimators.savable import Savable


class ParcelEncoder(Savable, saved_as="parcel-encoder"):
    """Whitened departures from the mean correlations, and amplitudes, through one graph
    layer.

    edges' = exp(g) * edges,
    nodes' = exp(h) * nodes + m * (edges' @ nodes) / sqrt(P) + s * diag(edges')
    """

    needs_frames = True

    def __init__(self, amplitude_limit: float = 1.5) -> None:
        self.amplitude_limit = amplitude_limit

    def transform(self, X: Sample) -> NDArray[np.float32]:
        return np.array(list(map(self._encode, as_sample(X).scans)), np.float32)

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.fitted_ = fitted

    def _encode(self, scan: Scan) -> NDArray:
        fitted, series = self.fitted_, scan.series
        present, gains = series.any(axis=0), fitted["network"]["edge_gain"]
        departures = series.T @ series / len(series) - fitted["mean"]
        departures *= np.outer(present, present)
        edges = fitted["whitening"] @ departures @ fitted["whitening"]
        edges *= np.exp((gains + gains.T) / 2)
        amplitudes = scan.amplitude(self.amplitude_limit) - fitted["amplitude_mean"]
        nodes = np.nan_to_num(amplitudes / fitted["amplitude_sd"])
        gain, from_neighbours, from_self = fitted["network"]["node_weights"]
        nodes = (
            np.exp(gain) * nodes
            + from_neighbours * (edges @ nodes) / len(nodes) ** 0.5
            + from_self * edges.diagonal()
        )
        return np.r_[_unit(upper(edges)) @ fitted["axes"], _unit(nodes)]


def _unit(vector: NDArray) -> NDArray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
