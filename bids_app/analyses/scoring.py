"""Scoring people with a saved model, at either level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bids_app.analyses.catalogue import ANALYSES, scorer_of
from bids_app.analyses.protocol import Plan
from bids_app.analyses.tasks import Task, record_of
from bids_app.cohort.loading import CohortReading, load_cohort
from bids_app.cohort.series_files import atlas_of
from bids_app.cohort.signature import describe_differences
from bids_app.cohort.study import Study, assemble_study
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError
from bids_app.results.models import SavedModel
from bids_app.results.places import Place
from bids_app.runtime.wording import abridged_list
from bids_app.settings import Call


@dataclass(frozen=True)
class Scoring:
    model: SavedModel
    device: str
    # Names or paths, one of which may say where the parcels lie.
    atlases: Sequence[str] = ()
    atlas_dir: Path | None = None

    def __post_init__(self) -> None:
        scorer_of(self.model)

    @property
    def needs_lesions(self) -> bool:
        return ANALYSES[self.model.kind].needs_lesions

    def check(self, signature: Mapping[str, Any], source: str) -> None:
        """Refuse data whose atlas or preprocessing is not the model's."""
        if differences := describe_differences(
            signature, self.model.signature, "the model's is"
        ):
            raise InputError(
                f"{source} does not match the model in {self.model.folder}:"
                f" {differences}. Process it with the model's atlas and settings, which"
                " model.json lists."
            )

    def read(self, survey: Survey) -> tuple[CohortReading, Study]:
        """The people on the model's parcels, if their atlas and preprocessing are the
        model's.
        """
        model, folder = self.model, survey.folder
        atlas, present = (
            model.signature.get("Atlas", ""),
            set(map(atlas_of, folder.files)),
        )
        if atlas not in present:
            raise InputError(
                f"The model in {model.folder} needs the atlas {atlas}, but"
                f" {folder.root} has only {abridged_list(present)}."
            )
        reading = load_cohort(folder, atlas, self.atlases, self.atlas_dir)
        example = str(next(iter(reading.files.values()))[0].path)
        self.check(reading.cohort.signature, example)
        if absent := set(model.parcels) - set(reading.cohort.parcels):
            raise InputError(
                f"{example} lacks parcels that the model in {model.folder} needs:"
                f" {abridged_list(absent)}."
            )
        cohort = reading.cohort.with_parcels(model.parcels)
        return reading, assemble_study(
            survey, cohort, self.device, with_lesions=self.needs_lesions
        )

    def task(self, study: Study, survey: Survey, place: Place, call: Call) -> Task:
        scorer = scorer_of(self.model)
        plan = Plan(
            place.folder,
            partial(scorer.score, study, self.model),
            columns=scorer.columns(self.model),
        )
        record = record_of(
            "scores",
            plan,
            study,
            survey,
            call,
            lesions=self.needs_lesions,
            model=self.model.folder,
        )
        return Task(place, plan, record)
