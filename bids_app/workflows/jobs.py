"""The participant level's units of work: denoising one run, or mapping a lesion to it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import load_atlas
from bids_app.dataset.files import read_json, sidecar_of, write_json
from bids_app.dataset.fmriprep import BoldRun
from bids_app.dataset.lesion_masks import LesionSources
from bids_app.dataset.names import RunOutputs
from bids_app.dataset.provenance import fingerprint, finished_record, signature
from bids_app.settings import Settings


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "reused", "excluded", "failed"]
    message: str = ""


@dataclass(frozen=True)
class Job:
    """It names its atlases and does not hold them, because nipype pickles it for every node."""

    run: BoldRun
    settings: Settings
    atlas_names: tuple[str, ...]
    work_dir: Path
    lesion: LesionSources | None = None  # None for the job that denoises

    @property
    def name(self) -> str:
        return f"lesion of {self.run.name}" if self.lesion else self.run.name

    @property
    def atlases(self) -> list[Atlas]:
        """From the coarsest to the finest."""
        space = self.run.entities["space"]
        return sorted((load_atlas(name, space, self.settings.atlas_dir) for name in self.atlas_names), key=len)

    @property
    def outputs(self) -> RunOutputs:
        return RunOutputs(self.settings.output_dir, self.run.entities)

    @property
    def record(self) -> Path:
        return self.outputs.lesion_record if self.lesion else sidecar_of(self.outputs.quality)

    def fingerprint(self) -> str:
        if self.lesion:
            files = [file.path for file in (*self.lesion.masks, *self.lesion.anatomy)]
            return fingerprint(files, [(atlas.name, atlas.checksum) for atlas in self.atlases])
        denoising = self.settings.denoising
        inputs = [*self.run.bold, self.run.confounds, *filter(None, [self.run.mask])]
        return fingerprint(
            inputs, [denoising.min_time, denoising.min_dof, *(signature(each, denoising) for each in self.atlases)]
        )

    def earlier_outcome(self) -> Outcome | None:
        """How this very job ended before, if its outputs are all still there."""
        record = finished_record(self.record, self.fingerprint())
        if record is None:
            return None
        return Outcome("excluded", record["ExcludedBecause"]) if record.get("ExcludedBecause") else Outcome("reused")

    def report(self, outcome: Outcome) -> None:
        """Leave the outcome in the work folder: the one channel back that every nipype plugin has."""
        write_json(self.work_dir / "outcome.json", asdict(outcome))

    def reported(self) -> Outcome | None:
        path = self.work_dir / "outcome.json"
        return Outcome(**read_json(path)) if path.exists() else None
