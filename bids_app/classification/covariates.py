"""The covariates of a `Sample`, or its sites and motion, as features."""

import numpy as np
import pandas as pd

from bids_app.classification.sample import Sample
from bids_app.estimators import CovariateEncoder


class CovariateFeatures(CovariateEncoder, saved_as="covariate-features"):
    """The `CovariateEncoder` of a `Sample`'s covariates."""

    def _table(self, X: Sample) -> pd.DataFrame:
        if X.covariates is None:
            return pd.DataFrame(index=range(len(X)))
        return super()._table(X.covariates)


class SiteMotionFeatures(CovariateEncoder, saved_as="site-motion-features"):
    """Site and mean framewise displacement, whichever are known."""

    def _table(self, X: Sample) -> pd.DataFrame:
        sites = np.full(len(X), None) if X.sites is None else X.sites
        motion = np.full(len(X), np.nan) if X.motion is None else X.motion
        return pd.DataFrame({"site": pd.Series(sites, dtype=object), "mean_fd": motion})
