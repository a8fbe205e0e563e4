"""The covariates of a `Sample`, or how its scans were made, as features."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.classification.sample import Sample
from bids_app.estimators import CovariateEncoder
from bids_app.evaluation.dependence import FOLLOWS, as_columns, explained

_MOST_CLASSES = 10


class CovariateFeatures(CovariateEncoder, saved_as="covariate-features"):
    """The `CovariateEncoder` of a `Sample`'s covariates."""

    def _table(self, X: Sample) -> pd.DataFrame:
        if X.covariates is None:
            return pd.DataFrame(index=range(len(X)))
        return super()._table(X.covariates)


class GapBlindCovariates(CovariateFeatures, saved_as="gap-blind-covariates"):
    """Without any covariate whose gaps follow the training labels.

    A gap takes the mean. That tells a linear model nothing, but a network or a vote of
    neighbours would learn who stands exactly there.
    """

    def fit(self, X: Sample, y: ArrayLike | None = None) -> Self:  # type: ignore[override]
        if y is None or X.covariates is None:
            return super().fit(X)
        labels = pd.Series(np.asarray(y)).dropna()
        target = as_columns(labels, categorical=labels.nunique() <= _MOST_CLASSES)
        kept = X.covariates.copy()
        for name, column in X.covariates.items():
            gaps = column.isna().to_numpy(float)[labels.index, None]
            if explained(target, gaps)[1] <= FOLLOWS:
                kept[name] = column.where(np.zeros(len(column), bool))
        return super().fit(replace(X, covariates=kept))


class SiteMotionFeatures(CovariateEncoder, saved_as="site-motion-features"):
    """Site and mean framewise displacement, whichever are known."""

    def _table(self, X: Sample) -> pd.DataFrame:
        return _by_site(X).assign(mean_fd=np.nan if X.motion is None else X.motion)


class AcquisitionFeatures(CovariateEncoder, saved_as="acquisition-features"):
    """Site, repetition time and the number of frames, whichever are known."""

    def _table(self, X: Sample) -> pd.DataFrame:
        times = X.repetition_times
        return _by_site(X).assign(
            repetition_time=np.nan if times is None else times,
            frames=[scan.frames if scan.has_frames else np.nan for scan in X.scans],
        )


def _by_site(sample: Sample) -> pd.DataFrame:
    sites = np.full(len(sample), None) if sample.sites is None else sample.sites
    return pd.DataFrame({"site": pd.Series(sites, dtype=object)})
