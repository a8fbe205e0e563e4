"""What a group analysis is given: a cohort, its participant table and its lesions."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from bids_app.cohort.lesion_masks import describe_masks
from bids_app.cohort.lesion_overlaps import LesionInput, lesion_inputs
from bids_app.cohort.measures import with_stated_measures
from bids_app.cohort.participants import Participants
from bids_app.cohort.people import Cohort, Person
from bids_app.cohort.series_files import person_of
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError
from bids_app.io.layout import Layout
from bids_app.io.names import parse_name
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
        replace(cohort, people=with_stated_measures(cohort.people, participants)),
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
    study.notes.extend(describe_masks(_masks_used(study, inputs)))
    if unchecked := [person for person in lesioned if inputs[person].masks is None]:
        study.notes.append(
            f"The masks of {abridged_list(unchecked)} are not at hand, so their lesions"
            " are as the participant level mapped them. With --lesions, the present"
            " masks decide."
        )
    return replace(study, cohort=_with_all_sessions(study.cohort, survey, lesioned))


def _masks_used(study: Study, inputs: dict[str, LesionInput]) -> dict[str, list[Path]]:
    space = study.cohort.signature.get("Space", "")
    return {
        person: [
            mask.path for mask in masks.for_run(inputs[person].run.get("ses"), space)
        ]
        for person in study.lesions
        if (masks := inputs[person].masks)
    }


def _with_all_sessions(cohort: Cohort, survey: Survey, people: list[str]) -> Cohort:
    """A session counts even if it was excluded, as the one left may follow surgery."""
    labels = tuple(
        each.id[4:] for each in cohort.people if each.sessions and each.id in people
    )
    if not labels:
        return cohort
    selection = replace(survey.sources.selection, participants=labels)
    layout = Layout(survey.root, selection, r"_(?:bold|qc|motion|timeseries)\.[^/]+")
    scanned: dict[str, set[str]] = {}
    for file in filter(None, map(parse_name, layout.selected())):
        scanned.setdefault(person_of(file), set()).add(file.get("ses") or "")

    def completed(person: Person) -> Person:
        sessions = {*scanned.get(person.id, ()), *person.sessions} - {""}
        return replace(person, sessions=tuple(sorted(sessions)))

    return replace(cohort, people=tuple(map(completed, cohort.people)))
