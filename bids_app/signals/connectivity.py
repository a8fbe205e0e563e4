"""Connectomes from parcel series."""

from collections.abc import Sequence

import numpy as np

MAX_CORRELATION = 0.999999  # keeps the Fisher z of identical series finite


def standardise(series: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and variance 1.

    A flat column, or one with a gap, becomes NaN.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = series - series.mean(axis=0)
        centred /= np.where(np.ptp(series, axis=0) > 0, centred.std(axis=0), np.nan)
    return centred


def pearson(series: np.ndarray) -> np.ndarray:
    """Correlate every pair of parcels, with no shrinkage.

    Parameters
    ----------
    series : ndarray of shape (frames, parcels)

    Returns
    -------
    ndarray of shape (parcels, parcels)
        Pearson's r, or NaN for a parcel that is flat or has a gap.
    """
    scores = standardise(series)
    correlations = scores.T @ scores
    correlations /= len(scores)
    return correlations.clip(-1, 1, out=correlations)


def fisher_connectome(runs: Sequence[np.ndarray]) -> np.ndarray:
    """Average one person's runs into a connectome.

    Parameters
    ----------
    runs : list of ndarray, each of shape (frames, parcels)

    Returns
    -------
    ndarray of shape (parcels, parcels)
        Each connection's Fisher z, as a frame-weighted mean over the runs that hold
        both its parcels, and NaN where none does. The diagonal is zero.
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


def series_with(correlations: np.ndarray, min_frames: int = 24) -> np.ndarray:
    """Standardised series with these correlations, or the nearest that are possible.

    They stand in for a matrix wherever only correlations are used. Their frames are no
    points in time.
    """
    values, vectors = np.linalg.eigh(correlations)
    root = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    repeats = -(-min_frames // (2 * len(root)))
    return standardise(np.tile(np.vstack([root, -root]), (repeats, 1)))
