"""Who takes part in biotyping, and who is left out and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.analyses.comparing import sites_of
from bids_app.biotyping.model import require_patients
from bids_app.biotyping.norms import require_separable
from bids_app.biotyping.profiler import Connectomes, require_controls
from bids_app.cohort.measures import column_of
from bids_app.cohort.people import Person
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.estimators import CovariateEncoder
from bids_app.runtime.wording import abridged_list, by_reason

MAPS_NEED_NO_MASKS = "--analyses deviations maps patients without any masks."


@dataclass(frozen=True)
class NormOptions:
    """The settings that the controls' norms take."""

    biotyping_atlas: str | None
    biotype_covariates: tuple[str, ...]
    biotype_z: str
    communities: str
    atlas_dir: Path | None
    seed: int


@dataclass(frozen=True)
class Options(NormOptions):
    """The settings that biotyping takes."""

    biotype_targets: tuple[str, ...]
    clinical: tuple[str, ...]
    biotypes: int | None
    permutations: int


@dataclass(frozen=True)
class Roster:
    """The controls with their covariates as numbers, and the patients."""

    controls: list[Person]
    encoder: CovariateEncoder
    control_covariates: np.ndarray
    patients: list[Person]
    left_out: dict[str, str]

    @cached_property
    def connectomes(self) -> Connectomes:
        """The controls'."""
        return Connectomes([person.runs for person in self.controls])


def lacks_controls(survey: Survey) -> str | None:
    if survey.participants.path is None:
        return (
            f"{survey.root} has no participants.tsv to say who the controls are."
            " Give it with --participants FILE."
        )
    if survey.participants.of(survey.people).controls() is None:
        return (
            "the participant table names no controls. Say who they are with"
            " --controls COLUMN=VALUE."
        )
    return None


def choose_people(study: Study, covariates: Sequence[str]) -> Roster:
    controls, patients, left_out = _split_people(study)
    refuse_several_sessions(study, patients)
    table = covariate_table(study, covariates).loc[[person.id for person in controls]]
    complete = table.dropna()
    for name, row in table.drop(complete.index).iterrows():
        left_out[str(name)] = (
            f"a control with no value of {row.isna().idxmax()}, which the z-scores are"
            " adjusted for"
        )
    encoder = CovariateEncoder(standardise=False, drop_first=True).fit(complete)
    numbers = encoder.transform(complete)
    try:
        require_controls(*numbers.shape)
    except TooFewError as error:
        reasons = list_left_out(left_out | without_masks(study, patients))
        raise TooFewError(f"{error} {reasons}".strip()) from None
    require_separable(numbers, encoder.levels_)
    kept = [person for person in controls if person.id not in left_out]
    return Roster(kept, encoder, numbers, patients, left_out)


def require_lesions(
    count: int, n_biotypes: int | None, left_out: dict[str, str]
) -> None:
    try:
        require_patients(count, n_biotypes)
    except TooFewError as error:
        parts = str(error), list_left_out(left_out), MAPS_NEED_NO_MASKS
        raise TooFewError(" ".join(filter(None, parts))) from None


def without_masks(study: Study, people: Sequence[Person]) -> dict[str, str]:
    """Why each of those who have no usable mask has none."""
    return {
        person.id: study.refused_lesions.get(person.id, "no lesion mask")
        for person in people
        if person.id not in study.lesions
    }


def has_mask(study: Study, person: Person) -> bool:
    return person.id in study.lesions or person.id in study.refused_lesions


def refuse_several_sessions(study: Study, patients: Sequence[Person]) -> None:
    if several := [
        f"{each.id} ({', '.join(each.sessions)})"
        for each in patients
        if len(each.sessions) > 1 and each.id in study.lesions
    ]:
        raise UsageError(
            "These patients have several sessions, and one may follow surgery:"
            f" {abridged_list(several)}. Choose the scans from before surgery with"
            " --session-label or --bids-filter-file."
        )


def scanners(study: Study) -> dict[str, str]:
    """Everyone's site and repetition time in words, as far as they are known."""
    people, sites = study.cohort.people, sites_of(study.participants)
    names = {}
    for row, person in enumerate(people):
        parts = [] if sites is None else [sites[row].casefold()]
        if np.isfinite(person.repetition_time):
            parts.append(f"TR {person.repetition_time:.2g} s")
        names[person.id] = ", ".join(parts)
    return names


def covariate_table(
    study: Study, names: Sequence[str], encoder: CovariateEncoder | None = None
) -> pd.DataFrame:
    """Everyone's covariates. What was a category for `encoder` stays one."""
    participants, columns = study.participants, {}
    for name in names:
        was_category = encoder is not None and encoder.levels_[name] is not None
        columns[name] = (
            participants.labels(name)
            if was_category and participants.has(name)
            else column_of(name, study.cohort.people, participants)
        )
    return pd.DataFrame(columns, index=study.cohort.ids)


def list_left_out(left_out: dict[str, str]) -> str:
    return " ".join(
        f"Left out: {people} ({reason})."
        for reason, people in by_reason(left_out).items()
    )


def describe_patients(study: Study, patients: Sequence[Person]) -> list[str]:
    """Their labels, if they differ, since a mistyped control counts as a patient."""
    participants = study.participants.of([person.id for person in patients])
    column = participants.first_present(*participants.control_columns)
    counts = participants.labels(column).fillna("n/a").value_counts() if column else {}
    labels = abridged_list(f"{label}: {count}" for label, count in counts.items())
    sentence = (
        f"Everyone who is not a control is taken for a patient ({column} {labels})."
    )
    return [sentence] * (len(counts) > 1)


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
    controls = [person for person in study.cohort.people if is_control[person.id]]
    masked = {person.id for person in controls if has_mask(study, person)}
    reason = (
        "a control with a lesion mask, used as neither; correct the table or remove the"
        " mask"
    )
    return (
        [person for person in controls if person.id not in masked],
        [person for person in study.cohort.people if not is_control[person.id]],
        dict.fromkeys(sorted(masked), reason),
    )
