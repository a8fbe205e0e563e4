"""Each person's lesion as overlaps with the cohort's parcels: from the participant level's tables, or from masks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_app.dataset.cohort import Cohort
from bids_app.dataset.files import read_sidecar
from bids_app.dataset.lesion_mapping import map_lesion
from bids_app.dataset.lesion_masks import LesionSources
from bids_app.dataset.names import BidsFile, stem, without
from bids_app.dataset.tables import read_table
from bids_app.errors import InputError


def overlap_tables(series: Sequence[BidsFile]) -> list[Path]:
    """The participant level's overlap tables for these runs."""
    names = (f"{stem(without(file.entities, 'stat') | {'label': 'lesion'})}_overlap.tsv" for file in series)
    return [path for file, name in zip(series, names, strict=True) if (path := file.path.with_name(name)).exists()]


def lesion_overlap(
    series: Sequence[BidsFile], masks: LesionSources | None, cohort: Cohort, *, remap: bool
) -> dict[str, float] | None:
    """The overlapped fraction of each parcel that a person's lesion touches, or None for a person with no lesion.

    A table is used unless `remap` is set, or a mask or the atlas has changed since it was written.
    """
    checksum = cohort.signature.get("AtlasChecksum")
    drawn = max((mask.path.lstat().st_mtime for mask in masks.masks), default=0) if masks else 0
    for path in [] if remap else overlap_tables(series):
        if path.stat().st_mtime >= drawn and read_sidecar(path).get("AtlasChecksum") == checksum:
            table = read_table(path)
            return _touched(table.texts("name"), table.numbers(["overlap"])[:, 0])
    if masks is None:
        return None
    if cohort.atlas is None:
        raise InputError(
            f"{masks.masks[0].path} cannot be placed, because the parcels of {cohort.atlas_name} are known only by "
            "name. Give the atlas with --atlases PATH, with the names of the time series' columns in its table."
        )
    return _touched(cohort.atlas.names, map_lesion(masks, series[0].get("ses"), cohort.atlas).overlap(cohort.atlas))


def _touched(names: Sequence[str], shares: np.ndarray) -> dict[str, float]:
    return {name: float(share) for name, share in zip(names, shares, strict=True) if share > 0}
