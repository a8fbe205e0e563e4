"""Finding each person's lesion masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_app.dataset.anatomy import is_anatomical
from bids_app.dataset.fmriprep import raw_dataset_around
from bids_app.dataset.names import BidsFile, files_in, files_of
from bids_app.errors import InputError, UsageError

MASK_ENDINGS = (".nii", ".nii.gz", ".mgz", ".gii", ".label")
PATTERN = "sub-*_label-lesion_{roi,mask}.*"


@dataclass(frozen=True)
class LesionSources:
    """All of a person's masks, and the anatomical files that may be needed to place them."""

    masks: tuple[BidsFile, ...]
    anatomy: tuple[BidsFile, ...]

    def for_run(self, session: str | None, space: str) -> list[BidsFile]:
        """The masks whose union is the lesion: of one session, and in the space that needs the least warping."""
        masks = next(
            (own for wanted in (session, None) if (own := [mask for mask in self.masks if mask.get("ses") == wanted])),
            list(self.masks),
        )
        if len({mask.get("ses") for mask in masks}) > 1:
            raise InputError(
                f"{masks[0].path} and {masks[-1].path} are of different sessions, and neither is the run's. "
                "Name the one to use with the run's session, or with none."
            )
        # One lesion may be there in several spaces; masks that differ in more than that are different lesions.
        best: dict[tuple[str | None, ...], list[BidsFile]] = {}
        for mask in sorted(
            masks, key=lambda each: (each.get("space") != space, space_of(each) != "T1w", space_of(each))
        ):
            same = best.setdefault((mask.get("desc"), mask.get("run"), (mask.get("label") or "").lower()), [])
            if not same or space_of(same[0]) == space_of(mask):
                same.append(mask)
        return [mask for same in best.values() for mask in same]


def space_of(mask: BidsFile) -> str:
    """A mask that names no template is in the person's own space, never MNI."""
    space = mask.get("space") or "T1w"
    return "T1w" if space in ("orig", "anat", "individual") else space


def find_lesions(root: Path, lesions_dir: Path | None, subjects: Sequence[str]) -> dict[str, LesionSources]:
    """By subject label: the masks in `lesions_dir`, or else in the fMRIPrep folder and the raw data set around it."""
    raw = raw_dataset_around(root)
    datasets = [root, raw] if raw else [root]
    loose: dict[str | None, list[BidsFile]] = {}
    if lesions_dir:
        if not any(map(_is_mask, files_in(lesions_dir, depth=3))):
            raise UsageError(f"--lesions {lesions_dir} is not a folder with masks named {PATTERN}.")
        for file in files_in(lesions_dir, depth=0):
            loose.setdefault(file.get("sub"), []).append(file)
    found = {}
    for subject in subjects:
        folders = [lesions_dir] if lesions_dir else datasets
        files = [*loose.get(subject, []), *(file for folder in folders for file in files_of(folder, subject))]
        if masks := tuple(filter(_is_mask, files)):
            anatomy = tuple(file for folder in datasets for file in files_of(folder, subject) if is_anatomical(file))
            found[subject] = LesionSources(masks, anatomy)
    return found


def _is_mask(file: BidsFile) -> bool:
    is_lesion = (file.get("label") or "").lower().startswith("lesion")
    return is_lesion and file.suffix in ("roi", "mask") and file.extension.endswith(MASK_ENDINGS)
