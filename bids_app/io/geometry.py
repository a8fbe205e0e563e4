"""Where an image's values lie: on a voxel grid, or on surface vertices and
grayordinates.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

HEMISPHERES = ("L", "R")
CORTEX = ("CIFTI_STRUCTURE_CORTEX_LEFT", "CIFTI_STRUCTURE_CORTEX_RIGHT")
FSAVERAGE_VERTICES = {"fsaverage5": 10_242, "fsaverage6": 40_962, "fsaverage": 163_842}
HEMISPHERE_STRIDE = 2**20
MAX_VOXELS = 200_000_000  # a whole head at 0.4 mm


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def corners(self) -> np.ndarray:
        """The world coordinates of the eight corner voxels."""
        return self.world(
            np.array(list(itertools.product(*((0, size - 1) for size in self.shape))))
        )

    def world(self, voxels: np.ndarray) -> np.ndarray:
        return voxels @ self.affine[:3, :3].T + self.affine[:3, 3]

    def voxels(self, points: np.ndarray) -> np.ndarray:
        return (points - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def box(self, start: np.ndarray, stop: np.ndarray) -> "Grid":
        """The same lattice from voxel `start` up to `stop`, which may lie outside this
        grid.
        """
        affine = self.affine.copy()
        affine[:3, 3] = self.world(start)
        return Grid(tuple(int(size) for size in stop - start), affine)

    def around(self, points: np.ndarray) -> "Grid":
        """The same lattice, over a box that holds these world points."""
        voxels = self.voxels(points)
        return self.box(
            np.floor(voxels.min(axis=0)) - 1, np.ceil(voxels.max(axis=0)) + 2
        )

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same voxels, in whatever order and direction they store
        them.
        """
        gaps = np.linalg.norm(self.corners[:, None] - other.corners[None], axis=-1)
        return sorted(self.shape) == sorted(other.shape) and bool(
            gaps.min(axis=1).max() < 0.1
        )

    def resample(self, values: np.ndarray, target: "Grid") -> np.ndarray:
        """`values` at the nearest voxel to each of `target`'s, and 0 outside this
        grid.
        """
        mapping = np.round(np.linalg.solve(self.affine, target.affine), 6)
        steps = np.ogrid[tuple(slice(size) for size in target.shape[::-1])][::-1]
        # Leaving out the zero terms keeps each coordinate one-dimensional for all but
        # oblique grids.
        coordinates = [
            row[3] + sum(row[axis] * steps[axis] for axis in range(3) if row[axis])
            for row in mapping[:3]
        ]
        return self._nearest(values, coordinates).T

    def sample(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`values` at the nearest voxel to each world point, and 0 outside this
        grid.
        """
        voxels = np.floor(self.voxels(points) + 0.5)
        inside = ((voxels >= 0) & (voxels < self.shape)).all(axis=-1)
        sampled = np.zeros(inside.shape, values.dtype)
        sampled[inside] = values[tuple(voxels[inside].astype(np.intp).T)]
        return sampled

    def _nearest(self, values: np.ndarray, coordinates: list[np.ndarray]) -> np.ndarray:
        padded = [
            np.clip(np.floor(axis + 1.5), 0, size + 1).astype(np.intp)
            for axis, size in zip(coordinates, self.shape, strict=True)
        ]
        return np.pad(values, 1)[tuple(padded)]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Locations known by integer keys, so that files which hold different subsets of
    them can be matched.
    """

    keys: np.ndarray
    vertices: int  # in a whole hemisphere
    brain_models: bytes | None = None  # for CIFTI: the XML that lists them

    @classmethod
    def of_hemispheres(cls, vertices: int) -> "Mesh":
        """Every left vertex, then every right one."""
        return cls(
            np.concatenate(
                [np.arange(vertices), np.arange(vertices) + HEMISPHERE_STRIDE]
            ),
            vertices,
        )

    @classmethod
    def of_cifti(cls, axis: Any, xml: bytes | None = None) -> "Mesh":
        """From nibabel's axis, whose `xml` is slow to make anew."""
        keys = np.full(len(axis), -1, dtype=np.int64)
        for side, structure in enumerate(CORTEX):
            on_side = axis.name == structure
            keys[on_side] = axis.vertex[on_side] + side * HEMISPHERE_STRIDE
        in_volume = axis.voxel[:, 0] >= 0
        if in_volume.any():
            half_millimetres = (
                np.rint(
                    2
                    * Grid(axis.volume_shape, axis.affine).world(axis.voxel[in_volume])
                )
                + 1024
            )
            keys[in_volume] = (half_millimetres @ [2**22, 2**11, 1]).astype(
                np.int64
            ) + 2 * HEMISPHERE_STRIDE
        vertices = max(axis.nvertices.values(), default=0)
        return cls(keys, vertices, xml or axis.to_mapping(1).to_xml())

    def is_compatible(self, other: "Mesh") -> bool:
        """Whether vertex numbers mean the same on both.

        Each fsaverage mesh begins with the coarser ones.
        """
        sizes = {self.vertices, other.vertices} - {0}
        return len(sizes) <= 1 or sizes <= set(FSAVERAGE_VERTICES.values())

    def resample(self, values: np.ndarray, target: "Mesh") -> np.ndarray:
        """`values` at `target`'s locations, and 0 at those that this mesh lacks."""
        order = np.argsort(self.keys, kind="stable")
        found = order[
            np.minimum(
                np.searchsorted(self.keys, target.keys, sorter=order), len(order) - 1
            )
        ]
        return np.where(
            (self.keys[found] == target.keys) & (target.keys >= 0), values[found], 0
        ).astype(values.dtype)


Geometry = Grid | Mesh
