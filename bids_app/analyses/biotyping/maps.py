"""The images that biotyping writes, for a viewer.

Without the atlas's geometry there are none.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.analyses.biotyping.inputs import Patient
from bids_app.analyses.biotyping.text import RESEARCH_ONLY
from bids_app.atlases.maps import write_map
from bids_app.biotyping.clustering import Biotypes
from bids_app.cohort.people import Cohort


def write_community_map(
    cohort: Cohort, communities: np.ndarray, names: Sequence[str], folder: Path
) -> None:
    sidecar = {
        "Description": "Functional communities.",
        "Levels": dict(enumerate(names, 1)),
    }
    _write(cohort, communities + 1, folder, "{}_desc-communities_dseg", sidecar)


def write_patient_maps(
    cohort: Cohort,
    patients: Sequence[Patient],
    biotypes: Biotypes,
    root: Path,
    prefix: str = "",
) -> None:
    """Each patient's biotype map, and a z map for each patch, with `prefix` before
    their `desc`.
    """
    for patient in patients:
        owner = [
            patient.person.id,
            *(f"ses-{label}" for label in patient.person.sessions),
        ]
        folder, start = root.joinpath(*owner, "func"), "_".join([*owner, "{}"])
        lesion = np.zeros(len(cohort.parcels), dtype=int)
        for number, (patch, z) in enumerate(
            zip(patient.patches, patient.z, strict=True), 1
        ):
            lesion[patch.parcels] = biotypes.assign(patch.means[None]) + 1
            about = (
                f"Patch {number}'s connectivity as z against controls; 0 in the lesion"
                " and where unknown."
            )
            _write(
                cohort,
                z,
                folder,
                f"{start}_stat-z_desc-{prefix}patch{number}_statmap",
                {"Description": about},
            )
        sidecar = {
            "Description": f"The lesion's biotypes. {RESEARCH_ONLY}",
            "Levels": dict(enumerate(biotypes.names, 1)),
        }
        _write(cohort, lesion, folder, f"{start}_desc-{prefix}biotype_dseg", sidecar)


def _write(
    cohort: Cohort,
    values: np.ndarray,
    folder: Path,
    name: str,
    sidecar: Mapping[str, Any],
) -> None:
    """The space and atlas go where `name` has braces."""
    if cohort.atlas is None:
        return
    for_every_parcel = np.zeros(len(cohort.atlas), dtype=values.dtype)
    for_every_parcel[cohort.atlas_positions] = values
    entities = f"space-{cohort.atlas.space}_atlas-{cohort.atlas_name}"
    write_map(
        cohort.atlas, for_every_parcel, folder / name.replace("{}", entities), sidecar
    )
