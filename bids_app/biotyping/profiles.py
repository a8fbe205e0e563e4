"""Sorted, coded connectivity profiles, and the time-warping distance between them."""

import numpy as np
from dtaidistance import dtw

HALVES = ("intra", "inter")
N_QUANTILES = 128
LEVELS = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
CODE_THRESHOLD = 1.0
WARP_BAND = round(0.03 * N_QUANTILES)


def quantiles(z: np.ndarray) -> np.ndarray:
    """Sort `z` and resample it to `N_QUANTILES` values, so that communities of any size
    compare.
    """
    return np.interp(LEVELS * len(z) - 0.5, np.arange(len(z)), np.sort(z))


def ternary_code(z: np.ndarray) -> np.ndarray:
    """-1, 0 or +1 for lowered, usual or raised connectivity."""
    return np.sign(z, dtype=float) * (np.abs(z) >= CODE_THRESHOLD)


def warping_distances(profiles: np.ndarray) -> np.ndarray:
    """Banded dynamic time warping between coded `profiles` (patches x 2 x quantiles),
    averaged over the halves.
    """
    return (
        _warp(ternary_code(profiles[:, 0])) + _warp(ternary_code(profiles[:, 1]))
    ) / 2


def _warp(coded: np.ndarray) -> np.ndarray:
    # A sorted code is fixed by its counts of -1 and +1, so many are alike and need
    # comparing only once.
    keys = (coded < 0).sum(axis=1) * (N_QUANTILES + 1) + (coded > 0).sum(axis=1)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) < 2:
        return np.zeros((len(coded), len(coded)))
    return dtw.distance_matrix_fast(coded[first], window=WARP_BAND + 1, parallel=False)[
        np.ix_(inverse, inverse)
    ]
