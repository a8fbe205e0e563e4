"""The images that biotyping writes, for a viewer.

Without the atlas's geometry there are none.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.analyses.biotyping.patients import Patient
from bids_app.analyses.biotyping.text import POINTER, RESEARCH_ONLY
from bids_app.atlases.maps import write_map
from bids_app.biotyping.biotypes import Biotypes
from bids_app.biotyping.patches import Patches
from bids_app.cohort.people import Cohort


def write_community_map(
    cohort: Cohort, communities: np.ndarray, names: Sequence[str], folder: Path
) -> None:
    sidecar = {
        "Description": "Functional communities.",
        "Levels": dict(enumerate(names, 1)),
    }
    _write(cohort, communities + 1, folder, "{}_desc-communities_dseg", sidecar)


def write_deviation_maps(
    cohort: Cohort, patients: Sequence[Patient], root: Path, prefix: str = ""
) -> None:
    """`prefix` goes before their `desc`."""
    sidecar = {
        "Description": (
            f"Each parcel's deviation from the controls; 0 where unknown. {POINTER}"
            f" {RESEARCH_ONLY}"
        )
    }
    for patient in patients:
        folder, start = _place(patient, root)
        name = f"{start}_desc-{prefix}deviation_statmap"
        _write(cohort, patient.map.deviations, folder, name, sidecar)


def write_lesion_maps(
    cohort: Cohort,
    patients: Sequence[Patient],
    biotypes: Biotypes,
    root: Path,
    prefix: str = "",
) -> None:
    """Each patient's biotype map, and a z map for each patch."""
    for patient in patients:
        (folder, start), patches = _place(patient, root), Patches.of([patient.patches])
        labels = biotypes.assign(patches.means, patches.owners)
        lesion = np.zeros(len(cohort.parcels), dtype=int)
        for row, patch in enumerate(patient.patches):
            lesion[patch.parcels] = labels[row] + 1
            about = (
                f"Patch {row + 1}'s connectivity as z against controls; 0 in the lesion"
                " and where unknown."
            )
            name = f"{start}_stat-z_desc-{prefix}patch{row + 1}_statmap"
            _write(cohort, patient.z[row], folder, name, {"Description": about})
        sidecar = {
            "Description": (
                "Each patch's nearest biotype. patches.tsv says whether it is abnormal."
                f" {RESEARCH_ONLY}"
            ),
            "Levels": dict(enumerate(biotypes.names, 1)),
        }
        _write(cohort, lesion, folder, f"{start}_desc-{prefix}biotype_dseg", sidecar)


def _place(patient: Patient, root: Path) -> tuple[Path, str]:
    """A patient's folder, and how the names in it start."""
    owner = [patient.person.id, *(f"ses-{label}" for label in patient.person.sessions)]
    return root.joinpath(*owner, "func"), "_".join([*owner, "{}"])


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
