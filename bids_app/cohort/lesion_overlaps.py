"""Each person's lesion as overlaps with the cohort's parcels: from their present masks,
else from stored tables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.cohort.lesion_mapping import map_lesion
from bids_app.cohort.lesion_masks import LesionSources, MaskSearch, find_lesions
from bids_app.cohort.people import Cohort
from bids_app.cohort.series_files import person_of
from bids_app.cohort.survey import Survey
from bids_app.errors import InputError
from bids_app.io.files import read_sidecar
from bids_app.io.names import BidsFile, stem, without
from bids_app.io.tables import read_table
from bids_app.results.places import lesion_place
from bids_app.results.records import read_result
from bids_app.results.states import file_state


@dataclass(frozen=True)
class LesionInput:
    masks: LesionSources | None  # None where the masks are not at hand
    # The participant level's overlaps, if nothing shows them to be out of date.
    table: Path | None
    session: str | None

    def states(self) -> dict[str, str | None]:
        if self.masks:
            return self.masks.states()
        assert self.table is not None
        return {self.table.name: file_state(self.table)}

    def overlap(self, cohort: Cohort) -> dict[str, float]:
        """The overlapped fraction of each parcel that the lesion touches."""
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
        lesion = map_lesion(self.masks, self.session, cohort.atlas)
        return _touched(cohort.atlas.names, lesion.overlap(cohort.atlas))


def lesion_inputs(survey: Survey, atlas: str) -> dict[str, LesionInput]:
    """By person, for those who have a lesion."""
    series: dict[str, list[BidsFile]] = {}
    for file in survey.folder.all_of_atlas(atlas):
        series.setdefault(person_of(file), []).append(file)
    subjects = [person.removeprefix("sub-") for person in series]
    searches = find_lesions(
        survey.root, survey.sources.lesions, subjects, survey.folder.root
    )
    inputs = {}
    for person, files in series.items():
        search = searches[person.removeprefix("sub-")]
        tables = (_current_table(file, survey.folder.root, search) for file in files)
        table = next(filter(None, tables), None)
        if search.found or table:
            inputs[person] = LesionInput(search.found, table, files[0].get("ses"))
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


def _touched(names: Sequence[str], shares: np.ndarray) -> dict[str, float]:
    return {
        name: float(share)
        for name, share in zip(names, shares, strict=True)
        if share > 0
    }
