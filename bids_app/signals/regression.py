"""Confound regression, and the degrees of freedom that it leaves."""

import numpy as np


def regress(signals: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """The residuals of frames x columns after least squares on an intercept and `confounds`. NaN columns stay NaN."""
    design = np.column_stack([np.ones(len(signals)), confounds])
    norms = np.linalg.norm(design, axis=0)
    # Unit columns, or the rank test would drop squared rotations (1e-8) beside a squared global signal (1e6).
    basis, strengths, _ = np.linalg.svd(design[:, norms > 0] / norms[norms > 0], full_matrices=False)
    basis = basis[:, strengths > 1e-9 * strengths[0]]
    return signals - basis @ (basis.T @ signals)


def degrees_of_freedom(frames: int, repetition_time: float, band: tuple[float, float], regressors: int) -> float:
    """Kept frames x the share of the spectrum in the band, less the regressors."""
    width = (band[1] or 0.5 / repetition_time) - band[0]
    return frames * 2 * repetition_time * width - regressors
