"""What drives a prediction, and what could drive it for the wrong reason."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import orth
from sklearn.tree import DecisionTreeClassifier

from bids_app.classification.covariates import CovariateFeatures, SiteMotionFeatures
from bids_app.classification.sample import Sample
from bids_app.estimators.covariates import column_means

_EXACT = 0.98


def patterns(sample: Sample, probabilities: NDArray) -> tuple[NDArray, NDArray]:
    """Classes x connections and classes x parcels: how connectivity and amplitude
    correlate with held-out log odds.

    Covariates and site are regressed out first. A model's weights would mislead here,
    because a large weight may only cancel noise; these correlations show what the score
    follows, and suit any model.
    """
    sites = Sample(sample.scans, sites=sample.sites)
    known = [
        CovariateFeatures().fit(sample).transform(sample),
        SiteMotionFeatures().fit(sites).transform(sites),
    ]
    basis = orth(np.hstack([np.ones((len(sample), 1), np.float32), *known]))
    chances = probabilities.clip(0.01, 0.99).astype(np.float32)
    odds = _unit_residuals(np.log(chances / (1 - chances)), basis).T
    return (
        odds
        @ _unit_residuals(np.array([scan.connectome for scan in sample.scans]), basis),
        odds
        @ _unit_residuals(np.array([scan.amplitude() for scan in sample.scans]), basis),
    )


def covariates_that_give_the_site(sample: Sample) -> list[str]:
    """The covariates from which a tree with one leaf a site tells nearly everyone's
    site.
    """
    if sample.covariates is None or sample.sites is None:
        return []
    return [
        name
        for name in sample.covariates
        if _gives_site(sample, sample.covariates[[name]])
    ]


def _gives_site(sample: Sample, column: pd.DataFrame) -> bool:
    known = Sample(sample.scans, column, sample.sites)[np.flatnonzero(column.notna())]
    counts = pd.Series(known.sites).value_counts()
    if len(counts) < 2 or counts.max() >= _EXACT * len(known):
        return False
    values = CovariateFeatures().fit(known).transform(known)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(counts), random_state=0).fit(
        values, known.sites
    )
    return bool(tree.score(values, known.sites) >= _EXACT)


def _unit_residuals(values: NDArray, basis: NDArray) -> NDArray:
    """Columns of length 1, or of zeros where nothing varies.

    Gaps take the column's mean.
    """
    values -= column_means(values)
    np.nan_to_num(values, copy=False)
    values -= basis @ (basis.T @ values)
    lengths = np.linalg.norm(values, axis=0)
    return np.divide(
        values,
        np.where(lengths > 1e-3 * np.sqrt(len(values)), lengths, np.inf),
        out=values,
    )
