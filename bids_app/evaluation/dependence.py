"""How closely a target follows other things that are known of people."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.linalg import orth

# A liberal level, since missing a confound costs more than allowing for a false one.
FOLLOWS = 0.1


def as_columns(values: ArrayLike, *, categorical: bool) -> NDArray[np.float64]:
    """People x columns: an indicator for each category, or the numbers with the mean
    for a gap.
    """
    if categorical:
        numbers, names = pd.factorize(np.asarray(values), use_na_sentinel=False)
        return np.eye(len(names))[numbers]
    column = pd.Series(np.asarray(values, dtype=float))
    return (column - column.mean()).fillna(0).to_numpy()[:, None]


def basis(*blocks: NDArray) -> NDArray[np.float64]:
    """Orthonormal columns that span a constant and these people x columns blocks."""
    columns = np.column_stack([np.ones(len(blocks[0])), *blocks])
    return orth(columns / np.linalg.norm(columns, axis=0).clip(min=1e-9), rcond=1e-6)


def explained(
    target: NDArray, by: NDArray, given: NDArray | None = None
) -> tuple[float, float]:
    """The share of the target's variance, beyond `given`, that `by` explains (adjusted
    R2), and the p-value of the F test. All are people x columns.
    """
    given = by[:, :0] if given is None else given
    smaller, larger = basis(given), basis(given, by)
    before, after = (
        np.square(target - each @ (each.T @ target)).sum() for each in (smaller, larger)
    )
    added, free = larger.shape[1] - smaller.shape[1], len(target) - larger.shape[1]
    if not added or not free or before <= 1e-12 * np.square(target).sum():
        return 0.0, 1.0
    ratio = (before - after) / added / max(after / free, 1e-300)
    columns = max(1, target.shape[1] - 1)
    share = 1 - after / free / (before / (free + added))
    return float(share), float(stats.f.sf(ratio, added * columns, free * columns))
