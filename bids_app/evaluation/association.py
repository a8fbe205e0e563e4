"""Whether groups of people follow site or head motion."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats


def site_association(members: NDArray, sites: NDArray | None) -> tuple[float, float]:
    """Cramér's V between group and site, and its chi-squared p-value; NaN without two
    of each.
    """
    table = (
        np.empty((0, 0)) if sites is None else pd.crosstab(members, sites).to_numpy()
    )
    if min(table.shape) < 2:
        return np.nan, np.nan
    return float(stats.contingency.association(table)), float(
        stats.chi2_contingency(table).pvalue
    )


def motion_association(members: NDArray, motion: NDArray | None) -> float:
    """The Kruskal-Wallis p-value of motion across groups; NaN where it cannot be
    tested.
    """
    table = pd.DataFrame({"group": members, "motion": motion}).dropna()
    if table.nunique().min() < 2:
        return np.nan
    return float(
        stats.kruskal(*(values for _, values in table.groupby("group").motion)).pvalue
    )
