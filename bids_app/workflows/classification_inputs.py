"""From a study to what the classifiers take: a sample, class numbers and the list of models."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.classification.cross_validation import MIN_CLASS
from bids_app.classification.models import RECIPES
from bids_app.classification.sample import MIN_FRAMES, UNLABELLED, Sample, Scan
from bids_app.dataset.cohort import Person
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.evaluation.comparison import POOLED
from bids_app.workflows.study import Study

MIN_PEOPLE = 2 * MIN_CLASS
UNKNOWN_SITE = "unknown"
_MIN_COVERAGE = 0.5
_MAX_CATEGORIES = 100


@dataclass(frozen=True)
class Target:
    column: str
    classes: list[str]  # the positive class is last
    labels: NDArray[np.intp]  # a class number for each person, or UNLABELLED

    def names(self, numbers: NDArray) -> NDArray:
        return np.array([*self.classes, None], dtype=object)[numbers]


@dataclass(frozen=True)
class People:
    ids: NDArray
    sample: Sample
    left_out: dict[str, str]


def usable_people(study: Study, covariates: pd.DataFrame) -> People:
    """Everyone with enough frames and parcels, with their site and motion where anyone's is known."""
    left_out = {person.id: reason for person in study.cohort.people if (reason := _why_unusable(person))}
    people = [person for person in study.cohort.people if person.id not in left_out]
    ids = [person.id for person in people]
    scans = [Scan(person.runs, person.amplitudes or None) for person in people]
    return People(
        np.array(ids), Sample(scans, covariates.loc[ids], _sites(study, ids), _motion(study, people)), left_out
    )


def training_people(study: Study) -> People:
    covariates = study.participants.covariates(study.settings.covariates)
    for name, column in covariates.items():
        if column.isna().all():
            raise InputError(f"Nobody with data has a value for the covariate '{name}'. Remove it from --covariates.")
        if column.dtype == object and column.nunique() > _MAX_CATEGORIES:
            raise InputError(
                f"The covariate '{name}' is text with {column.nunique()} different values, and the limit is "
                f"{_MAX_CATEGORIES}. Group them with --recode, or remove it from --covariates."
            )
    people = usable_people(study, covariates)
    if len(people.ids) < MIN_PEOPLE or len(study.cohort.parcels) < 3:
        raise TooFewError(
            f"Classification needs at least {MIN_PEOPLE} people with {MIN_FRAMES} frames or more, and 3 parcels. "
            f"There are {len(people.ids)} such people and {len(study.cohort.parcels)} parcels."
        )
    return people


def find_target(study: Study, ids: NDArray) -> Target | None:
    """The column to predict. One that the user did not name is passed over if it holds a single class."""
    named = study.settings.target
    column = named or study.participants.first_present("diagnosis", "group")
    if column is None:
        return None
    if column.casefold() in map(str.casefold, study.settings.covariates):
        raise UsageError(f"'{column}' is the target, so it cannot be a covariate too. Remove it from --covariates.")
    labels = study.participants.labels(column).loc[ids]
    counts = Counter(labels.dropna())
    if len(counts) < 2 and not named:
        return None
    if len(counts) < 2 or min(counts.values()) < MIN_CLASS:
        sizes = ", ".join(f"{name}: {count}" for name, count in sorted(counts.items(), key=lambda item: item[1])[:10])
        raise (InputError if named else TooFewError)(
            f"Classifying '{column}' needs 2 or more classes of at least {MIN_CLASS} people each, but it has "
            f"{sizes or 'no values'}. Merge rare classes with --recode {column}:NEW=OLD,OLD, leave them unlabelled "
            f"with --recode {column}:n/a=OLD, or choose another --target."
        )
    positive = study.participants.positive_class(column, labels)
    classes = sorted(counts, key=lambda name: (name == positive, name))
    return Target(column, classes, np.array([classes.index(name) if name in counts else UNLABELLED for name in labels]))


def choose_models(study: Study, sample: Sample) -> list[str]:
    """The models asked for, or else the default ones that the data allows."""
    needs: dict[str, str] = {}
    if not study.settings.covariates:
        needs |= dict.fromkeys(["covariates", "tangent-covariates"], "--covariates")
    if sample.sites is None and sample.motion is None:
        needs["site-motion"] = "a site column (--site-column) or motion estimates"
    for name in study.settings.models:
        if name not in RECIPES:
            raise UsageError(f"There is no model '{name}'. Choose from: {', '.join(RECIPES)}.")
        if name in needs:
            raise UsageError(f"The model '{name}' needs {needs[name]}.")
    defaults = ["cgl-plus", "cgl-dgc", *(name for name, recipe in RECIPES.items() if recipe.baseline)]
    return [name for name in dict.fromkeys(study.settings.models or defaults) if name not in needs]


def _why_unusable(person: Person) -> str | None:
    if (frames := sum(map(len, person.runs))) < MIN_FRAMES:
        return f"{frames} frames, and classification needs {MIN_FRAMES}"
    if (share := person.covered.mean()) < _MIN_COVERAGE:
        return f"signal in only {share:.0%} of the parcels, and classification needs {_MIN_COVERAGE:.0%}"
    return None


def _sites(study: Study, ids: list[str]) -> NDArray | None:
    sites = study.participants.sites()
    if sites is None or sites.isna().all():
        return None
    return sites.loc[ids].fillna(UNKNOWN_SITE).replace(POOLED, f"site {POOLED}").to_numpy(dtype=str)


def _motion(study: Study, people: list[Person]) -> NDArray | None:
    motion = np.array([person.mean_fd for person in people], dtype=float)
    return None if np.isnan(motion).all() else motion
