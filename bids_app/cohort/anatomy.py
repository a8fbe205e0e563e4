"""One person's anatomical derivatives: transforms between spaces, and their own
cortical surfaces.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bids_app.atlases import fsaverage
from bids_app.cohort.drawn_on import OWN_SPACES, SCAN_SUFFIXES, Origin
from bids_app.errors import InputError
from bids_app.io.geometry import HEMISPHERES
from bids_app.io.images import read_gifti
from bids_app.io.names import BidsFile, template_of
from bids_app.io.transforms import PointMap, chain, read_transform

RIBBON_SURFACES = ("white", "smoothwm", "midthickness", "pial")
ANY_MNI = "MNI152"  # the template surface fits every MNI152 template about as well


def is_anatomical(file: BidsFile) -> bool:
    if "task" in file.entities or file.extension == ".json":
        return False
    return file.suffix in ("xfm", *SCAN_SUFFIXES, "sphere", *RIBBON_SURFACES)


def same_template(first: str, second: str) -> bool:
    """The 2009 template's versions a, b and c differ only in their voxels."""
    return len({re.sub(r"(?<=2009)[abc]", "", name) for name in (first, second)}) == 1


@dataclass(frozen=True)
class Anatomy:
    """The files to choose from, for the lesion mask `mask`, which errors name."""

    files: Sequence[BidsFile]
    mask: BidsFile
    origin: Origin | None = None  # of a volume in the person's own space

    def carrier(self, source: str, target: str) -> PointMap:
        """Carries points in `target` to the mask, which lies in `source`.

        Either space may be T1w.
        """
        is_mni = target == ANY_MNI and source.startswith(ANY_MNI)
        if (source != "T1w" and same_template(source, target)) or is_mni:
            return lambda points: points
        steps = [] if target == "T1w" else [self._warp("T1w", target)]
        if source != "T1w":
            steps.append(self._warp(source, "T1w"))
        elif self.origin and self.origin.affine:
            steps.append(self.origin.affine)
        return chain([read_transform(path) for path in steps])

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
        def fits(file: BidsFile, end: str, space: str) -> bool:
            if space == "T1w":
                return file.get(end) in OWN_SPACES
            named = template_of(file.entities, end)
            return (
                named.startswith(ANY_MNI)
                if space == ANY_MNI
                else same_template(named, space)
            )

        warps = [
            each
            for each in self.files
            if fits(each, "from", source) and fits(each, "to", target)
        ]
        path = replace(self, files=warps)._one("xfm")
        if path is None:
            raise InputError(
                f"{self.mask.path} cannot be warped: fMRIPrep's"
                f" sub-{self.mask.get('sub')}_from-{source}_to-{target}*_xfm.h5 is not"
                " there. Copy the anat folder too, or give a mask in the space of the"
                " BOLD data, with that space-<template> in its name."
            )
        return path

    def _select(
        self, suffix: str, **entities: tuple[str | None, ...]
    ) -> list[BidsFile]:
        """The matching files of the session drawn on, else those with no session, else
        all.
        """
        found = [
            file
            for file in self.files
            if file.suffix == suffix
            and all(file.get(name) in labels for name, labels in entities.items())
        ]
        for session in (
            (self.origin.scan if self.origin else self.mask).get("ses"),
            None,
        ):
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
