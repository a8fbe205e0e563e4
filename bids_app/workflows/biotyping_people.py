"""Who takes part in biotyping, who is left out and why, and which columns can be predicted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.biotyping.adjustment import Adjustment
from bids_app.biotyping.patches import Patch, find_patches, lesional_parcels
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.validation import UNLABELLED
from bids_app.dataset.cohort import Person
from bids_app.dataset.names import some
from bids_app.errors import InputError, UsageError
from bids_app.signals.connectivity import fisher_connectome
from bids_app.workflows.study import Study

DEFAULT_TARGETS = ("histology", "outcome")
MIN_LABELLED, MIN_PER_CLASS = 10, 3
MOTION = "motion"


@dataclass(frozen=True)
class Patient:
    """A profiled patient. `z` is patches x parcels, and `n_lesional` counts the uncovered parcels too."""

    person: Person
    patches: list[Patch]
    z: np.ndarray
    n_lesional: int


@dataclass(frozen=True)
class Target:
    """A column to predict. `classes` is (negative, positive), and `labels` 0, 1 or `UNLABELLED` for each patient."""

    name: str
    classes: tuple[str, str]
    labels: np.ndarray


def split_people(study: Study) -> tuple[list[Person], list[Person], dict[str, str]]:
    """The controls, the others, and the controls who cannot serve, with the reason."""
    is_control = study.participants.controls()
    if is_control is None:
        raise InputError(
            "Biotyping needs controls, and the participant table names none. Mark them as control, hc or healthy "
            "in a group or diagnosis column, or give --controls COLUMN=VALUE."
        )
    masked = study.lesions.keys() | study.refused_lesions.keys()
    controls = [person for person in study.cohort.people if is_control[person.id]]
    reason = "a control with a lesion mask, used as neither; correct the table or remove the mask"
    return (
        [person for person in controls if person.id not in masked],
        [person for person in study.cohort.people if not is_control[person.id]],
        {person.id: reason for person in controls if person.id in masked},
    )


def covariate_table(study: Study, names: list[str]) -> pd.DataFrame:
    """Everyone's covariates. Unless the table has columns so named, `motion` is mean FD and `site` the site column."""
    participants, columns = study.participants, {}
    for name in names:
        if name.casefold() == MOTION and not participants.has(name):
            columns[name] = pd.Series([person.mean_fd for person in study.cohort.people], study.cohort.ids)
        else:
            column = (study.settings.site_column or name) if name.casefold() == "site" else name
            columns[name] = participants.covariates([column])[column]
    return pd.DataFrame(columns, index=study.cohort.ids)


def adjustable_controls(
    study: Study, controls: list[Person]
) -> tuple[list[Person], Adjustment, np.ndarray, dict[str, str]]:
    """The controls who have every covariate, the adjustment and their values for it, and why the rest are left out."""
    table = covariate_table(study, list(study.settings.biotype_covariates)).loc[[person.id for person in controls]]
    complete = table.dropna()
    adjustment = Adjustment.learn(complete)
    left_out = {
        str(name): f"a control with no value of {row.isna().idxmax()}, which the z-scores are adjusted for"
        for name, row in table.drop(complete.index).iterrows()
    }
    kept = [person for person in controls if person.id not in left_out]
    return kept, adjustment, adjustment.encode(complete), left_out


def with_masks(study: Study, people: list[Person]) -> tuple[list[Person], dict[str, str]]:
    """Those who have a usable mask, and why each of the others has none."""
    masked = [person for person in people if person.id in study.lesions]
    if several := [f"{each.id} ({', '.join(each.sessions)})" for each in masked if len(each.sessions) > 1]:
        raise UsageError(
            f"These patients have several sessions, and one may follow surgery: {some(several)}. "
            "Choose the scans from before surgery with --session-label or --bids-filter-file."
        )
    unmasked = (person.id for person in people if person.id not in study.lesions)
    return masked, {name: study.refused_lesions.get(name, "no lesion mask") for name in unmasked}


def profile_patients(
    study: Study, people: list[Person], profiler: LesionProfiler, adjustment: Adjustment
) -> tuple[list[Patient], dict[str, str]]:
    """Profile each of `people`, who have masks, or say why that cannot be done."""
    covariates = covariate_table(study, list(adjustment.levels))
    column_of = {name: column for column, name in enumerate(study.cohort.parcels)}
    patients, left_out = [], {}
    for person in people:
        overlap = pd.Series(study.lesions[person.id], dtype=float)
        lesional = overlap.index[lesional_parcels(overlap.to_numpy())]
        problem = adjustment.problem(covariates.loc[person.id]) if len(lesional) else "the mask overlaps no parcel"
        if problem:
            left_out[person.id] = problem
            continue
        columns = np.array([column_of[name] for name in lesional if name in column_of], dtype=np.intp)
        (values,) = adjustment.encode(covariates.loc[[person.id]])
        deviations = profiler.deviations(fisher_connectome(person.runs), columns, values)
        if patches := find_patches(deviations, profiler.adjacency):
            z = np.array([deviations.z(deviations.rows_of(patch.parcels)) for patch in patches])
            patients.append(Patient(person, patches, z, len(lesional)))
        else:
            left_out[person.id] = f"the lesion lies in parcels that the scans do not cover ({some(lesional)})"
    return patients, left_out


def find_targets(study: Study, ids: list[str]) -> tuple[list[Target], list[str]]:
    """The targets, and a sentence on each default one that cannot be used. One that was asked for is an error."""
    asked = dict.fromkeys(study.settings.biotype_targets)
    targets, notes = [], []
    for name in asked or filter(study.participants.has, DEFAULT_TARGETS):
        labels = study.participants.labels(name)[ids]
        if problem := _target_problem(name, labels):
            if asked:
                raise InputError(problem)
            notes.append(problem)
            continue
        positive = study.participants.positive_class(name, labels)
        if len(others := set(labels.dropna()) - {positive}) != 1:
            raise UsageError(f"--positive-class: no profiled patient has '{positive}' in column '{name}'.")
        targets.append(Target(name, (others.pop(), positive), np.where(labels.isna(), UNLABELLED, labels == positive)))
    return targets, notes


def _target_problem(name: str, labels: pd.Series) -> str | None:
    counts = labels.value_counts()
    found = some(f"{label}: {count}" for label, count in counts.items()) or "none"
    if len(counts) > 2:
        return (
            f"{name} is not predicted: it has {len(counts)} classes ({found}), and two are needed. Group them, as in "
            f"--recode {name}:NEW=OLD,OLD '{name}:OTHER=*', or drop rare ones with --recode {name}:n/a=OLD."
        )
    if len(counts) < 2 or counts.min() < MIN_PER_CLASS or counts.sum() < MIN_LABELLED:
        return (
            f"{name} is not predicted: that needs {MIN_LABELLED} labelled patients, with at least {MIN_PER_CLASS} "
            f"in each of two classes, and there are {found}."
        )
    return None
