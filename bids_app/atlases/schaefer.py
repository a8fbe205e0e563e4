"""The Schaefer 2018 seven-network atlases: where their files come from, and finding
them on disk.
"""

import os
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.custom import read_atlas, read_names
from bids_app.errors import InputError
from bids_app.io.files import read_text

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
    "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/v0.14.3-Update_Yeo2011_Schaefer2018_labelname"
    "/stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations"
)


def default_atlas_dir() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111, as there may be no home
    return Path(os.environ.get("FCBIOTYPE_ATLAS_DIR") or Path(cache) / "fcbiotype")


def official_files(size: int, space: str) -> dict[str, str]:
    """Each file's place in an atlas folder and its public address, the image first."""
    order = f"Schaefer2018_{size}Parcels_7Networks_order"
    described = f"atlas-Schaefer2018_desc-{size}Parcels7Networks_dseg"
    addresses = {
        "MNI152NLin2009cAsym": [
            f"{TEMPLATEFLOW}/tpl-{space}_res-02_{described}.nii.gz",
            f"{TEMPLATEFLOW}/tpl-{space}_{described}.tsv",
        ],
        "MNI152NLin6Asym": [
            f"{CBIG}/MNI/{order}_FSLMNI152_2mm.nii.gz",
            f"{CBIG}/MNI/{order}.txt",
        ],
        "fsaverage5": [
            f"{CBIG}/FreeSurfer5.3/fsaverage5/label/{side}.{order}.annot"
            for side in ("lh", "rh")
        ],
        "fsLR": [f"{CBIG}/HCP/fslr32k/cifti/{order}.dlabel.nii"],
    }[space]
    return {f"{space}/{address.rpartition('/')[2]}": address for address in addresses}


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


def load_schaefer(name: str, space: str, atlas_dir: Path | None) -> Atlas:
    own_space = "fsaverage5" if space.startswith("fsaverage") else space
    if own_space not in SPACES:
        raise InputError(
            f"{name} exists for {', '.join(SPACES)} and fsaverage, not {space}. Give"
            f" the path of an atlas in {space}."
        )
    folder = atlas_dir or default_atlas_dir()
    paths = []
    for place in official_files(int(name.removeprefix("Schaefer")), own_space):
        if (path := find_file(folder, place)) is None:
            raise InputError(
                f"{name} for {space} is not in {folder} (sought {Path(place).name}). On"
                " a machine with a network, run `fcbiotype-atlases DIR`, then pass"
                " --atlas-dir DIR."
            )
        paths.append(path)
    return read_atlas(paths[0], name, space, _names(paths[-1]))


def _names(path: Path) -> dict[int, str] | None:
    # A FreeSurfer lookup table: index, name and colour, with no header.
    if path.suffix == ".txt":
        rows = [line.split() for line in read_text(path).splitlines()]
        return {
            int(row[0]): row[1] for row in rows if len(row) > 1 and row[0].isdigit()
        }
    return read_names(path) if path.suffix == ".tsv" else None
