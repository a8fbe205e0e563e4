"""Putting a study together: the cohort, its participant table and its lesions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bids_app.dataset.cohort import Cohort
from bids_app.dataset.lesion_masks import find_lesions
from bids_app.dataset.lesion_overlaps import lesion_overlap
from bids_app.dataset.loading import Loaded
from bids_app.dataset.outputs import is_simulated
from bids_app.dataset.participants import Participants, find_participants
from bids_app.errors import InputError
from bids_app.runtime.progress import track
from bids_app.settings import Settings
from bids_app.workflows.study import Study

MOTION_COLUMNS = ("mean_fd", "func_mean_fd", "fd_mean")


def assemble(
    settings: Settings, root: Path, loaded: Loaded, cohort: Cohort, device: torch.device, *, lesions: bool
) -> Study:
    """`cohort` is `loaded`'s, with the parcels to use."""
    participants = find_participants(settings, root, cohort.ids)
    study = Study(settings, _with_motion(cohort, participants), participants, device, simulated=is_simulated(root))
    if not lesions:
        return study
    masks = find_lesions(root, settings.lesions, [person.removeprefix("sub-") for person in cohort.ids])
    for person in track(cohort.ids, "Lesions"):
        try:
            own = masks.get(person.removeprefix("sub-"))
            overlap = lesion_overlap(loaded.files[person], own, cohort, remap=settings.lesions is not None)
        except InputError as error:
            study.refused_lesions[person] = str(error)
        else:
            if overlap is not None:
                study.lesions[person] = overlap
    return study


def _with_motion(cohort: Cohort, participants: Participants) -> Cohort:
    """Series from other programs may come with no motion figures but those in the participant table."""
    column = participants.first_present(*MOTION_COLUMNS)
    if column is None or (stated := participants.covariates([column])[column]).dtype != float:
        return cohort
    people = [
        each if np.isfinite(each.mean_fd) else replace(each, mean_fd=float(stated[each.id])) for each in cohort.people
    ]
    return replace(cohort, people=tuple(people))
