"""What a file's name says: whether it is a lesion mask, whose, and in which space."""

import re
from collections.abc import Collection
from enum import Enum
from pathlib import Path

from bids_app.io.names import BidsFile, image_stem, parse_name

MASK_ENDINGS = (".nii", ".nii.gz", ".mgz", ".gii", ".label")
MELD = "prediction"  # MELD writes <id>/predictions/prediction.nii.gz
LESION = re.compile(r"lesion|tumou?r|fcd|dysplas|infarct|stroke")
CAVITY = re.compile(r"resect|cavit|lacun|ablat|post.?(op|surg)")
NOT_THE_LESION = re.compile(
    r"(non?|not|peri|extra|without)[_-]?(lesion|tumo)|contra(?!st)|flip|mirror|dilat|edema"
    r"|healthy|exclu|(?<![a-z])inv(er[a-z]+)?(?![a-z-])"
)
# Images and fMRIPrep's own masks, which nobody would expect to be mapped.
OTHER = re.compile(
    r"(^|[_.-])(t1w?|t2w?|t2starw?|flair|pdw?|bold|boldref|sbref|dwi|epi|pet|ct)$"
    r"|desc-(brain|ribbon|cortex|aseg|aparcaseg)|^[lr]h\.prediction$|merged_t1"
)
DRAWN = re.compile(r"mask|roi|seg|label")
OWN_SPACES = ("t1", "t1w", "t2w", "flair", "orig", "anat", "individual", "native")


class Kind(Enum):
    """The values of those that are passed over say why."""

    NAMED = "named as BIDS asks"
    LIKELY = "named so that it can only be a lesion"
    UNRELATED = "no mask"
    CAVITY = "its name says that it is a cavity, or from after surgery"
    UNCLEAR = (
        "its name does not say that it is the lesion. If it is, name it"
        " sub-<label>_label-lesion_roi, or list it in a table for --lesions"
    )


def kind_of(path: Path, subject: str, *, in_mask_folder: bool) -> Kind:
    """A folder that is given as one of masks makes a plain name enough."""
    if not path.name.lower().endswith(MASK_ENDINGS):
        return Kind.UNRELATED
    words = image_stem(path).lower().removeprefix("sub-").removeprefix(subject.lower())
    is_cavity = CAVITY.search(words)
    words = re.sub(r"(?<![^_])ses-[^_]+", "", words).strip("_-.")
    kind = _kind(path, words, in_mask_folder=in_mask_folder)
    if OTHER.search(words) or (kind is Kind.UNRELATED and not CAVITY.search(words)):
        return Kind.UNRELATED
    if is_cavity:
        return Kind.CAVITY
    return Kind.UNCLEAR if NOT_THE_LESION.search(words) else kind


def _kind(path: Path, words: str, *, in_mask_folder: bool) -> Kind:
    file = parse_name(path)
    label = (file.get("label") or "").lower() if file else ""
    if file and label.startswith("lesion") and file.suffix in ("roi", "mask"):
        return Kind.NAMED
    is_roi = words.endswith("roi") and "label-" not in words
    is_plain = words in ("", "mask", "seg", "label", "segmentation", MELD)
    if LESION.search(words) or is_roi or (in_mask_folder and is_plain):
        return Kind.LIKELY
    is_drawn = words.endswith(("mask", "roi")) or (
        in_mask_folder and DRAWN.search(words)
    )
    return Kind.UNCLEAR if is_drawn else Kind.UNRELATED


def owner_of(path: Path, subjects: Collection[str], folder: Path) -> str | None:
    """The label in a file's name, or else in that of a folder between it and
    `folder`.
    """
    names = [image_stem(path), *reversed(path.parent.relative_to(folder).parts)]
    for name in names:
        if named := re.search(r"(?i:(?<![a-z])sub[-_])([A-Za-z0-9+]+)", name):
            return named[1]
    starts = (re.split(r"[_.-]", name)[0] for name in names)
    return next((start for start in starts if start in subjects), None)


def as_mask(path: Path, subject: str, space: str = "") -> BidsFile:
    """A mask under any name, with whichever entities that name shows."""
    name = image_stem(path)
    entities = dict(re.findall(r"(?<![^_])([a-z]+)-([^_]+)", name))
    template = re.search(r"(?<![^_])space_([^_]+)|(?i:(mni[a-z0-9]*))", name)
    space = (
        space
        or entities.get("space")
        or (template and template[template.lastindex or 0])
        or ""
    )
    if side := re.match(r"([lr])h\.", path.name):
        entities["hemi"] = side[1].upper()
    entities |= {"sub": subject} | ({"space": space} if space else {})
    if entities.get("space", "").lower() in OWN_SPACES:
        entities["space"] = "T1w" if space.lower() in ("t1", "t1w") else "orig"
    return BidsFile(
        path, entities, name.rpartition("_")[2], path.name[len(name) :].lower()
    )


def space_of(mask: BidsFile) -> str:
    """A mask that names no template is in the person's own space, never MNI."""
    space = mask.get("space") or "T1w"
    return "T1w" if space == "orig" else space
