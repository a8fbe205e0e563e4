"""From a study to what the classifiers take: a sample, and the list of models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.analyses.comparing import Comparison, refuse_unusable, sites_of
from bids_app.classification.covariates import AcquisitionFeatures, SiteMotionFeatures
from bids_app.classification.models import MODELS, whole_models
from bids_app.classification.sample import Sample, Scan
from bids_app.cohort.measures import scan_measures
from bids_app.cohort.participants import Participants
from bids_app.cohort.people import Person
from bids_app.errors import UsageError
from bids_app.io.tables import column_key
from bids_app.runtime.wording import spoken_list


@dataclass(frozen=True)
class Options:
    """The settings that classification takes."""

    classification_atlas: str | None
    target: str | None
    covariates: tuple[str, ...]
    adjust: tuple[str, ...]
    models: tuple[str, ...]
    cv: str
    folds: int
    repeats: int
    epochs: int | None
    permutations: int
    seed: int


def sample_of(
    people: Sequence[Person],
    participants: Participants,
    covariates: pd.DataFrame,
    confounds: pd.DataFrame | None = None,
) -> Sample:
    """With the people's site, motion and repetition time, where anyone's is known."""
    ids = [person.id for person in people]
    known = scan_measures(people).dropna(axis=1, how="all")
    return Sample(
        scans=[
            Scan(person.runs, person.amplitudes or None, person.has_frames)
            for person in people
        ],
        covariates=covariates.loc[ids],
        sites=sites_of(participants.of(ids)),
        motion=known.get("mean_fd"),
        repetition_times=known.get("repetition_time"),
        confounds=None if confounds is None else confounds.loc[ids],
    )


def training_sample(
    comparison: Comparison, participants: Participants, names: Sequence[str]
) -> Sample:
    target = comparison.target
    if target and column_key(target.column) in map(column_key, names):
        raise UsageError(
            f"'{target.column}' is the target, so it cannot be a covariate too. Remove"
            " it from --covariates."
        )
    covariates = participants.of(comparison.ids.tolist()).covariates(names)
    refuse_unusable(covariates, "--covariates")
    return sample_of(comparison.people, participants, covariates, comparison.confounds)


def choose_models(options: Options, sample: Sample) -> list[str]:
    """The models asked for, or else the default ones that the data allows."""
    check_model_names(options.models)
    for name in options.models:
        if lacking := _lacks(name, options, sample):
            raise UsageError(f"The model '{name}' needs {lacking}.")
    defaults = [
        name
        for name, recipe in MODELS.items()
        if recipe.default and not _lacks(name, options, sample)
    ]
    return list(options.models) or defaults


def describe_absent_models(options: Options, sample: Sample) -> list[str]:
    if sample.has_frames or options.models:
        return []
    absent = [
        name
        for name, recipe in MODELS.items()
        if recipe.default and recipe.model.needs_frames
    ]
    return [
        "There are only matrices, and no windows of time series to learn from. So"
        f" cgl-plus keeps its encoder untrained, and {spoken_list(absent)} is left out."
    ]


def check_model_names(names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in whole_models()]:
        raise UsageError(
            f"There is no model '{unknown[0]}'. Choose from:"
            f" {', '.join(whole_models())}."
        )


def _lacks(name: str, options: Options, sample: Sample) -> str | None:
    recipe = MODELS[name]
    if recipe.model.needs_frames and not sample.has_frames:
        return (
            "time series, since it learns from windows of them, and there are only"
            " matrices"
        )
    if recipe.baseline and recipe.covariates and not options.covariates:
        return "--covariates"
    step = recipe.model.covariates
    is_unknown = sample.sites is None and sample.motion is None
    if isinstance(step, SiteMotionFeatures) and is_unknown:
        return "a site column (--site-column) or motion estimates"
    if isinstance(step, AcquisitionFeatures) and not _scans_differ(sample):
        return "scans that differ in repetition time or length"
    return None


def _scans_differ(sample: Sample) -> bool:
    frames = {scan.frames for scan in sample.scans if scan.has_frames}
    times = pd.Series(
        np.nan if sample.repetition_times is None else sample.repetition_times
    )
    return len(frames) > 1 or times.nunique() > 1
