"""The last interface of each job, which publishes its result."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.cohort.lesion_mapping import drawn_on_scan, map_lesion
from bids_app.cohort.lesion_masks import LesionSources
from bids_app.cohort.signature import KEYS, describe_denoising
from bids_app.errors import InputError
from bids_app.io.files import read_sidecar, write_bytes
from bids_app.io.names import RunOutputs, parse_name
from bids_app.participant.interfaces import AtlasInputs, atlases_of
from bids_app.participant.nodes import Directory, File, Step, TraitedSpec, traits
from bids_app.participant.writing import AtlasSeries, Frames, write_lesion, write_run
from bids_app.reports.lesion import as_drawn
from bids_app.results.places import RECORD, lesion_place, run_place
from bids_app.results.publishing import Draft, publishing
from bids_app.results.records import Record
from bids_app.results.states import same_content
from bids_app.settings import Denoising


class _PublishInputs(AtlasInputs):
    output_dir = Directory(
        mandatory=True, hash_files=False, desc="the derivatives data set"
    )
    entities = traits.Dict(
        traits.Str,
        traits.Str,
        mandatory=True,
        desc="of the run, for the outputs' names",
    )
    record = traits.Instance(
        Record, mandatory=True, desc="the command, settings and inputs to record"
    )


class _Published(TraitedSpec):
    record_file = File(desc="the result's record, which lists its files")


class _DerivativesInputs(_PublishInputs):
    source_files = traits.List(File(), mandatory=True, desc="to name in the sidecars")
    denoising = traits.Instance(
        Denoising, mandatory=True, desc="to state in the sidecars"
    )
    keep_file = File(exists=True, mandatory=True, desc="as from Censor")
    dummy_file = File(exists=True, mandatory=True, desc="as from Censor")
    displacement_file = File(exists=True, mandatory=True, desc="as from Censor")
    regressor_names = traits.List(traits.Str, desc="as from Censor")
    repetition_time = traits.Float(mandatory=True, desc="as from Censor")
    degrees_of_freedom = traits.Float(mandatory=True, desc="as from Censor")
    excluded_because = traits.Str(mandatory=True, desc="as from Censor")
    raw_files = traits.List(File(exists=True), desc="the series from Parcellate")
    coverage_files = traits.List(File(exists=True), desc="as from Parcellate")
    regressors_file = File(exists=True, desc="as from BandPass")
    series_files = traits.List(File(exists=True), desc="as from RegressConfounds")
    image_files = traits.List(File(exists=True), desc="as from DenoiseImage")


class WriteDerivatives(Step):
    """Publish a run's series, connectomes and quality figures.

    The atlases go from the coarsest to the finest.
    """

    input_spec = _DerivativesInputs
    output_spec = _Published

    def outputs(self, given: Any) -> dict[str, Any]:
        frames = Frames(
            keep=np.load(given.keep_file),
            dummy=np.load(given.dummy_file),
            displacement=np.load(given.displacement_file),
            repetition_time=given.repetition_time,
            regressor_names=list(given.regressor_names),
            design=np.load(given.regressors_file) if given.regressors_file else None,
            degrees_of_freedom=given.degrees_of_freedom,
            excluded_because=given.excluded_because,
        )
        atlases = atlases_of(given)
        arrays = zip(
            atlases,
            given.raw_files,
            given.series_files,
            given.coverage_files,
            strict=False,
        )
        series = [AtlasSeries(atlas, *map(np.load, files)) for atlas, *files in arrays]
        place = run_place(Path(given.output_dir), given.entities)
        with publishing(place, given.record) as draft:
            outputs = RunOutputs(draft.place.root, given.entities)
            write_run(
                outputs,
                frames,
                atlases,
                series,
                given.denoising,
                list(map(Path, given.source_files)),
                list(map(Path, given.image_files or [])),
            )
            draft.details["ExcludedBecause"] = frames.excluded_because or None
            if series:
                _keep_other_atlases(
                    draft, given.record, atlases, describe_denoising(given.denoising)
                )
        return {"record_file": str(place.path(RECORD))}


class _LesionInputs(_PublishInputs):
    lesion = traits.Instance(
        LesionSources,
        mandatory=True,
        desc="one person's masks, scans, transforms and surfaces",
    )


class WriteLesion(Step):
    """Bring a person's masks into a run's space, and publish their overlap with each
    atlas's parcels.
    """

    input_spec = _LesionInputs
    output_spec = _Published

    def outputs(self, given: Any) -> dict[str, Any]:
        atlases = atlases_of(given)
        lesion = map_lesion(given.lesion, given.entities, atlases[-1])
        place = lesion_place(Path(given.output_dir), given.entities)
        with publishing(place, given.record) as draft:
            outputs = RunOutputs(draft.place.root, given.entities)
            write_lesion(outputs, lesion, atlases)
            # A scan that cannot be read costs only its picture.
            with suppress(InputError):
                if own := drawn_on_scan(
                    given.lesion, given.entities, atlases[-1].space
                ):
                    write_bytes(outputs.lesion_as_drawn, as_drawn(*own))
            _keep_other_atlases(draft, given.record, atlases, {})
        return {"record_file": str(place.path(RECORD))}


def _keep_other_atlases(
    draft: Draft, record: Record, atlases: Sequence[Atlas], denoising: dict[str, Any]
) -> None:
    """A call adds to the atlases and the image of earlier calls, so long as the inputs
    and the denoising are the same.
    """
    if draft.previous is None:
        return
    (before,), (now,) = draft.previous.record.inputs.values(), record.inputs.values()
    if not all(same_content(state, now.get(name)) for name, state in before.items()):
        return
    rewritten = {None, *(atlas.name for atlas in atlases)}

    def still_holds(path: Path) -> bool:
        name = parse_name(path)
        if name is None or (
            name.get("atlas") in rewritten and name.get("desc") != "denoised"
        ):
            return False
        stated = read_sidecar(path).get("Settings", {})
        return all(stated.get(key) == denoising.get(key) for key in KEYS.values())

    draft.keep(still_holds)
