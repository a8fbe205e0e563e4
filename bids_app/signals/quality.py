"""How much of a run's signal follows head motion."""

from collections.abc import Iterable

import numpy as np


def motion_coupling(
    series: np.ndarray, displacement: np.ndarray, keep: np.ndarray
) -> float:
    """The correlation of FD with signal change (the root mean square over parcels, as
    DVARS is over voxels).

    `series` holds the kept frames. Only changes between neighbouring frames that are
    both kept count.
    """
    frames = np.flatnonzero(keep)
    usable = (np.diff(frames) == 1) & np.isfinite(displacement[frames[1:]])
    covered = series[:, np.isfinite(series).all(axis=0)]
    if usable.sum() < 3 or not covered.size:
        return np.nan
    change = np.sqrt(np.mean(np.diff(covered, axis=0) ** 2, axis=1))[usable]
    motion = displacement[frames[1:]][usable]
    return (
        float(np.corrcoef(motion, change)[0, 1])
        if np.ptp(motion) and np.ptp(change)
        else np.nan
    )


def motion_correlations(
    connectomes: Iterable[np.ndarray], motion: np.ndarray
) -> np.ndarray:
    """Across people, each connection's correlation with `motion` (QC-FC), over those
    who have that connection.
    """
    sums = np.zeros(())
    for values, moved in zip(connectomes, motion - motion.mean(), strict=True):
        present, x = np.isfinite(values), np.nan_to_num(values).astype(np.float64)
        sums = sums + np.array(
            [present, x, x * x, moved * present, moved**2 * present, moved * x]
        )
    n, x, xx, y, yy, xy = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((n * xy - x * y) / np.sqrt((n * xx - x**2) * (n * yy - y**2)))
