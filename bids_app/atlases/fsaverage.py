"""The fsaverage5 surfaces, as nilearn ships them.

Arrays hold the left hemisphere, then the right.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

VERTICES = 10_242
# FreeSurfer's documented affine from fsaverage's space, MNI305, to MNI152.
TO_MNI152 = np.array(
    [
        [0.9975, -0.0073, 0.0176, -0.0429],
        [0.0146, 1.0009, -0.0024, 1.5496],
        [-0.0130, -0.0093, 0.9971, 1.1840],
    ]
)


def package_file(package: str, name: str) -> Path:
    """A data file of an installed package, found without the second that importing it
    would take.
    """
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / name


@cache
def _arrays(kind: str, side: str) -> list[np.ndarray]:
    image: Any = nib.load(
        package_file("nilearn", f"datasets/data/fsaverage5/{kind}_{side}.gii.gz")
    )
    return [array.data for array in image.darrays]


def vertex_values(kind: str) -> np.ndarray:
    """Coordinates on the `white`, `pial`, `infl` or `sphere` surface, or the `thick` or
    `sulc` measure.
    """
    return np.concatenate(
        [_arrays(kind, side)[0] for side in ("left", "right")]
    ).astype(np.float64)


def triangles() -> np.ndarray:
    return np.concatenate(
        [_arrays("white", "left")[1], _arrays("white", "right")[1] + VERTICES]
    )


def edges() -> np.ndarray:
    """Each pair of neighbouring vertices, once in each direction."""
    return triangles()[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def mni_points(depth: float = 0.5) -> np.ndarray:
    """MNI152 coordinates from the white surface (depth 0) to the pial (1)."""
    points = (1 - depth) * vertex_values("white") + depth * vertex_values("pial")
    # Term by term: a matrix product's last bit depends on the CPU, and AAL1000 must
    # not.
    return (
        sum(points[:, [axis]] * TO_MNI152[:, axis] for axis in range(3))
        + TO_MNI152[:, 3]
    )


def vertex_areas() -> np.ndarray:
    """Each vertex's share of the mid-thickness surface, in whole hundredths of a square
    millimetre.
    """
    corners = np.rint(
        100 * (vertex_values("white") + vertex_values("pial")) / 2
    ).astype(np.int64)[triangles()]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    thirds = np.rint(np.sqrt((normals**2).sum(axis=1)) / 600)
    return np.bincount(triangles().ravel(), np.repeat(thirds, 3)).astype(np.int64)
