"""Who takes part in biotyping, who is left out and why, and which columns can be
predicted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.biotyping.model import require_patients
from bids_app.biotyping.norms import require_separable
from bids_app.biotyping.patches import Patch, lesional_parcels
from bids_app.biotyping.profiler import LesionProfiler, require_controls
from bids_app.cohort.participants import Participants
from bids_app.cohort.people import Person
from bids_app.cohort.study import Study
from bids_app.cohort.table_description import describe_column
from bids_app.cohort.targets import Target
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.estimators import CovariateEncoder
from bids_app.runtime.wording import abridged_list, by_reason
from bids_app.signals.connectivity import fisher_connectome

DEFAULT_TARGETS = ("histology", "outcome")
MIN_LABELLED, MIN_PER_CLASS = 10, 3
MOTION = "motion"


@dataclass(frozen=True)
class Patient:
    """A profiled patient.

    `z` is patches x parcels, and `n_lesional` counts the uncovered parcels too.
    """

    person: Person
    patches: list[Patch]
    z: np.ndarray
    n_lesional: int


@dataclass(frozen=True)
class Options:
    """The settings that biotyping takes."""

    biotyping_atlas: str | None
    biotype_targets: tuple[str, ...]
    biotype_covariates: tuple[str, ...]
    biotypes: int | None
    communities: str
    permutations: int
    atlas_dir: Path | None
    seed: int


@dataclass(frozen=True)
class Roster:
    """The controls with their covariates as numbers, and the patients who have a usable
    mask.
    """

    controls: list[Person]
    encoder: CovariateEncoder
    control_covariates: np.ndarray
    masked: list[Person]
    left_out: dict[str, str]


def choose_people(study: Study, options: Options) -> Roster:
    controls, others, left_out = _split_people(study)
    masked, unmasked = with_masks(study, others)
    table = _covariate_table(study, options.biotype_covariates).loc[
        [person.id for person in controls]
    ]
    complete = table.dropna()
    for name, row in table.drop(complete.index).iterrows():
        left_out[str(name)] = (
            f"a control with no value of {row.isna().idxmax()}, which the z-scores are"
            " adjusted for"
        )
    left_out |= unmasked
    encoder = CovariateEncoder(standardise=False, drop_first=True).fit(complete)
    covariates = encoder.transform(complete)
    require_enough(covariates, len(masked), options.biotypes, left_out)
    require_separable(covariates, encoder.levels_)
    return Roster(
        [person for person in controls if person.id not in left_out],
        encoder,
        covariates,
        masked,
        left_out,
    )


def require_enough(
    covariates: np.ndarray,
    n_patients: int,
    n_biotypes: int | None,
    left_out: dict[str, str],
) -> None:
    try:
        require_controls(*covariates.shape)
        require_patients(n_patients, n_biotypes)
    except TooFewError as error:
        raise TooFewError(f"{error} {list_left_out(left_out)}".strip()) from None


def list_left_out(left_out: dict[str, str]) -> str:
    return " ".join(
        f"Left out: {people} ({reason})."
        for reason, people in by_reason(left_out).items()
    )


def usual_frames(people: Sequence[Person]) -> float:
    return float(np.median([person.frames for person in people]))


def _split_people(study: Study) -> tuple[list[Person], list[Person], dict[str, str]]:
    """The controls, the others, and the controls who cannot serve, with the reason."""
    is_control = study.participants.controls()
    if is_control is None:
        raise InputError(
            "Biotyping needs controls, and the participant table names none. Mark them"
            " as control, hc or healthy in a group or diagnosis column, or give"
            " --controls COLUMN=VALUE."
        )
    masked = study.lesions.keys() | study.refused_lesions.keys()
    controls = [person for person in study.cohort.people if is_control[person.id]]
    reason = (
        "a control with a lesion mask, used as neither; correct the table or remove the"
        " mask"
    )
    return (
        [person for person in controls if person.id not in masked],
        [person for person in study.cohort.people if not is_control[person.id]],
        {person.id: reason for person in controls if person.id in masked},
    )


def _covariate_table(
    study: Study, names: Sequence[str], encoder: CovariateEncoder | None = None
) -> pd.DataFrame:
    """Everyone's covariates.

    Unless the table has columns so named, `motion` is mean FD and `site` the site
    column.
    """
    participants, columns = study.participants, {}
    for name in names:
        if name.casefold() == MOTION and not participants.has(name):
            columns[name] = pd.Series(
                [person.mean_fd for person in study.cohort.people], study.cohort.ids
            )
        else:
            column = (
                (participants.options.site_column or name)
                if name.casefold() == "site"
                else name
            )
            was_category = encoder is not None and encoder.levels_[name] is not None
            columns[name] = (
                participants.labels(column)
                if was_category
                else participants.covariates([column])[column]
            )
    return pd.DataFrame(columns, index=study.cohort.ids)


def with_masks(
    study: Study, people: list[Person]
) -> tuple[list[Person], dict[str, str]]:
    """Those who have a usable mask, and why each of the others has none."""
    masked = [person for person in people if person.id in study.lesions]
    if several := [
        f"{each.id} ({', '.join(each.sessions)})"
        for each in masked
        if len(each.sessions) > 1
    ]:
        raise UsageError(
            "These patients have several sessions, and one may follow surgery:"
            f" {abridged_list(several)}. Choose the scans from before surgery with"
            " --session-label or --bids-filter-file."
        )
    unmasked = (person.id for person in people if person.id not in study.lesions)
    return masked, {
        name: study.refused_lesions.get(name, "no lesion mask") for name in unmasked
    }


def profile_patients(
    study: Study,
    people: list[Person],
    profiler: LesionProfiler,
    encoder: CovariateEncoder,
) -> tuple[list[Patient], dict[str, str]]:
    """Profile each of `people`, who have masks, or say why that cannot be done."""
    covariates = _covariate_table(study, list(encoder.levels_), encoder)
    column_of = {name: column for column, name in enumerate(study.cohort.parcels)}
    patients, left_out = [], {}
    for person in people:
        overlap = pd.Series(study.lesions[person.id], dtype=float)
        lesional = overlap.index[
            lesional_parcels(overlap.to_numpy(), profiler.min_overlap)
        ]
        own = covariates.loc[[person.id]]
        problem = (
            _why_unadjustable(own, encoder)
            if len(lesional)
            else "the mask overlaps no parcel"
        )
        if problem:
            left_out[person.id] = problem
            continue
        columns = np.array(
            [column_of[name] for name in lesional if name in column_of], dtype=np.intp
        )
        (values,) = encoder.transform(own)
        deviations = profiler.deviations(
            fisher_connectome(person.runs), columns, values
        )
        if patches := profiler.patches(deviations):
            z = np.array(
                [deviations.z(deviations.rows_of(patch.parcels)) for patch in patches]
            )
            patients.append(Patient(person, patches, z, len(lesional)))
        else:
            left_out[person.id] = (
                "the lesion lies in parcels that the scans do not cover"
                f" ({abridged_list(lesional)})"
            )
    return patients, left_out


def _why_unadjustable(person: pd.DataFrame, encoder: CovariateEncoder) -> str | None:
    """`person` is one row of covariates."""
    for name, value in person.iloc[0].items():
        if encoder.levels_[name] is None and isinstance(value, str):
            return f"{name} is '{value}', but a number in the controls"
    for name, is_unknown in encoder.unknown(person).iloc[0].items():
        if is_unknown:
            value = person[name].iloc[0]
            cause = (
                f"no value of {name}"
                if pd.isna(value)
                else f"no control has {name} '{value}'"
            )
            return f"{cause}, which the z-scores are adjusted for"
    return None


def find_targets(
    participants: Participants, ids: list[str], asked: Sequence[str]
) -> tuple[list[Target], list[str]]:
    """The targets, and a sentence on each default one that cannot be used.

    One that was asked for is an error.
    """
    targets, notes = [], []
    for name in asked or filter(participants.has, DEFAULT_TARGETS):
        grouped = participants.of(ids).with_seizure_freedom(name)
        if grouped.options != participants.options:
            notes.append(
                f"Seizure freedom is predicted. {describe_column(grouped, name)}."
            )
            participants = grouped.of(participants.people)
        labels = participants.labels(name)[ids]
        if problem := _target_problem(name, labels):
            if asked:
                raise InputError(problem)
            notes.append(problem)
            continue
        targets.append(Target.of(participants, name, labels))
    return targets, notes


def _target_problem(name: str, labels: pd.Series) -> str | None:
    counts = labels.value_counts()
    found = (
        abridged_list(f"{label}: {count}" for label, count in counts.items()) or "none"
    )
    if len(counts) > 2:
        return (
            f"{name} is not predicted: it has {len(counts)} classes ({found}), and two"
            f" are needed. Group them, as in --recode {name}:NEW=OLD,OLD"
            f" '{name}:OTHER=*', or drop rare ones with --recode {name}:n/a=OLD."
        )
    if len(counts) < 2 or counts.min() < MIN_PER_CLASS or counts.sum() < MIN_LABELLED:
        return (
            f"{name} is not predicted: that needs {MIN_LABELLED} labelled patients,"
            f" with at least {MIN_PER_CLASS} in each of two classes, and there are"
            f" {found}."
        )
    return None
