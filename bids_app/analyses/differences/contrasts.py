"""The tests of a target's association with each of many measures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.classification.adjustment import Confounds
from bids_app.estimators import CovariateEncoder
from bids_app.evaluation.dependence import as_columns, basis
from bids_app.evaluation.design import Design
from bids_app.evaluation.inference import fdr
from bids_app.evaluation.linear_models import (
    Fits,
    fit_measures,
    null_regressors,
)


@dataclass(frozen=True)
class Contrasts:
    """Each class against the first, or the slope on a continuous target."""

    design: Design  # of labelled people only
    confounds: pd.DataFrame
    permutations: int
    seed: int = 0
    device: str = "cpu"

    @cached_property
    def is_confounded(self) -> bool:
        """Whether the target may follow blocks that the confounds do not remove."""
        blocks = as_columns(self.design.blocks, categorical=True)
        nuisance = self._nuisance
        if basis(nuisance, blocks).shape[1] == basis(nuisance).shape[1]:
            return False
        return self.design.matched_on != ("site",) or self.design.follows(blocks)

    @cached_property
    def is_curved(self) -> bool:
        """Whether the target may follow a confound in a way that no line removes."""
        return self.design.follows(self._splines, given=self._nuisance)

    def test(self, measures: NDArray) -> pd.DataFrame:
        """A row for each contrast and column of people x `measures`.

        `contrast` is a class number, and `measure` a column.
        """
        design = self.design
        tested = as_columns(design.labels, categorical=False)
        if not design.continuous:
            tested = np.eye(design.classes)[design.labels.astype(int), 1:]
        blocks = as_columns(design.blocks, categorical=True)
        further = [blocks] * self.is_confounded + [self._splines] * self.is_curved
        tables = []
        for number, own in enumerate(tested.T):
            nuisance = np.hstack([self._nuisance, np.delete(tested, number, axis=1)])
            fits = self._fit(measures, own, nuisance)
            if further:
                stricter = self._fit(measures, own, np.hstack([nuisance, *further]))
                fits = _holding_in_both(fits, stricter)
            cohens_d = fits.slope / np.where(fits.residual_sd, fits.residual_sd, np.nan)
            columns = {
                "contrast": number + 1,
                "measure": np.arange(measures.shape[1]),
                "effect": fits.partial_r if design.continuous else cohens_d,
                "t": fits.t,
                "p": fits.p,
                "p_fwe": (fits.p_fwe * tested.shape[1]).clip(max=1),
                "slope": fits.slope,
            }
            tables.append(pd.DataFrame(columns))
        table = pd.concat(tables, ignore_index=True)
        table.insert(5, "q", fdr(table.p.to_numpy()))
        return table

    @cached_property
    def _nuisance(self) -> NDArray:
        encoder = CovariateEncoder(standardise=False, drop_first=True)
        columns = encoder.fit_transform(self.confounds)
        return columns - columns.mean(axis=0)

    @cached_property
    def _splines(self) -> NDArray:
        return Confounds().fit(self.confounds).regressors(self.confounds)

    def _fit(self, measures: NDArray, tested: NDArray, nuisance: NDArray) -> Fits:
        design, rng = self.design, np.random.default_rng(self.seed)
        nulls = null_regressors(
            tested, nuisance, design.blocks, design.families, self.permutations, rng
        )
        return fit_measures(measures, tested, nuisance, nulls, self.device)


def _holding_in_both(asked: Fits, stricter: Fits) -> Fits:
    """The effects of the model that was asked for, with the larger p-values."""
    agrees = stricter.t * asked.t > 0
    p, p_fwe = (
        np.maximum(getattr(asked, name), np.where(agrees, getattr(stricter, name), 1))
        for name in ("p", "p_fwe")
    )
    return replace(asked, p=p, p_fwe=p_fwe)
