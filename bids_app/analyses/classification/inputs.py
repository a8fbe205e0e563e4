"""From a study to what the classifiers take: a sample, class numbers and the list of
models.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.classification.covariates import SiteMotionFeatures
from bids_app.classification.cross_validation import MIN_CLASS
from bids_app.classification.models import MODELS, whole_models
from bids_app.classification.sample import MIN_FRAMES, Sample, Scan
from bids_app.cohort.participants import DIAGNOSIS_COLUMNS, Participants
from bids_app.cohort.people import Person
from bids_app.cohort.study import Study
from bids_app.cohort.targets import Target
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.evaluation.comparison import POOLED
from bids_app.runtime.wording import spoken_list

MIN_PEOPLE = 2 * MIN_CLASS
UNKNOWN_SITE = "unknown"
_MIN_COVERAGE = 0.5
_MAX_CATEGORIES = 100


@dataclass(frozen=True)
class Options:
    """The settings that classification takes."""

    classification_atlas: str | None
    target: str | None
    covariates: tuple[str, ...]
    models: tuple[str, ...]
    cv: str
    folds: int
    repeats: int
    epochs: int | None
    seed: int


@dataclass(frozen=True)
class People:
    ids: NDArray
    sample: Sample
    left_out: dict[str, str]


def usable_people(study: Study, covariates: pd.DataFrame) -> People:
    """Everyone with enough frames and parcels, with their site and motion where
    anyone's is known.
    """
    left_out = {
        person.id: reason
        for person in study.cohort.people
        if (reason := _why_unusable(person))
    }
    people = [person for person in study.cohort.people if person.id not in left_out]
    ids = [person.id for person in people]
    return People(
        np.array(ids), sample_of(people, study.participants, covariates), left_out
    )


def sample_of(
    people: Sequence[Person], participants: Participants, covariates: pd.DataFrame
) -> Sample:
    ids = [person.id for person in people]
    return Sample(
        scans=[
            Scan(person.runs, person.amplitudes or None, person.has_frames)
            for person in people
        ],
        covariates=covariates.loc[ids],
        sites=_sites(participants, ids),
        motion=_motion(people),
    )


def training_people(study: Study, covariate_names: Sequence[str]) -> People:
    covariates = study.participants.covariates(covariate_names)
    for name, column in covariates.items():
        if column.isna().all():
            raise InputError(
                f"Nobody with data has a value for the covariate '{name}'. Remove it"
                " from --covariates."
            )
        if column.dtype == object and column.nunique() > _MAX_CATEGORIES:
            raise InputError(
                f"The covariate '{name}' is text with {column.nunique()} different"
                f" values, and the limit is {_MAX_CATEGORIES}. Group them with"
                " --recode, or remove it from --covariates."
            )
    people = usable_people(study, covariates)
    if len(people.ids) < MIN_PEOPLE or len(study.cohort.parcels) < 3:
        raise TooFewError(
            f"Classification needs at least {MIN_PEOPLE} people with {MIN_FRAMES}"
            f" frames or more, and 3 parcels. There are {len(people.ids)} such people"
            f" and {len(study.cohort.parcels)} parcels."
        )
    return people


def find_target(
    participants: Participants, ids: NDArray, options: Options
) -> Target | None:
    """The column to predict.

    One that the user did not name is passed over if it holds a single class.
    """
    named = options.target
    column = named or participants.first_present(*DIAGNOSIS_COLUMNS)
    if column is None:
        return None
    if column.casefold() in map(str.casefold, options.covariates):
        raise UsageError(
            f"'{column}' is the target, so it cannot be a covariate too. Remove it from"
            " --covariates."
        )
    labels = participants.labels(column).loc[ids]
    counts = Counter(labels.dropna())
    if len(counts) < 2 and not named:
        return None
    if len(counts) < 2 or min(counts.values()) < MIN_CLASS:
        sizes = ", ".join(
            f"{name}: {count}"
            for name, count in sorted(counts.items(), key=lambda item: item[1])[:10]
        )
        raise (InputError if named else TooFewError)(
            f"Classifying '{column}' needs 2 or more classes of at least {MIN_CLASS}"
            f" people each, but it has {sizes or 'no values'}. Merge rare classes with"
            f" --recode {column}:NEW=OLD,OLD, leave them unlabelled with --recode"
            f" {column}:n/a=OLD, or choose another --target."
        )
    return Target.of(participants, column, labels)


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
        for name, each in MODELS.items()
        if each.default and each.model.encoder is not None
    ]
    return [
        f"{spoken_list(absent)} are left out: they learn from windows of time series,"
        " and there are only matrices. --models may also name dgc, population-gcn, mlp"
        " and knn."
    ]


def check_model_names(names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in whole_models()]:
        raise UsageError(
            f"There is no model '{unknown[0]}'. Choose from:"
            f" {', '.join(whole_models())}."
        )


def _lacks(name: str, options: Options, sample: Sample) -> str | None:
    recipe = MODELS[name]
    if recipe.model.encoder is not None and not sample.has_frames:
        return (
            "time series, since it learns from windows of them, and there are only"
            " matrices"
        )
    if recipe.baseline and recipe.covariates and not options.covariates:
        return "--covariates"
    if (
        isinstance(recipe.model.covariates, SiteMotionFeatures)
        and sample.sites is None
        and sample.motion is None
    ):
        return "a site column (--site-column) or motion estimates"
    return None


def _why_unusable(person: Person) -> str | None:
    if (frames := sum(map(len, person.runs))) < MIN_FRAMES:
        return f"{frames} frames, and classification needs {MIN_FRAMES}"
    if (share := person.covered.mean()) < _MIN_COVERAGE:
        return (
            f"signal in only {share:.0%} of the parcels, and classification needs"
            f" {_MIN_COVERAGE:.0%}"
        )
    return None


def _sites(participants: Participants, ids: list[str]) -> NDArray | None:
    sites = participants.sites()
    if sites is None or sites.isna().all():
        return None
    return (
        sites.loc[ids]
        .fillna(UNKNOWN_SITE)
        .replace(POOLED, f"site {POOLED}")
        .to_numpy(dtype=str)
    )


def _motion(people: Sequence[Person]) -> NDArray | None:
    motion = np.array([person.mean_fd for person in people], dtype=float)
    return None if np.isnan(motion).all() else motion
