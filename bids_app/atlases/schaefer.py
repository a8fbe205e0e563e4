"""The Schaefer 2018 seven-network atlases: where their files come from, and finding
them on disk.
"""

import os
from dataclasses import replace
from pathlib import Path

from bids_app.atlases import templateflow
from bids_app.atlases.atlas import Atlas
from bids_app.atlases.custom import read_atlas
from bids_app.atlases.name_tables import read_names
from bids_app.atlases.schaefer_names import schaefer_names
from bids_app.errors import InputError

CREDIT = "Schaefer et al., 2018"
REFERENCE = (
    "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global parcellation of the"
    " human cerebral cortex from intrinsic functional connectivity MRI. Cerebral Cortex"
    " 28, 3095-3114."
)
SIZES = (100, 200, 400, 1000)
NAMES = tuple(f"Schaefer{size}" for size in SIZES)
SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym", "fsaverage5", "fsLR")
TEMPLATEFLOW = "https://templateflow.s3.amazonaws.com/tpl-MNI152NLin2009cAsym"
CBIG = (
    "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/{release}"
    "/stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations"
)
RENAMED = CBIG.format(release="v0.14.3-Update_Yeo2011_Schaefer2018_labelname")
# The medial wall on fsLR was mended in v0.17.1.
MENDED = CBIG.format(release="v0.17.2-CBIG_preproc_spatial_distortion_correction")


def default_atlas_dir() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111, as there may be no home
    return Path(os.environ.get("FCBIOTYPE_ATLAS_DIR") or Path(cache) / "fcbiotype")


def official_files(size: int, space: str) -> dict[str, str]:
    """Each file's place in an atlas folder and its public address."""
    order = f"Schaefer2018_{size}Parcels_7Networks_order"
    labels = f"{RENAMED}/FreeSurfer5.3/fsaverage5/label"
    addresses = {
        "MNI152NLin2009cAsym": [f"{TEMPLATEFLOW}/{_in_templateflow(size, space)}"],
        "MNI152NLin6Asym": [f"{RENAMED}/MNI/{order}_FSLMNI152_2mm.nii.gz"],
        "fsaverage5": [f"{labels}/{side}.{order}.annot" for side in ("lh", "rh")],
        "fsLR": [f"{MENDED}/HCP/fslr32k/cifti/{order}.dlabel.nii"],
    }[space]
    return {f"{space}/{address.rpartition('/')[2]}": address for address in addresses}


def _in_templateflow(size: int, space: str) -> str:
    return (
        f"tpl-{space}_res-02_atlas-Schaefer2018_desc-{size}Parcels7Networks_dseg.nii.gz"
    )


def find_file(folder: Path, place: str) -> Path | None:
    """A file by its official name, in any folder up to two levels down.

    TemplateFlow's empty stubs do not count.
    """
    # Copies with a mended header carry an extra word.
    name = Path(place).name.replace(".dlabel", ".*dlabel")
    # An annot has the same name on every mesh, so its own folder goes first.
    patterns = [f"{Path(place).parent}/{name}", name, f"*/{name}", f"*/*/{name}"]
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return next(
        (path for path in found if path.is_file() and path.stat().st_size), None
    )


def load_schaefer(
    name: str, space: str, atlas_dir: Path | None, *, use_templateflow: bool = True
) -> Atlas:
    own_space = "fsaverage5" if space.startswith("fsaverage") else space
    if own_space not in SPACES:
        raise InputError(
            f"{name} exists for {', '.join(SPACES)} and fsaverage, not {space}. Give"
            f" the path of an atlas in {space}."
        )
    folder, size = atlas_dir or default_atlas_dir(), int(name.removeprefix("Schaefer"))
    places = list(official_files(size, own_space))
    paths = [find_file(folder, place) for place in places]
    is_volume = own_space.startswith("MNI")
    if is_volume and not paths[0] and use_templateflow:
        place = f"tpl-{space}/{_in_templateflow(size, space)}"
        found = (each / place for each in templateflow.folders(atlas_dir))
        paths = [
            next(
                (each for each in found if each.exists() and each.stat().st_size), None
            )
        ]
    if paths[0] is None or None in paths:
        raise InputError(
            f"{name} for {space} is not in {folder} (sought"
            f" {Path(places[paths.index(None)]).name}). On a machine with a network,"
            " run `fcbiotype-atlases DIR`, then pass --atlas-dir DIR."
        )
    return read_atlas(
        paths[0], name, space, schaefer_names(size) if is_volume else None
    )


def with_withdrawn_names(atlas: Atlas, atlas_dir: Path | None) -> Atlas | None:
    """A volume as fcbiotype 0.1.0 named it, from TemplateFlow's table if that is on
    disk.
    """
    described = f"atlas-Schaefer2018_desc-{len(atlas)}Parcels7Networks_dseg"
    place = f"{atlas.space}/tpl-{atlas.space}_{described}.tsv"
    table = find_file(atlas_dir or default_atlas_dir(), place)
    if atlas.name not in NAMES or table is None:
        return None
    names = read_names(table).names
    return replace(atlas, names=tuple(names.get(index, "") for index in atlas.indices))
