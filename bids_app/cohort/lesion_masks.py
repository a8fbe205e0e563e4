"""Finding each person's lesion masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bids_app.cohort.anatomy import is_anatomical
from bids_app.errors import InputError, UsageError
from bids_app.io.fmriprep import raw_dataset_around
from bids_app.io.names import BidsFile, files_in, files_of, source_name
from bids_app.io.outputs import generator_of
from bids_app.results.places import subject_places
from bids_app.results.records import Result, read_results
from bids_app.results.states import UNKNOWN, file_state, same_content

MASK_ENDINGS = (".nii", ".nii.gz", ".mgz", ".gii", ".label")
PATTERN = "sub-*_label-lesion_{roi,mask}.*"


@dataclass(frozen=True)
class LesionSources:
    """All of a person's masks, and the anatomical files that may be needed to place
    them.
    """

    masks: tuple[BidsFile, ...]
    anatomy: tuple[BidsFile, ...]

    def states(self) -> dict[str, str | None]:
        anatomy = {
            source_name(file.path): file_state(file.path, sample=True)
            for file in self.anatomy
        }
        return anatomy | {
            source_name(file.path): file_state(file.path) for file in self.masks
        }

    def for_run(self, session: str | None, space: str) -> list[BidsFile]:
        """The masks whose union is the lesion: of one session, and in the space that
        needs the least warping.
        """
        masks = next(
            (
                own
                for wanted in (session, None)
                if (own := [mask for mask in self.masks if mask.get("ses") == wanted])
            ),
            list(self.masks),
        )
        if len({mask.get("ses") for mask in masks}) > 1:
            raise InputError(
                f"{masks[0].path} and {masks[-1].path} are of different sessions, and"
                " neither is the run's. Name the one to use with the run's session, or"
                " with none."
            )
        # One lesion may be there in several spaces; masks that differ in more than that
        # are different lesions.
        best: dict[tuple[str | None, ...], list[BidsFile]] = {}
        for mask in sorted(
            masks,
            key=lambda each: (
                each.get("space") != space,
                space_of(each) != "T1w",
                space_of(each),
            ),
        ):
            same = best.setdefault(
                (mask.get("desc"), mask.get("run"), (mask.get("label") or "").lower()),
                [],
            )
            if not same or space_of(same[0]) == space_of(mask):
                same.append(mask)
        return [mask for same in best.values() for mask in same]


def space_of(mask: BidsFile) -> str:
    """A mask that names no template is in the person's own space, never MNI."""
    space = mask.get("space") or "T1w"
    return "T1w" if space in ("orig", "anat", "individual") else space


@dataclass(frozen=True)
class MaskSearch:
    """What came of looking for one person's masks."""

    found: LesionSources | None
    folder: Path | None  # where they were sought; None for the data set itself
    # False where earlier masks came from a place that is not at hand.
    is_conclusive: bool
    # BIDS_DIR is an output folder, which lacks the transforms to map a mask anew.
    in_outputs: bool

    def agrees_with(self, result: Result) -> bool:
        """Whether the participant level's `result` is of these very masks.

        Its anatomy need not be at hand.
        """
        if self.found is None:
            return False
        (recorded,) = result.record.inputs.values()
        # Format 1 can be trusted only where nothing could be mapped anew.
        if UNKNOWN in recorded.values():
            return self.in_outputs and not self.is_conclusive
        present = self.found.states()
        names = present.keys() | set(result.record.details["Masks"])
        return all(
            same_content(recorded.get(name), present.get(name)) for name in names
        )


def find_lesions(
    root: Path, lesions_dir: Path | None, subjects: Sequence[str], output_dir: Path
) -> dict[str, MaskSearch]:
    """By subject label: the masks in `lesions_dir`.

    With none, they are sought where the participant level last found them, and else in
    the fMRIPrep folder and the raw data set around it.
    """
    if lesions_dir and not any(map(_is_mask, files_in(lesions_dir, depth=3))):
        raise UsageError(
            f"--lesions {lesions_dir} is not a folder with masks named {PATTERN}."
        )
    datasets = list(filter(None, [root, raw_dataset_around(root)]))
    is_outputs = generator_of(root) == "fcbiotype"
    loose_in = cache(lambda folder: list(files_in(folder, depth=0)))
    searches = {}
    for subject in subjects:
        folder, is_conclusive = (
            (lesions_dir, True)
            if lesions_dir
            else _earlier_folder(output_dir, subject, is_outputs)
        )
        in_datasets = [file for each in datasets for file in files_of(each, subject)]
        if folder and is_conclusive:
            files = [
                *(file for file in loose_in(folder) if file.get("sub") == subject),
                *files_of(folder, subject),
            ]
        else:  # the masks under func/ of our own outputs are mapped copies
            files = [
                file
                for file in in_datasets
                if not (is_outputs and file.path.parent.name == "func")
            ]
        masks = tuple(filter(_is_mask, files))
        if masks and not is_conclusive:
            folder = None
        found = (
            LesionSources(masks, tuple(filter(is_anatomical, in_datasets)))
            if masks
            else None
        )
        searches[subject] = MaskSearch(found, folder, is_conclusive, is_outputs)
    return searches


def _earlier_folder(
    output_dir: Path, subject: str, is_outputs: bool
) -> tuple[Path | None, bool]:
    """Where the participant level found the subject's masks, and whether that place is
    at hand.
    """
    for result in read_results(subject_places(output_dir, subject).lesions):
        if "MaskFolder" not in result.record.details:  # format 1 does not say
            return None, False
        if folder := result.record.details["MaskFolder"]:
            return Path(folder), Path(folder).is_dir()
    return None, not is_outputs


def _is_mask(file: BidsFile) -> bool:
    is_lesion = (file.get("label") or "").lower().startswith("lesion")
    return (
        is_lesion
        and file.suffix in ("roi", "mask")
        and file.extension.endswith(MASK_ENDINGS)
    )
