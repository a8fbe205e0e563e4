"""What a group analysis is given: a cohort, its participant table and its lesions."""

from dataclasses import dataclass, field, replace

import numpy as np

from bids_app.cohort.lesion_overlaps import lesion_inputs
from bids_app.cohort.participants import MOTION_COLUMNS, Participants
from bids_app.cohort.people import Cohort
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError
from bids_app.io.outputs import is_simulated
from bids_app.runtime.progress import track
from bids_app.runtime.wording import abridged_list


@dataclass(frozen=True)
class Study:
    """When training, `cohort` has its well-covered parcels; when scoring, the model's,
    with the signature checked.
    """

    cohort: Cohort
    participants: Participants  # indexed by cohort.ids
    device: str = "cpu"
    # For each person with a mask: the overlapped fraction of each parcel, by name. Only
    # overlapped parcels are there, and they may include some that the cohort dropped.
    lesions: dict[str, dict[str, float]] = field(default_factory=dict)
    # person: why their mask could not be used.
    refused_lesions: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    notes: list[str] = field(default_factory=list)


def assemble_study(
    survey: Survey, cohort: Cohort, device: str, *, with_lesions: bool
) -> Study:
    participants = survey.participants.of(cohort.ids)
    study = Study(
        _with_motion(cohort, participants),
        participants,
        device,
        simulated=is_simulated(survey.root),
    )
    if not with_lesions:
        return study
    inputs = lesion_inputs(survey, cohort.atlas_name)
    lesioned = [person for person in cohort.ids if person in inputs]
    for person in track(lesioned, "Lesions"):
        try:
            study.lesions[person] = inputs[person].overlap(cohort)
        except InputError as error:
            study.refused_lesions[person] = str(error)
    if unchecked := [person for person in lesioned if inputs[person].masks is None]:
        study.notes.append(
            f"The masks of {abridged_list(unchecked)} are not at hand, so their lesions"
            " are as the participant level mapped them. With --lesions, the present"
            " masks decide."
        )
    return study


def _with_motion(cohort: Cohort, participants: Participants) -> Cohort:
    """Series from other programs may come with no motion figures but those in the
    participant table.
    """
    column = participants.first_present(*MOTION_COLUMNS)
    if (
        column is None
        or (stated := participants.covariates([column])[column]).dtype != float
    ):
        return cohort
    people = [
        (
            each
            if np.isfinite(each.mean_fd)
            else replace(each, mean_fd=float(stated[each.id]))
        )
        for each in cohort.people
    ]
    return replace(cohort, people=tuple(people))
