"""fMRIPrep's ITK transforms, applied to points.

The file named from-A_to-B resamples images from A to B, and so carries points from B to A.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.dataset.files import read_text, reading

PointMap = Callable[[np.ndarray], np.ndarray]
RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
AFFINE_KINDS = ("AffineTransform", "MatrixOffsetTransformBase")


def read_transform(path: Path) -> PointMap:
    """A function of points x 3 RAS coordinates, from a composite .h5 or an affine .txt."""
    with reading(path, KeyError, IndexError):
        steps = _read_composite(path) if path.suffix == ".h5" else [_read_text_affine(path)]

    def carry(points: np.ndarray) -> np.ndarray:
        points = points * RAS_TO_LPS
        for step in reversed(steps):  # ITK applies the last of a composite first
            points = step(points)
        return points * RAS_TO_LPS

    return carry


def _read_composite(path: Path) -> list[PointMap]:
    import h5py

    steps = []
    with h5py.File(path, "r", locking=False) as file:  # no lock: the input may be read-only
        for number in sorted(file["TransformGroup"], key=int):
            # Older ITK releases spelt these names "Tranform".
            fields = {
                name.replace("Tranform", "Transform"): data for name, data in file["TransformGroup"][number].items()
            }
            kind = fields["TransformType"][0].decode()
            if kind.startswith(AFFINE_KINDS):
                steps.append(_affine(fields["TransformParameters"][()], fields["TransformFixedParameters"][()]))
            elif kind.startswith("DisplacementFieldTransform"):
                vectors = fields["TransformParameters"].astype(np.float32)[()]
                steps.append(_displacement(vectors, fields["TransformFixedParameters"][()]))
            elif not kind.startswith("CompositeTransform"):
                raise ValueError(f"fMRIPrep writes no {kind}")
    if not steps:
        raise ValueError("it holds no transform")
    return steps


def _read_text_affine(path: Path) -> PointMap:
    fields = dict(re.findall(r"^(\w+): *(.*)$", read_text(path), re.MULTILINE))
    if not fields["Transform"].startswith(AFFINE_KINDS):
        raise ValueError(f"fMRIPrep writes no {fields['Transform']}")
    return _affine(*(np.array(fields[name].split(), dtype=float) for name in ("Parameters", "FixedParameters")))


def _affine(parameters: np.ndarray, centre: np.ndarray) -> PointMap:
    matrix, shift = parameters[:9].reshape(3, 3), parameters[9:12]
    return lambda points: (points - centre) @ matrix.T + centre + shift


def _displacement(vectors: np.ndarray, lattice: np.ndarray) -> PointMap:
    """As in ITK, the field is interpolated linearly, and is zero beyond the edges of its outer voxels."""
    from scipy.ndimage import map_coordinates

    size, origin, spacing, direction = lattice[:3].astype(int), lattice[3:6], lattice[6:9], lattice[9:].reshape(3, 3)
    field = vectors.reshape(*size[::-1], 3).T
    to_voxels = np.linalg.inv(direction * spacing)

    def displace(points: np.ndarray) -> Any:
        voxels = (points - origin) @ to_voxels.T
        inside = ((voxels >= -0.5) & (voxels < size - 0.5)).all(axis=1, keepdims=True)
        return points + inside * np.column_stack(
            [map_coordinates(axis, voxels.T, order=1, mode="nearest") for axis in field]
        )

    return displace
