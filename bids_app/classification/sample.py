"""What a model is given. Whatever a `Scan` computes uses that person alone, so all folds can share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.signals.connectivity import fisher_connectome, standardise

UNLABELLED = -1
WINDOWS = 3
MIN_FRAMES = 8 * WINDOWS
_MAX_LOG_RATIO = 1.5  # a parcel in a signal void or on a vessel should not swamp the others


def scores_or_zeros(series: NDArray) -> NDArray[np.float32]:
    """Standardised columns. A missing or flat one becomes zeros, and so correlates with nothing."""
    return np.nan_to_num(standardise(series), copy=False).astype(np.float32, copy=False)


def ledoit_wolf(series: NDArray) -> NDArray[np.float64]:
    """Ledoit-Wolf covariance of centred series, several times faster than scikit-learn's on small arrays."""
    series = series.astype(np.float64)
    frames, parcels = series.shape
    covariance = series.T @ series / frames
    scale, energy = np.trace(covariance) / parcels, np.square(covariance).sum()
    noise = (np.square(np.square(series).sum(axis=1)).mean() - energy) / frames
    distance = energy - parcels * scale**2
    shrinkage = float(np.clip(noise / distance, 1e-6, 1)) if distance > 0 else 1.0
    return (1 - shrinkage) * covariance + shrinkage * (scale or 1.0) * np.eye(parcels)


def upper(matrix: NDArray) -> NDArray:
    """The connections of a symmetric matrix: its entries above the diagonal, row by row."""
    return matrix[~np.tri(len(matrix), dtype=bool)]


class Scan:
    """One person's runs, each frames x parcels, with NaN columns for missing parcels.

    `amplitudes` gives each run's parcel SDs when the runs have been standardised already.
    """

    def __init__(self, runs: Sequence[NDArray], amplitudes: Sequence[NDArray] | None = None) -> None:
        self.runs = list(runs)
        self.amplitudes = [np.ones(run.shape[1], np.float32) for run in runs] if amplitudes is None else amplitudes

    @property
    def series(self) -> NDArray[np.float32]:
        """The runs, standardised one by one and joined; a parcel missing in every run is zeros."""
        return scores_or_zeros(np.concatenate([scores_or_zeros(run) for run in self.runs]))

    @cached_property
    def connectome(self) -> NDArray[np.float32]:
        """Each connection's Fisher z, as a frame-weighted mean over the runs that have it, else NaN."""
        return upper(fisher_connectome(self.runs)).astype(np.float32)

    @cached_property
    def amplitude(self) -> NDArray[np.float32]:
        """Each parcel's log SD less the run's median, so that the scanner's units cancel; NaN if missing."""
        spreads = np.array([run.std(axis=0) * scale for run, scale in zip(self.runs, self.amplitudes, strict=True)])
        logs = np.ma.masked_invalid(np.log(np.where(spreads > 0, spreads, np.nan)))
        relative = (logs - np.ma.median(logs, axis=1, keepdims=True)).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        mean = np.ma.average(relative, axis=0, weights=[len(run) for run in self.runs])
        return np.ma.filled(mean, np.nan).astype(np.float32)

    @cached_property
    def views(self) -> NDArray[np.float16]:
        """Graphs of non-overlapping windows: views x (node features, edge weights) x parcels x parcels.

        Half precision keeps 1,000 people at 400 parcels within 2 GB. Missing node features are NaN.
        """
        runs = [run for run in self.runs if len(run) >= MIN_FRAMES] or [np.concatenate(self.runs)]
        windows = [window for run in runs for window in np.array_split(run, WINDOWS)]
        return np.array([_graph(window) for window in windows], dtype=np.float16)

    def halves(self) -> tuple["Scan", "Scan"]:
        """The first half of every run and the second, as two scans with no frame in common."""
        first, second = zip(*(np.array_split(run, 2) for run in self.runs), strict=True)
        return Scan(first, self.amplitudes), Scan(second, self.amplitudes)


@dataclass(frozen=True)
class Sample:
    """People, a row each. Covariates are numeric or categorical, and may have gaps."""

    scans: Sequence[Scan]
    covariates: pd.DataFrame | None = None
    sites: NDArray | None = None
    motion: NDArray | None = None

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Sample":
        return Sample(
            [self.scans[row] for row in rows],
            None if self.covariates is None else self.covariates.iloc[rows],
            None if self.sites is None else self.sites[rows],
            None if self.motion is None else self.motion[rows],
        )

    @property
    def parcels(self) -> int:
        return int(self.scans[0].runs[0].shape[1])


def _graph(window: NDArray) -> tuple[NDArray, NDArray]:
    """Fisher-z rows, and absolute partial correlations: signed weights can make a node's degree negative."""
    precision = np.linalg.inv(ledoit_wolf(scores_or_zeros(window)))
    scale = np.sqrt(precision.diagonal())
    edges = np.abs(precision / np.outer(scale, scale))
    np.fill_diagonal(edges, 0)
    return fisher_connectome([window]), edges
