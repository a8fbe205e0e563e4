"""Which anatomical scan a mask was drawn on. Its voxel grid tells, and not its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bids_app.errors import InputError
from bids_app.io.fmriprep import VOLUME_EXTENSIONS
from bids_app.io.geometry import Grid
from bids_app.io.images import open_volume
from bids_app.io.names import BidsFile
from bids_app.io.transforms import read_transform

SCAN_SUFFIXES = ("T1w", "T2w", "FLAIR")
OWN_SPACES = ("T1w", "T2w", "anat")  # what fMRIPrep may call its anatomical reference
SCAN_ENTITIES = ("ses", "acq", "ce", "rec", "run")
CONFORMED_SHAPE = (256, 256, 256)
SAME_PLACE_MM = 1.0


@dataclass(frozen=True)
class Origin:
    """A scan that has a mask's grid."""

    scan: BidsFile
    affine: Path | None = None  # from a raw scan to fMRIPrep's reference

    @property
    def is_reference(self) -> bool:
        return self.scan.get("desc") == "preproc"

    @property
    def is_sure(self) -> bool:
        return self.is_reference or self.affine is not None

    def moved(self, points: np.ndarray) -> np.ndarray:
        return read_transform(self.affine)(points) if self.affine else points


def origin_of(
    mask: BidsFile, files: Sequence[BidsFile], *, trusts_affines: bool
) -> Origin:
    """The one sure way from a mask in the person's own space to fMRIPrep's
    reference.
    """
    grid = open_volume(mask.path)[1]
    scans = [file for file in files if _is_own_scan(file)]
    references = [scan for scan in scans if scan.get("desc") == "preproc"]
    if not references:
        raise InputError(
            f"{mask.path} names no template, so it is taken to be in T1w space, but"
            " there is no *_desc-preproc_T1w.nii.gz to check it against. If it is in a"
            " template, put space-<template> in its name."
        )
    affines = [file for file in files if file.get("from") == "orig"]
    present = [scan for scan in scans if scan.path.exists()] or references
    origins = [_origin(scan, affines) for scan in present if _fits(grid, scan.path)]
    advice = (
        f"Register it to {references[0].path} or, if it is in a template, put"
        " space-<template> in its name."
    )
    if not origins:
        raise InputError(
            f"{mask.path} is not on the voxel grid of any anatomical scan at hand, so"
            f" it may have been drawn on another scan. {advice}"
        )
    first, *others = _likeliest(mask, origins, has_affines=bool(affines))
    if (
        first.is_reference
        and mask.get("space") != "T1w"
        and any(map(mask.get, SCAN_ENTITIES))
    ):
        # A raw scan that is not at hand may have this grid too.
        seen = {_origin(scan, affines).affine for scan in present}
        unseen = (Origin(file, file.path) for file in affines if file.path not in seen)
        others += [each for each in unseen if _is_named(mask, each)]
    if unused := [each for each in (first, *others) if not each.is_sure]:
        raise InputError(
            f"{mask.path} was drawn on {unused[0].scan.path}, which fMRIPrep did not"
            f" align with its reference. {advice} Then name it with space-T1w."
        )
    corners = first.moved(grid.corners)
    if any(
        np.abs(each.moved(grid.corners) - corners).max() > SAME_PLACE_MM
        for each in others
    ):
        raise InputError(
            f"{mask.path} could have been drawn on any of several T1w scans. If it was"
            " drawn on fMRIPrep's desc-preproc_T1w, name it with space-T1w. Otherwise"
            " give it its scan's ses, acq and run entities, and keep that scan"
            " beside it."
        )
    if first.affine and len(affines) > 1 and not trusts_affines:
        raise InputError(
            f"{mask.path} needs {first.affine}, but before version 20.1 fMRIPrep could"
            f" swap such files between scans. {advice}"
        )
    return first


def _is_own_scan(file: BidsFile) -> bool:
    is_scan = file.suffix in SCAN_SUFFIXES and file.extension in VOLUME_EXTENSIONS
    return is_scan and "space" not in file.entities


def _origin(scan: BidsFile, affines: Sequence[BidsFile]) -> Origin:
    if scan.get("desc") == "preproc":
        return Origin(scan)
    own = (
        file.path
        for file in affines
        if file.get("to") in (scan.suffix, "anat")
        and all(file.get(key) == scan.get(key) for key in SCAN_ENTITIES)
    )
    return Origin(scan, next(own, None))


def _fits(grid: Grid, scan: Path) -> bool:
    """FreeSurfer, and so MELD, puts a scan on a grid of its own about the same
    centre.
    """
    own = open_volume(scan)[1]
    if grid.shape == CONFORMED_SHAPE and not own.matches(grid):
        centres = [each.world(np.array(each.shape) / 2) for each in (grid, own)]
        return bool(np.abs(centres[0] - centres[1]).max() < 0.01)
    return own.matches(grid)


def _is_named(mask: BidsFile, origin: Origin) -> bool:
    return all(mask.get(key) in (None, origin.scan.get(key)) for key in SCAN_ENTITIES)


def _likeliest(
    mask: BidsFile, origins: list[Origin], *, has_affines: bool
) -> list[Origin]:
    """Where several scans share the grid, the mask's name may choose among them."""
    references = [each for each in origins if each.is_reference]
    kinds = {each.scan.suffix for each in references}
    # A scan of another kind on the reference's very grid has been resampled to it.
    raw = [
        each
        for each in origins
        if not each.is_reference and (not kinds or each.scan.suffix in kinds)
    ]

    is_named = partial(_is_named, mask)
    references = list(filter(is_named, references)) or references
    if len({each.scan.get("ses") for each in references}) > 1:
        raise InputError(
            f"{mask.path} fits both {references[0].scan.path} and"
            f" {references[-1].scan.path}. Put ses-<label> in its name."
        )
    is_only_scan = len(raw) == 1 and not has_affines
    if references and (mask.get("space") == "T1w" or not raw or is_only_scan):
        return references
    names_a_scan = any(map(mask.get, SCAN_ENTITIES))
    named = list(filter(is_named, raw)) if names_a_scan else []
    # The scan that fMRIPrep names its reference after needs no affine.
    own = [
        each
        for each in references
        if names_a_scan and is_named(each) and not has_affines
    ]
    sure = [each for each in raw if each.is_sure]
    return own or named or [*references, *sure] or raw
