"""Finding the preprocessed runs of an fMRIPrep folder, each with its confounds and
brain mask.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.errors import InputError
from bids_app.io.files import read_json, sidecar_of
from bids_app.io.filters import in_space, selected_subjects
from bids_app.io.layout import Layout
from bids_app.io.names import (
    REPRESENTATION,
    BidsFile,
    Entities,
    stem,
    subjects_in,
    without,
)
from bids_app.runtime.wording import abridged_list
from bids_app.settings import Selection

DEFAULT_SPACES = (
    "MNI152NLin2009cAsym",
    "MNI152NLin6Asym",
    "fsLR",
    "fsaverage5",
    "fsaverage",
)
NATIVE_SPACES = (None, "T1w", "anat", "fsnative", "func", "boldref", "run", "sbref")
VOLUME_EXTENSIONS = (".nii.gz", ".nii")
FMRIPREP_FOLDERS = "f[mM][rR][iI][pP]rep*"
RAW = (
    "sourcedata/raw",
    "sourcedata/rawdata",
    "sourcedata/bids",
    "sourcedata",
    "rawdata",
)
INDEXED = r"(?:bold|boldref|desc-brain_mask|timeseries|regressors|hemi-[LR])\.[^/]+"


@dataclass(frozen=True)
class BoldRun:
    entities: Entities  # the source's, less hemi and desc
    bold: tuple[Path, ...]  # one file, or the left and right hemispheres'
    confounds: Path
    mask: Path | None = None
    sidecars: tuple[Path, ...] = ()  # of the BOLD data, the nearest first

    @property
    def sources(self) -> list[Path]:
        return [*self.bold, self.confounds, *filter(None, [self.mask])]

    @property
    def name(self) -> str:
        return stem(self.entities)

    @property
    def subject(self) -> str:
        return self.entities["sub"]


@dataclass
class Inventory:
    space: str
    runs: list[BoldRun] = field(default_factory=list)
    # By the name of a run or a subject.
    problems: dict[str, str] = field(default_factory=dict)


def fmriprep_root(bids_dir: Path) -> Path:
    """BIDS_DIR itself, or the fMRIPrep folder inside it."""
    inside = [bids_dir / "derivatives" / "fmriprep", bids_dir / "fmriprep"]
    if not any(folder.is_dir() for folder in inside):
        inside = [
            folder
            for folder in bids_dir.glob(f"derivatives/{FMRIPREP_FOLDERS}")
            if folder.is_dir()
        ]
        if len(inside) > 1:
            raise InputError(
                f"{bids_dir} holds several fMRIPrep folders. Give one:"
                f" {', '.join(map(str, sorted(inside)))}."
            )
    return next((folder for folder in inside if folder.is_dir()), bids_dir)


def raw_datasets_of(folder: Path) -> list[Path]:
    """The raw data sets in the usual places around the derivatives in `folder`."""
    folder = folder.resolve()
    studies = [each.parent for each in folder.parents[:2] if each.name == "derivatives"]
    places = [*studies, *(each / name for each in [folder, *studies] for name in RAW)]
    return [
        place
        for place in places
        if place in studies
        or any(place.glob("sub-*"))
        or (place / "participants.tsv").exists()
    ]


def fmriprep_beside(folder: Path, subjects: Sequence[str]) -> Path | None:
    """The fMRIPrep folder from which another program made the derivatives in
    `folder`.
    """
    tables = (folder.glob(f"sub-{each}/**/*_desc-confounds_*") for each in subjects[:3])
    if any(map(any, tables)):  # it is fMRIPrep's itself
        return None
    found = list(folder.glob("sourcedata/fmriprep"))
    # Any other neighbour may be of another study, with the same labels.
    if folder.parent.name == "derivatives":
        found += folder.parent.glob(FMRIPREP_FOLDERS)
    folders = [each for each in found if each.is_dir()]
    return folders[0] if len(folders) == 1 else None


def validate_structure(root: Path) -> None:
    description = root / "dataset_description.json"
    if not (description.exists() or description.is_symlink()):
        raise InputError(
            f"{root} has no dataset_description.json, so it does not look like a BIDS"
            " derivatives folder. Give the folder that holds the sub-* folders, or"
            " pass --skip-bids-validation."
        )
    read_json(description)


def find_runs(root: Path, selection: Selection) -> Inventory:
    subjects, absent = selected_subjects(root, selection)
    if not subjects:
        known = subjects_in(root)
        raise InputError(
            f"{root} has no folder for sub-{', sub-'.join(absent)}. Its subjects are:"
            f" {abridged_list(known)}."
            if known
            else f"{root} has no sub-* folders. Give fMRIPrep's output folder."
        )
    layout = Layout(root, selection, INDEXED)
    everything, selected = layout.files(), layout.selected()
    files: dict[str, list[BidsFile]] = {subject: [] for subject in subjects}
    for file in everything:
        files.get(file.entities["sub"], []).append(file)
    inventory = Inventory(_choose_space(root, everything, selected, selection.space))
    inventory.problems = {
        f"sub-{label}": f"{root} has no folder sub-{label}." for label in absent
    }
    for subject, found in files.items():
        bold = [
            file for file in found if _is_preprocessed(file) and file.path in selected
        ]
        _add_runs(inventory, bold, found, layout)
        # Without a request by name, a subject that the filters pass over is simply not
        # selected.
        if not bold and (
            selection.participants or not any(map(_is_preprocessed, found))
        ):
            inventory.problems[f"sub-{subject}"] = _nothing_found(
                root / f"sub-{subject}", found, inventory.space
            )
    if not inventory.runs and not inventory.problems:
        raise InputError(_nothing_found(root, everything, inventory.space))
    return inventory


def _is_preprocessed(file: BidsFile) -> bool:
    if file.suffix != "bold" or file.get("part") not in (None, "mag"):
        return False
    if file.extension in VOLUME_EXTENSIONS:
        return file.get("desc") == "preproc"
    return file.extension in (".func.gii", ".dtseries.nii") and file.get("desc") in (
        None,
        "preproc",
    )


def _choose_space(
    root: Path, files: list[BidsFile], selected: set[Path], asked: str | None
) -> str:
    bold = [
        file
        for file in files
        if _is_preprocessed(file) and file.get("space") not in NATIVE_SPACES
    ]
    bold = [file for file in bold if file.path in selected] or bold
    present = sorted({file.entities["space"] for file in bold})
    candidates = (
        [asked] if asked else [*DEFAULT_SPACES, *(present if len(present) == 1 else [])]
    )
    for space in candidates:
        for file in bold:
            if in_space(file, space):
                has_cohort = "+" in space and file.get("cohort")
                cohort = [f"cohort-{file.get('cohort')}"] if has_cohort else []
                return ":".join(
                    [file.entities["space"], *cohort, *space.split(":")[1:]]
                )
    raise InputError(_nothing_found(root, files, " or ".join(candidates)))


def _add_runs(
    inventory: Inventory, bold: list[BidsFile], found: list[BidsFile], layout: Layout
) -> None:
    groups: dict[str, list[BidsFile]] = {}
    for file in bold:
        if in_space(file, inventory.space):
            groups.setdefault(stem(without(file.entities, "hemi", "desc")), []).append(
                file
            )
    for name, group in groups.items():
        try:
            inventory.runs.append(_pair(group, found, layout))
        except InputError as error:
            inventory.problems[name] = str(error)
    represented = {_scan(group[0]) for group in groups.values()}
    for file in bold:
        if _scan(file) not in represented:
            siblings = [other for other in bold if _scan(other) == _scan(file)]
            inventory.problems[_scan(file)] = _nothing_found(
                file.path.parent / _scan(file), siblings, inventory.space
            )


def _scan(file: BidsFile) -> str:
    return stem(without(file.entities, *REPRESENTATION, "echo", "part"))


def _pair(group: list[BidsFile], found: list[BidsFile], layout: Layout) -> BoldRun:
    first = group[0]
    entities = without(first.entities, "hemi", "desc")
    group = sorted(group, key=lambda file: file.get("hemi") or "")
    if first.extension == ".func.gii":
        if [file.get("hemi") for file in group] != ["L", "R"]:
            raise InputError(
                f"{first.path} needs one hemi-L and one hemi-R file, but there is:"
                f" {abridged_list(f.path.name for f in group)}."
            )
    elif len(group) > 1:
        raise InputError(
            f"{first.path} and {group[1].path} are the same run. Remove one of them."
        )
    tables = [
        file
        for file in found
        if file.suffix in ("timeseries", "regressors") and file.extension == ".tsv"
    ]
    scan = without(entities, *REPRESENTATION)
    confounds = _companion(tables, scan | {"desc": "confounds"})
    if confounds is None:
        raise InputError(
            f"{first.path} has no confounds table"
            f" ({stem(scan)}_desc-confounds_timeseries.tsv) beside it. fMRIPrep writes"
            " it with --level full."
        )
    masks = [
        file
        for file in found
        if file.suffix == "mask" and file.extension in VOLUME_EXTENSIONS
    ]
    mask = _companion(masks, entities | {"desc": "brain"})
    return BoldRun(
        entities,
        tuple(file.path for file in group),
        confounds,
        mask,
        _sidecars(group[0], found, layout),
    )


def _sidecars(
    file: BidsFile, found: list[BidsFile], layout: Layout
) -> tuple[Path, ...]:
    """A query takes longer the larger the data set, and is not needed where the file's
    own sidecar says all.
    """
    own = sidecar_of(file.path)
    with suppress(InputError):
        if "RepetitionTime" in read_json(own):
            return (own,)
    # fMRIPrep 1.5 to 20.1 gives GIFTI files no sidecar, but the scan's volumes have
    # one.
    siblings = [
        other.path
        for other in found
        if (other.suffix, other.extension) == ("bold", ".json")
        and _scan(other) == _scan(file)
    ]
    return tuple(dict.fromkeys([*layout.sidecars(file), *siblings]))


def _companion(files: list[BidsFile], entities: Entities) -> Path | None:
    """The file with these entities.

    Echoes and parts may share one; `_timeseries` wins over the older `_regressors`.
    """
    for wanted in (
        entities,
        without(entities, "echo"),
        without(entities, "echo", "part"),
    ):
        if matching := [file.path for file in files if file.entities == wanted]:
            return max(matching)
    return None


def _nothing_found(where: Path, files: Sequence[BidsFile], space: str) -> str:
    sought = (
        f"{where}: no preprocessed BOLD (*_desc-preproc_bold.nii.gz, .func.gii or"
        f" .dtseries.nii) in {space}"
    )
    bold = [file for file in files if _is_preprocessed(file)]
    if any(file.get("space") not in NATIVE_SPACES for file in bold):
        present = "; ".join(
            f"{entity} {abridged_list(labels)}"
            for entity in ("space", "res", "ses", "task")
            if (
                labels := {
                    file.entities[entity] for file in bold if entity in file.entities
                }
            )
        )
        return (
            f"{sought} matches the request. What is there: {present}. Change --space or"
            " the filters, or add the space to fMRIPrep's --output-spaces."
        )
    if bold:
        spaces = abridged_list({file.get("space") or "the scanner's" for file in bold})
        return (
            f"{sought}. It is only in native space ({spaces}). Run fMRIPrep with"
            f" --output-spaces {DEFAULT_SPACES[0]}."
        )
    images = (
        file for file in files if file.suffix == "bold" and file.extension != ".json"
    )
    if kinds := {
        f"desc-{file.get('desc')}"
        for file in images
        if file.get("desc") not in (None, "preproc")
    }:
        return (
            f"{sought}. There are only images that are processed further"
            f" ({abridged_list(kinds)}). They are not read, because the confounds table"
            " describes the data before that, and regressing it would put noise back."
            " Copy fMRIPrep's desc-preproc images too. For ICA-AROMA, then give"
            " --confounds white_matter csf 'aroma_motion_*'."
        )
    if any(file.suffix == "boldref" for file in files):
        return (
            f"{sought}. There are only references, as --level minimal leaves. Run"
            " fMRIPrep with --level full."
        )
    if any(
        file.suffix == "bold"
        and "desc" not in file.entities
        and "space" not in file.entities
        for file in files
    ):
        return (
            f"{sought}. This is a raw data set. Run fMRIPrep on it with --output-spaces"
            f" {DEFAULT_SPACES[0]}, and give its output folder."
        )
    if any(
        "atlas" in file.entities or "seg" in file.entities
        for file in files
        if file.suffix == "timeseries"
    ):
        return (
            f"{sought}. It holds parcellated time series, which the group level reads"
            " directly."
        )
    return (
        f"{sought}. There are no BOLD files at all: check that fMRIPrep finished, and"
        " ran without --anat-only."
    )
