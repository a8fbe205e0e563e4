"""Bringing lesion masks into the space of the BOLD data, and measuring their overlap
with parcels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from bids_app.atlases import fsaverage
from bids_app.atlases.atlas import Atlas
from bids_app.cohort.anatomy import ANY_MNI, Anatomy
from bids_app.cohort.lesion_masks import LesionSources, space_of
from bids_app.errors import InputError
from bids_app.io.files import reading
from bids_app.io.geometry import FSAVERAGE_VERTICES, HEMISPHERES, Geometry, Grid, Mesh
from bids_app.io.images import CIFTI_EXTENSIONS, open_cifti, read_gifti, read_volume
from bids_app.io.names import BidsFile
from bids_app.io.transforms import PointMap

MESH_VERTICES = FSAVERAGE_VERTICES | {"fsLR": 32_492}
MILLIMETRE_GRID = Grid((1, 1, 1), np.eye(4))
SEARCH_STEP = 4  # voxels between the points that look for where a warped lesion lands
SEARCH_MARGIN_MM = 12
SLICES_AT_ONCE = 16
REACH_MM = 5  # how far from a labelled vertex a voxel still counts as its cortex


@dataclass(frozen=True)
class Lesion:
    inside: np.ndarray
    geometry: Geometry
    sources: tuple[Path, ...]

    def overlap(self, atlas: Atlas) -> np.ndarray:
        """The fraction of each parcel that the lesion covers, measured on the lesion's
        own grid.
        """
        labels, sizes = atlas.on(self.geometry, self.sources[0])
        return np.asarray(atlas.count(labels[self.inside]) / np.maximum(sizes, 1))


def map_lesion(sources: LesionSources, session: str | None, atlas: Atlas) -> Lesion:
    """The union of a person's masks in `atlas`'s space.

    A mask that touches none of its parcels is refused.
    """
    masks = sources.for_run(session, atlas.space)
    pieces = [_map_mask(Anatomy(sources.anatomy, mask), atlas) for mask in masks]
    lesion = pieces[0] if len(pieces) == 1 else _union(pieces)
    if not lesion.overlap(atlas).any():
        raise InputError(
            f"{', '.join(map(str, lesion.sources))} is empty or lies off the cortex: it"
            f" touches no parcel of {atlas.name}. Check that it is in the space that"
            " its name gives."
        )
    return lesion


def _map_mask(anatomy: Anatomy, atlas: Atlas) -> Lesion:
    mask = anatomy.mask
    geometry = atlas.geometry
    if isinstance(geometry, Mesh):
        geometry = Mesh.of_hemispheres(
            MESH_VERTICES["fsLR" if atlas.space == "fsLR" else "fsaverage5"]
        )
    if mask.extension.endswith((".gii", ".label", *CIFTI_EXTENSIONS)):
        return _from_surface(anatomy, atlas.space, geometry)
    values, grid = read_volume(mask.path)
    inside, source = _binary(mask, values), space_of(mask)
    if source == "T1w":
        anatomy.check_grid(grid)
    if isinstance(geometry, Mesh):
        points, space = _ribbon(anatomy, source, atlas.space)
        hit = grid.sample(inside, anatomy.carrier(source, space)(points.reshape(-1, 3)))
        return Lesion(
            np.logical_or.reduce(np.split(hit, len(points))), geometry, (mask.path,)
        )
    if source == atlas.space:
        return Lesion(inside, grid, (mask.path,))
    target = MILLIMETRE_GRID.around(geometry.corners)
    return Lesion(
        _warp(inside, grid, anatomy.carrier(source, atlas.space), target),
        target,
        (mask.path,),
    )


def _ribbon(anatomy: Anatomy, source: str, space: str) -> tuple[np.ndarray, str]:
    """Where the mesh's vertices lie, at several cortical depths, and the space of those
    coordinates.
    """
    own = anatomy.ribbon(space) if source == "T1w" or space == "fsLR" else None
    if own is not None:
        return own, "T1w"
    if space not in FSAVERAGE_VERTICES:
        raise InputError(
            f"{anatomy.mask.path} is a volume, and there is no"
            f" *_space-fsLR_den-32k_midthickness.surf.gii to carry it to {space}. Give"
            f" the lesion as {space} labels, or use --space with a volume or fsaverage."
        )
    return np.array([fsaverage.mni_points(depth) for depth in (0, 0.5, 1)]), ANY_MNI


def _warp(inside: np.ndarray, grid: Grid, carry: PointMap, target: Grid) -> np.ndarray:
    """Nearest-neighbour resampling, of only the box that a coarse search finds the
    lesion in.
    """
    lesional = grid.world(np.argwhere(inside))
    low, high = (
        lesional.min(axis=0) - SEARCH_MARGIN_MM,
        lesional.max(axis=0) + SEARCH_MARGIN_MM,
    )
    coarse = _voxels([range(0, size, SEARCH_STEP) for size in target.shape])
    landed = carry(target.world(coarse))
    near = coarse[((landed > low) & (landed < high)).all(axis=1)]
    warped = np.zeros(target.shape, dtype=bool)
    if not len(near):
        return warped
    start = np.maximum(near.min(axis=0) - SEARCH_STEP, 0)
    stop = np.minimum(near.max(axis=0) + SEARCH_STEP, target.shape)
    for first in range(start[0], stop[0], SLICES_AT_ONCE):
        slices = range(first, min(first + SLICES_AT_ONCE, stop[0]))
        voxels = _voxels([slices, range(start[1], stop[1]), range(start[2], stop[2])])
        warped[tuple(voxels.T)] = grid.sample(inside, carry(target.world(voxels)))
    return warped


def _from_surface(anatomy: Anatomy, space: str, geometry: Geometry) -> Lesion:
    path = anatomy.mask.path
    inside, mesh = _read_surface_mask(anatomy)
    target = (
        geometry
        if isinstance(geometry, Mesh)
        else Mesh.of_hemispheres(fsaverage.VERTICES)
    )
    if not mesh.is_compatible(target) or not (
        target is geometry or space.startswith(ANY_MNI)
    ):
        raise InputError(
            f"{path} is on a mesh that cannot be carried to {space}. Give the lesion in"
            f" {space} or T1w space."
        )
    inside = mesh.resample(inside, target)
    if isinstance(geometry, Mesh):
        return Lesion(inside, geometry, (path,))
    grid = MILLIMETRE_GRID.around(geometry.corners)
    return Lesion(_fill_cortex(inside, grid), grid, (path,))


def _fill_cortex(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """The voxels whose nearest mid-thickness vertex is lesional and within reach."""
    from scipy.spatial import KDTree

    filled = np.zeros(grid.shape, dtype=bool)
    if inside.any():
        points = fsaverage.mni_points()
        lesional = grid.voxels(points[inside]).astype(int)
        start = np.maximum(lesional.min(axis=0) - REACH_MM, 0)
        stop = np.minimum(lesional.max(axis=0) + REACH_MM + 2, grid.shape)
        voxels = _voxels(
            [range(low, high) for low, high in zip(start, stop, strict=True)]
        )
        _, nearest = KDTree(points).query(
            grid.world(voxels), distance_upper_bound=REACH_MM
        )
        filled[tuple(voxels.T)] = np.append(inside, False)[nearest]
    return filled


def _read_surface_mask(anatomy: Anatomy) -> tuple[np.ndarray, Mesh]:
    mask = anatomy.mask
    if mask.extension in CIFTI_EXTENSIONS:
        _, mesh, data = open_cifti(mask.path)
        with reading(mask.path):
            return _binary(mask, data[0]), mesh
    if mask.get("hemi") not in HEMISPHERES:
        raise InputError(
            f"{mask.path} is a surface label, so its name needs hemi-L or hemi-R."
        )
    side, space = HEMISPHERES.index(mask.entities["hemi"]), mask.get("space")
    if mask.extension == ".label":
        with reading(mask.path):
            lesional = np.atleast_1d(nib.freesurfer.read_label(mask.path))
        vertices = MESH_VERTICES.get(space or "", 0)
    else:
        inside = _binary(mask, read_gifti(mask.path).darrays[0].data.ravel())
        lesional, vertices = np.flatnonzero(inside), len(inside)
    if space not in MESH_VERTICES and (
        space == "fsnative" or vertices not in MESH_VERTICES.values()
    ):
        lesional, vertices = _to_fsaverage5(anatomy, side, lesional), fsaverage.VERTICES
    if (
        vertices != MESH_VERTICES.get(space or "", vertices)
        or lesional.max(initial=0) >= vertices
    ):
        raise InputError(
            f"{mask.path} does not have the {MESH_VERTICES[space or '']} vertices of"
            f" {space}."
        )
    return np.isin(
        np.arange(2 * vertices), lesional + side * vertices
    ), Mesh.of_hemispheres(vertices)


def _to_fsaverage5(anatomy: Anatomy, side: int, lesional: np.ndarray) -> np.ndarray:
    nearest = anatomy.nearest_native_vertices()
    if nearest is None:
        raise InputError(
            f"{anatomy.mask.path} is on the person's own surface, and there is no"
            " *_desc-reg_sphere.surf.gii to carry it to fsaverage. Give it in"
            " fsaverage (with space-fsaverage in its name), or as a volume."
        )
    return np.flatnonzero(np.isin(nearest[side], lesional))


def _binary(mask: BidsFile, values: np.ndarray) -> np.ndarray:
    """Whole numbers above 0 are lesion; an interpolated or probabilistic mask is cut at
    half its peak.
    """
    values = np.nan_to_num(values)
    inside = values > (
        0 if np.array_equal(values, np.rint(values)) else max(values.max(), 0) / 2
    )
    # The healthy side's file may well be empty.
    if not inside.any() and "hemi" not in mask.entities:
        raise InputError(
            f"{mask.path} is empty: it marks no lesion. Remove it, or draw the lesion"
            " in it."
        )
    if inside.mean() > 0.9 or (
        values.ndim == 3 and len(np.unique(values[inside])) > 255 and values.max() > 255
    ):
        raise InputError(
            f"{mask.path} is not a lesion mask: it looks like an image. The lesion must"
            " be 1, and all else 0."
        )
    return np.asarray(inside)


def _union(pieces: Sequence[Lesion]) -> Lesion:
    sources = tuple(path for piece in pieces for path in piece.sources)
    grids = [piece.geometry for piece in pieces if isinstance(piece.geometry, Grid)]
    if not grids:
        return Lesion(
            np.logical_or.reduce([piece.inside for piece in pieces]),
            pieces[0].geometry,
            sources,
        )
    finest = min(grids, key=lambda grid: abs(np.linalg.det(grid.affine)))
    target = finest.around(np.concatenate([grid.corners for grid in grids]))
    resampled = [
        grid.resample(piece.inside, target)
        for grid, piece in zip(grids, pieces, strict=True)
    ]
    return Lesion(np.logical_or.reduce(resampled), target, sources)


def _voxels(ranges: Sequence[range]) -> np.ndarray:
    return np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 3)
