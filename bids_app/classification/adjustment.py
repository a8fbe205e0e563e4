"""Removing confounds from features: sites by ComBat, and all else by regression."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.estimators import CovariateEncoder, Savable

SITE = "site"
# A site or category of fewer training people is treated as new: its mean would be
# mostly those people themselves.
MIN_GROUP = 3
_PEOPLE_A_KNOT = 30
_MOST_KNOTS = 5
_ITERATIONS = 50


class Confounds(Savable, saved_as="confounds"):
    """A table of confounds as regressors and sites.

    A number enters as a natural cubic spline, with more knots in a larger cohort, since
    development is not linear. A gap or a new category takes the training mean.
    """

    def fit(self, table: pd.DataFrame, y: object = None) -> Self:
        common = table.apply(_without_rare)
        self.sites_ = sorted(set(_sites(common).dropna()))
        self.encoder_ = CovariateEncoder().fit(_others(common))
        count = min(_MOST_KNOTS, 2 + len(table) // _PEOPLE_A_KNOT)
        self.knots_ = [
            np.unique(np.quantile(column, np.linspace(0.05, 0.95, count)))
            if len(np.unique(column)) > 2 * count
            else np.empty(0)
            for column in self.encoder_.transform(_others(common)).T
        ]
        return self

    def regressors(self, table: pd.DataFrame) -> NDArray[np.float32]:
        plain = self.encoder_.transform(_others(table))
        curves = map(_curves, plain.T, self.knots_)
        return np.hstack([plain, *curves]).astype(np.float32)

    def site_numbers(self, table: pd.DataFrame) -> NDArray[np.intp]:
        """Each person's position in `sites_`, or -1 at a new site."""
        return pd.Index(self.sites_, dtype=object).get_indexer(_sites(table))

    def columns(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """An indicator for each site and one for all new ones, then the regressors."""
        sites = np.eye(len(self.sites_) + 1, dtype=np.float32)[self.site_numbers(table)]
        return np.hstack([sites, self.regressors(table)])

    def export(self) -> dict[str, Any]:
        return {"sites": self.sites_, "encoder": self.encoder_, "knots": self.knots_}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.sites_, self.knots_ = fitted["sites"], fitted["knots"]
        self.encoder_ = fitted["encoder"]


class Adjustment(Savable, saved_as="adjustment"):
    """Features less what the confounds predict, with each site's mean and variance
    brought to the pooled ones by ComBat (Johnson et al. 2007). It sees no labels.

    At a new site only the regression applies, so that a person's result never depends
    on who else is scored.
    """

    def fit(self, features: NDArray, table: pd.DataFrame) -> Self:
        self.confounds_ = confounds = Confounds().fit(table)
        sites, count = confounds.site_numbers(table), len(confounds.sites_)
        columns = confounds.columns(table)
        inverse = np.linalg.pinv(columns.astype(float), rcond=1e-5)
        effects = inverse.astype(np.float32) @ features
        self.slopes_ = effects[count + 1 :]
        mean = columns[:, : count + 1].mean(axis=0) @ effects[: count + 1]
        self.shifts_ = np.tile(mean, (count + 1, 1))
        self.scales_ = np.ones_like(self.shifts_)
        if count > 1:
            residuals = features - columns @ effects
            pooled = np.sqrt(np.square(residuals).mean(axis=0))
            varies = pooled > 1e-4 * pooled.max()
            for site in range(count):
                own = residuals[sites == site] + effects[site] - mean
                shift, variance = _shrunk(own[:, varies] / pooled[varies])
                self.shifts_[site, varies] += shift * pooled[varies]
                self.scales_[site, varies] = np.sqrt(variance)
        return self

    def transform(self, features: NDArray, table: pd.DataFrame) -> NDArray:
        sites = self.confounds_.site_numbers(table)
        adjusted = features - self.confounds_.regressors(table) @ self.slopes_
        for site in np.unique(sites):
            rows = sites == site
            adjusted[rows] = (adjusted[rows] - self.shifts_[site]) / self.scales_[site]
        return adjusted

    def export(self) -> dict[str, Any]:
        return {
            "confounds": self.confounds_,
            "slopes": self.slopes_,
            "shifts": self.shifts_,
            "scales": self.scales_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.confounds_, self.slopes_ = fitted["confounds"], fitted["slopes"]
        self.shifts_, self.scales_ = fitted["shifts"], fitted["scales"]


def _shrunk(scores: NDArray) -> tuple[NDArray, NDArray]:
    """A site's mean and variance of each feature, drawn towards those of all features
    by parametric empirical Bayes.
    """
    people = len(scores)
    means = scores.mean(axis=0, dtype=float)
    variances = scores.var(axis=0, ddof=1, dtype=float)
    if len(means) < 2 or variances.mean() < 1e-9:
        return means, np.ones_like(means)
    trust = people * means.var(ddof=1)
    shape = 2 + variances.mean() ** 2 / max(variances.var(ddof=1), 1e-12)
    rate = variances.mean() * (shape - 1)
    variance = variances
    for _ in range(_ITERATIONS):
        mean = (trust * means + variance * means.mean()) / (trust + variance + 1e-12)
        squares = (people - 1) * variances + people * (means - mean) ** 2
        variance, before = (rate + squares / 2) / (people / 2 + shape - 1), variance
        if np.allclose(variance, before, rtol=1e-5):
            break
    return mean, variance


def _curves(values: NDArray, knots: NDArray) -> NDArray:
    """The terms of a natural cubic spline beyond the straight line."""
    if len(knots) < 3:
        return np.empty((len(values), 0))
    cubes = (values[:, None] - knots).clip(min=0) ** 3
    terms = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return terms[:, :-1] - terms[:, -1:]


def _without_rare(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) and column.name != SITE:
        return column
    counts = column.map(column.value_counts())
    return column.astype(object).where(counts >= MIN_GROUP)


def _sites(table: pd.DataFrame) -> pd.Series:
    sites = table[SITE] if SITE in table else pd.Series([None] * len(table))
    return sites.astype(object).map(lambda name: str(name).casefold(), "ignore")


def _others(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=SITE, errors="ignore")
