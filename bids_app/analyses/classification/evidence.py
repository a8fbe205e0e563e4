"""The tests behind the summary's sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bids_app.analyses.classification.inputs import UNKNOWN_SITE
from bids_app.classification.importance import covariates_that_give_the_site
from bids_app.classification.models import MODELS
from bids_app.classification.sample import Sample
from bids_app.evaluation.comparison import best_of, by_fold
from bids_app.evaluation.inference import Estimate, paired_test

CHANCE = 0.5


@dataclass(frozen=True)
class ImagingGain:
    """A model's within-site AUC against that of the best one without imaging, or
    against chance.
    """

    model: str
    auc: float
    rival: str | None
    rival_auc: float
    gain: Estimate


@dataclass(frozen=True)
class Evidence:
    imaging: ImagingGain | None  # None where the models allow no fair comparison
    motion_auc: float | None
    has_sites: bool
    covariates_that_give_the_site: list[str]
    people_with_no_site: int


def weigh_evidence(
    metrics: pd.DataFrame, sample: Sample, models: Sequence[str]
) -> Evidence:
    """Judged within sites, since both images and covariates can reveal the site, and
    sites differ in prevalence.
    """
    within = by_fold(metrics, "auc_within_site")
    has_covariates = sample.covariates is not None and sample.covariates.shape[1] > 0
    motion_is_known = sample.motion is not None and "site-motion" in within
    return Evidence(
        imaging=_imaging_gain(
            within, models, metrics.fold.max(), has_covariates=has_covariates
        ),
        motion_auc=within["site-motion"].mean() if motion_is_known else None,
        has_sites=sample.sites is not None,
        covariates_that_give_the_site=covariates_that_give_the_site(sample),
        people_with_no_site=(
            0 if sample.sites is None else int((sample.sites == UNKNOWN_SITE).sum())
        ),
    )


def _imaging_gain(
    within: pd.DataFrame, models: Sequence[str], folds: int, *, has_covariates: bool
) -> ImagingGain | None:
    fair = [
        name
        for name in models
        if MODELS[name].imaging and (MODELS[name].covariates or not has_covariates)
    ]
    rival = best_of(
        [
            name
            for name, recipe in MODELS.items()
            if recipe.covariates and not recipe.imaging
        ],
        within,
    )
    if not fair or (has_covariates and rival is None):
        return None
    own, others = (
        within[fair[0]],
        (within[rival] if rival else pd.Series(CHANCE, within.index)),
    )
    return ImagingGain(
        fair[0], own.mean(), rival, others.mean(), paired_test(own, others, folds)
    )
