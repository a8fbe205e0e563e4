"""Scoring people with a saved model, at either level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import torch

from bids_app.atlases.atlas import Atlas
from bids_app.dataset.loading import Loaded, load_cohort
from bids_app.dataset.names import some
from bids_app.dataset.provenance import signature
from bids_app.dataset.series_files import SeriesFolder, atlas_of, find_series
from bids_app.errors import InputError
from bids_app.reports.findings import FILE_NAME
from bids_app.reports.participant import page_path
from bids_app.reports.summary import print_findings
from bids_app.runtime.device import choose_device
from bids_app.runtime.saved import SavedModel, load_model
from bids_app.settings import Settings
from bids_app.workflows.assembly import assemble
from bids_app.workflows.study import Destination, Findings, Study


def study_for_model(
    settings: Settings, root: Path, folder: SeriesFolder, model: SavedModel, device: torch.device
) -> tuple[Loaded, Study]:
    """The people in `folder` on the model's parcels, if their atlas and preprocessing are the model's."""
    atlas, present = model.signature.get("Atlas"), set(map(atlas_of, folder.files))
    if atlas not in present:
        raise InputError(
            f"The model in {model.folder} needs the atlas {atlas}, but {folder.root} has only {some(present)}."
        )
    loaded = load_cohort(folder, atlas, settings)
    example = str(next(iter(loaded.files.values()))[0].path)
    model.check(loaded.cohort.signature, example)
    if absent := set(model.parcels) - set(loaded.cohort.parcels):
        raise InputError(f"{example} lacks parcels that the model in {model.folder} needs: {some(absent)}.")
    cohort = loaded.cohort.with_parcels(model.parcels)
    return loaded, assemble(settings, root, loaded, cohort, device, lesions=model.kind == "biotyping")


def score(study: Study, model: SavedModel, destination: Destination) -> Findings:
    findings: Findings = import_module(f"bids_app.workflows.{model.kind}").score(study, model, destination)
    findings.save(destination(FILE_NAME))
    return findings


@dataclass(frozen=True)
class ParticipantScorer:
    settings: Settings
    root: Path
    model: SavedModel
    device: torch.device

    @classmethod
    def checked(cls, settings: Settings, root: Path, atlases: Sequence[Atlas]) -> "ParticipantScorer":
        """Refuses a model that does not fit the call, before any run is processed."""
        assert settings.model is not None
        model = load_model(settings.model)
        own = next((atlas for atlas in atlases if atlas.name == model.signature.get("Atlas")), atlases[0])
        model.check(signature(own, settings.denoising), "What this call would write")
        return cls(settings, root, model, choose_device(settings.device))

    def score(self, subject: str) -> str | None:
        """Writes a subject's scores beside their outputs. Returns what went wrong, if anything did."""
        output_dir = self.settings.output_dir
        selection = replace(self.settings.selection, participants=(subject,), space=self.model.signature["Space"])
        page_path(output_dir, subject).unlink(missing_ok=True)

        def destination(name: str) -> Path:
            return output_dir / f"sub-{subject}" / f"sub-{subject}_desc-{self.model.kind}_{name}"

        try:
            folder = find_series([output_dir], selection)
            _, study = study_for_model(self.settings, self.root, folder, self.model, self.device)
            if self.model.kind == "biotyping" and not (
                study.lesions or study.refused_lesions or self.settings.selection.participants
            ):
                print(f"sub-{subject} has no lesion mask, so is not profiled.")
                return None
            print_findings(score(study, self.model, destination))
        except InputError as error:
            return str(error)
        return None
