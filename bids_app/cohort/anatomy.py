"""One person's anatomical derivatives: transforms between spaces, and their own
cortical surfaces.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.atlases import fsaverage
from bids_app.errors import InputError
from bids_app.io.fmriprep import VOLUME_EXTENSIONS
from bids_app.io.geometry import HEMISPHERES, Grid
from bids_app.io.images import open_volume, read_gifti
from bids_app.io.names import BidsFile
from bids_app.io.transforms import PointMap, chain, read_transform

RIBBON_SURFACES = ("white", "smoothwm", "midthickness", "pial")
ANY_MNI = "MNI152"  # the template surface fits every MNI152 template about as well


def is_anatomical(file: BidsFile) -> bool:
    if "task" in file.entities or file.extension == ".json":
        return False
    return file.suffix in ("xfm", "T1w", "sphere", *RIBBON_SURFACES)


@dataclass(frozen=True)
class Anatomy:
    """The files to choose from, for the lesion mask `mask`, which errors name."""

    files: Sequence[BidsFile]
    mask: BidsFile

    def carrier(self, source: str, target: str) -> PointMap:
        """Carries points in `target` to the mask, which lies in `source`.

        Either space may be T1w.
        """
        if source == target != "T1w" or (
            target == ANY_MNI and source.startswith(ANY_MNI)
        ):
            return lambda points: points
        steps = [] if target == "T1w" else [self._warp("T1w", target)]
        steps += self._to_own_scan() if source == "T1w" else [self._warp(source, "T1w")]
        return chain([read_transform(path) for path in steps])

    def check_grid(self, grid: Grid) -> None:
        """Refuse a mask that claims T1w space but was drawn on some other scan."""
        scans = [
            file.path
            for file in self._select("T1w", space=(None,))
            if file.extension in VOLUME_EXTENSIONS
        ]
        if not scans:
            raise InputError(
                f"{self.mask.path} names no template, so it is taken to be in T1w"
                " space, but there is no *_desc-preproc_T1w.nii.gz to check it"
                " against. If it is in a template, put space-<template> in its name."
            )
        present = [path for path in scans if path.exists()] or scans
        if not any(open_volume(path)[1].matches(grid) for path in present):
            raise InputError(
                f"{self.mask.path} is not on the voxel grid of {present[0]}, so it may"
                " have been drawn on another scan. Register it to that T1w image or,"
                " if it is in a template, put space-<template> in its name."
            )

    def nearest_native_vertices(self) -> list[np.ndarray] | None:
        """For each hemisphere, the person's own vertex at each fsaverage5 vertex.

        None with no registered spheres.
        """
        from scipy.spatial import KDTree

        spheres = [
            self._one("sphere", hemi=(hemi,), desc=("reg",), space=(None, "fsaverage"))
            for hemi in HEMISPHERES
        ]
        if not all(spheres):
            return None
        own = [_coordinates(path) for path in spheres if path]
        template = np.split(fsaverage.vertex_values("sphere"), 2)
        return [
            KDTree(_directions(mine)).query(_directions(theirs))[1]
            for mine, theirs in zip(own, template, strict=True)
        ]

    def ribbon(self, space: str) -> np.ndarray | None:
        """Surfaces x vertices x 3: where `space`'s vertices lie in the T1w image.

        None where fMRIPrep did not say.
        """
        if space == "fsLR":
            sides = self._surfaces(space=("fsLR",), den=("32k",))
        elif (nearest := self.nearest_native_vertices()) is not None:
            sides = [
                [each[own] for each, own in zip(pair, nearest, strict=True)]
                for pair in self._surfaces(space=(None,))
            ]
        else:
            return None
        return np.array([np.concatenate(pair) for pair in sides]) if sides else None

    def _surfaces(self, **entities: tuple[str | None, ...]) -> list[list[np.ndarray]]:
        pairs = [
            [self._one(kind, hemi=(hemi,), **entities) for hemi in HEMISPHERES]
            for kind in RIBBON_SURFACES
        ]
        return [
            [_coordinates(path) for path in pair if path] for pair in pairs if all(pair)
        ]

    def _warp(self, source: str, target: str) -> Path:
        def spellings(space: str) -> tuple[str, ...]:
            if space == ANY_MNI:
                named = {file.get("to") or "" for file in self.files}
                return tuple(
                    sorted(name for name in named if name.startswith(ANY_MNI))[:1]
                )
            return (
                space,
                *(
                    name
                    for file in self.files
                    for name in file.entities.values()
                    if name.startswith(f"{space}+")
                ),
            )

        path = self._one("xfm", **{"from": spellings(source), "to": spellings(target)})
        if path is None:
            raise InputError(
                f"{self.mask.path} cannot be warped: fMRIPrep's"
                f" sub-{self.mask.get('sub')}_from-{source}_to-{target}*_xfm.h5 is not"
                " there. Copy the anat folder too, or give a mask in the space of the"
                " BOLD data."
            )
        return path

    def _to_own_scan(self) -> list[Path]:
        """With several T1w scans, fMRIPrep's T1w space is their average, and each raw
        scan has an affine into it.
        """
        affines = self._select("xfm", **{"from": ("orig",), "to": ("T1w",)})
        if self.mask.get("space") == "T1w" or not affines:
            return []
        scan = ("ses", "acq", "ce", "rec", "run")
        named = [
            file
            for file in affines
            if all(
                file.get(key) in (self.mask.get(key), None) or not self.mask.get(key)
                for key in scan
            )
        ]
        if len(named) > 1:
            raise InputError(
                f"{self.mask.path} could have been drawn on any of {len(named)} T1w"
                " scans. Give it that scan's ses, acq and run entities or, if it was"
                " drawn on fMRIPrep's desc-preproc_T1w, space-T1w."
            )
        return [file.path for file in named]

    def _select(
        self, suffix: str, **entities: tuple[str | None, ...]
    ) -> list[BidsFile]:
        """The matching files of the mask's session, else those with no session, else
        all.
        """
        found = [
            file
            for file in self.files
            if file.suffix == suffix
            and all(file.get(name) in labels for name, labels in entities.items())
        ]
        if suffix == "T1w":
            return found
        for session in (self.mask.get("ses"), None):
            if own := [file for file in found if file.get("ses") == session]:
                return own
        return found

    def _one(self, suffix: str, **entities: tuple[str | None, ...]) -> Path | None:
        found = self._select(suffix, **entities)
        if len({file.get("ses") for file in found}) > 1:
            raise InputError(
                f"{self.mask.path} fits both {found[0].path} and {found[-1].path}. Put"
                " ses-<label> in its name."
            )
        return found[0].path if found else None


def _coordinates(path: Path) -> np.ndarray:
    points = read_gifti(path).agg_data("pointset")
    if not isinstance(points, np.ndarray):
        raise InputError(f"{path} is not a surface: it holds no vertex coordinates.")
    return points


def _directions(points: np.ndarray) -> np.ndarray:
    # Some releases shift spheres with the T1w's centre.
    centred = points - (points.max(axis=0) + points.min(axis=0)) / 2
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True))
