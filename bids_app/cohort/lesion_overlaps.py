"""Each person's lesion as overlaps with the cohort's parcels: from their present masks,
else from stored tables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.cohort.lesion_mapping import map_lesion
from bids_app.cohort.lesion_masks import LesionSources, MaskSearch
from bids_app.cohort.people import Cohort
from bids_app.cohort.series_files import person_of
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError
from bids_app.io.files import read_sidecar
from bids_app.io.names import BidsFile, Entities, stem, without
from bids_app.io.tables import column_key, read_table
from bids_app.results.places import lesion_place
from bids_app.results.records import read_result
from bids_app.results.states import file_state
from bids_app.runtime.wording import abridged_list


@dataclass(frozen=True)
class LesionInput:
    masks: LesionSources | None  # None where the masks are not at hand
    # The participant level's overlaps, if nothing shows them to be out of date.
    table: Path | None
    run: Entities

    def states(self) -> dict[str, str | None]:
        if self.masks:
            return self.masks.states()
        assert self.table is not None
        return {self.table.name: file_state(self.table)}

    def overlap(self, cohort: Cohort) -> dict[str, float]:
        """The overlapped fraction of each parcel that the lesion touches."""
        if self.masks and self.masks.parcels:
            return _named(self.masks.parcels, cohort)
        if self.table and read_sidecar(self.table).get(
            "AtlasChecksum"
        ) == cohort.signature.get("AtlasChecksum"):
            table = read_table(self.table)
            return _touched(table.texts("name"), table.numbers(["overlap"])[:, 0])
        if self.masks is None:
            raise InputError(
                f"{self.table} is of another version of the atlas. Give the masks with"
                " --lesions."
            )
        if cohort.atlas is None:
            raise InputError(
                f"{self.masks.masks[0].path} cannot be placed, because the parcels of"
                f" {cohort.atlas_name} are known only by name. Give the atlas with"
                " --atlases PATH, with the names of the time series' columns in its"
                " table."
            )
        lesion = map_lesion(self.masks, self.run, cohort.atlas)
        return _touched(cohort.atlas.names, lesion.overlap(cohort.atlas))


def lesion_inputs(survey: Survey, atlas: str) -> dict[str, LesionInput]:
    """By person, for those who have a lesion."""
    series: dict[str, list[BidsFile]] = {}
    for file in survey.folder.all_of_atlas(atlas):
        series.setdefault(person_of(file), []).append(file)
    searches = survey.lesion_searches
    inputs = {}
    for person, files in series.items():
        search = searches[person.removeprefix("sub-")]
        tables = (_current_table(file, survey.folder.root, search) for file in files)
        table = next(filter(None, tables), None)
        if search.found or table:
            inputs[person] = LesionInput(search.found, table, files[0].entities)
    return inputs


def _current_table(series: BidsFile, root: Path, search: MaskSearch) -> Path | None:
    path = series.path.with_name(
        f"{stem(without(series.entities, 'stat') | {'label': 'lesion'})}_overlap.tsv"
    )
    if not path.exists():
        return None
    result = read_result(lesion_place(root, without(series.entities, "atlas", "stat")))
    if result is None:
        return None if search.found or search.folder else path
    if path.name not in result.record.files:
        return None
    if search.found or search.is_conclusive:
        return path if search.agrees_with(result) else None
    return None if result.why_outdated else path


def _named(parcels: Sequence[str], cohort: Cohort) -> dict[str, float]:
    known = {
        column_key(name): name for name in (*cohort.parcels, *cohort.dropped_parcels)
    }
    if unknown := [name for name in parcels if column_key(name) not in known]:
        raise InputError(
            f"--lesions names parcels that {cohort.atlas_name} lacks:"
            f" {abridged_list(unknown)}. Its names are like"
            f" {', '.join(cohort.parcels[:2])}. Correct them, or choose another"
            " --biotyping-atlas."
        )
    return {known[column_key(name)]: 1.0 for name in parcels}


def _touched(names: Sequence[str], shares: np.ndarray) -> dict[str, float]:
    return {
        name: float(share)
        for name, share in zip(names, shares, strict=True)
        if share > 0
    }
