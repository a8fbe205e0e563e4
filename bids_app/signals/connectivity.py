"""Connectomes from parcel series."""

from collections.abc import Sequence

import numpy as np

MAX_CORRELATION = 0.999999  # keeps the Fisher z of identical series finite


def standardise(series: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and variance 1. A flat column, or one with a gap, becomes NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = series - series.mean(axis=0)
        return np.where(np.ptp(series, axis=0) > 0, centred / centred.std(axis=0), np.nan)


def pearson(series: np.ndarray) -> np.ndarray:
    """Plain Pearson correlations between the columns of frames x parcels, NaN for a missing parcel."""
    scores = standardise(series)
    return np.clip(scores.T @ scores / len(scores), -1, 1)


def fisher_connectome(runs: Sequence[np.ndarray]) -> np.ndarray:
    """The frame-weighted mean of the runs' Fisher-z matrices, with a zero diagonal.

    Each connection is averaged over the runs that hold both its parcels, and is NaN where none does.
    """
    total = frames = np.zeros((), dtype=runs[0].dtype)
    for run in runs:
        z = np.arctanh(np.clip(pearson(run), -MAX_CORRELATION, MAX_CORRELATION))
        np.fill_diagonal(z, z.diagonal() * 0)
        present = np.isfinite(z)
        total = total + np.where(present, z, 0) * len(run)
        frames = frames + present.astype(z.dtype) * len(run)
    with np.errstate(invalid="ignore"):
        return total / frames
