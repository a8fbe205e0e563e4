"""Confound regression, and the degrees of freedom that it leaves."""

import numpy as np


def regress(signals: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """Remove confounds, and an intercept, by least squares.

    Parameters
    ----------
    signals : ndarray of shape (frames, columns)
    confounds : ndarray of shape (frames, regressors)
        Filter them as the signals were filtered, or regression puts back what the
        filter removed.

    Returns
    -------
    ndarray of shape (frames, columns)
        The residuals. A column of NaN stays NaN.
    """
    design = np.column_stack([np.ones(len(signals)), confounds])
    norms = np.linalg.norm(design, axis=0)
    # Unit columns, or the rank test would drop squared rotations (1e-8) beside a
    # squared global signal (1e6).
    basis, strengths, _ = np.linalg.svd(
        design[:, norms > 0] / norms[norms > 0], full_matrices=False
    )
    basis = basis[:, strengths > 1e-9 * strengths[0]]
    return signals - basis @ (basis.T @ signals)


def degrees_of_freedom(
    frames: int, repetition_time: float, band: tuple[float, float], regressors: int
) -> float:
    """Kept frames x the share of the spectrum in the band, less the regressors."""
    width = (band[1] or 0.5 / repetition_time) - band[0]
    return frames * 2 * repetition_time * width - regressors
