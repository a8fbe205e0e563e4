"""fMRIPrep's ITK transforms, applied to points by nitransforms.

The file named from-A_to-B resamples images from A to B, and so carries points from B to
A.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.io.files import read_text, reading
from bids_app.io.geometry import Grid

PointMap = Callable[[np.ndarray], np.ndarray]
# nitransforms copies and spline-filters all of a field that it is given: over a
# gigabyte, for a whole head at 1 mm.
SLAB_VOXELS = 32
FIELD_VALUES = 1000  # no affine has as many
SPLINE_REACH = 8  # voxels, beyond which a cubic spline feels under 0.003% of a value


def read_transform(path: Path) -> PointMap:
    """A function of points x 3 RAS coordinates, from a composite .h5 or an affine
    .txt.
    """
    import h5py
    from nitransforms.io import itk
    from nitransforms.io.base import TransformIOError
    from nitransforms.linear import Affine

    with reading(path, KeyError, IndexError, TransformIOError):
        if path.suffix == ".h5":
            # No lock: the input may be read-only.
            with h5py.File(path, "r", locking=False) as file:
                parts = itk.ITKCompositeH5.from_h5obj(_with_single_precision(file))
        else:
            parts = [
                itk.ITKLinearTransform.from_string(_in_usual_layout(read_text(path)))
            ]
        if not parts:
            raise ValueError("it holds no transform")
    steps = [
        (
            Affine(part.to_ras()).map
            if isinstance(part, itk.ITKLinearTransform)
            else partial(_displace, _at_half_size(part))
        )
        for part in reversed(parts)  # ITK applies the last of a composite first
    ]
    return chain(steps)


def chain(steps: Sequence[PointMap]) -> PointMap:
    def carry(points: np.ndarray) -> np.ndarray:
        for step in steps:
            points = step(points)
        return points

    return carry


def _with_single_precision(file: Any) -> dict[str, Any]:
    """The file's content, with a field at half its size, as nitransforms copies it."""

    def read(dataset: Any) -> Any:
        return dataset.astype("f4")[()] if dataset.size > FIELD_VALUES else dataset[()]

    parts = {
        number: {name: read(dataset) for name, dataset in part.items()}
        for number, part in file["TransformGroup"].items()
    }
    return {"TransformGroup": parts}


def _at_half_size(field: Any) -> Any:
    return type(field)(field.get_fdata(dtype="f4"), field.affine, field.header)


def _in_usual_layout(text: str) -> str:
    """nitransforms reads an affine by line numbers, and takes any kind of transform for
    one.
    """
    fields = dict(re.findall(r"^(\w+): *(.*)$", text, re.MULTILINE))
    if not fields["Transform"].startswith(
        ("AffineTransform", "MatrixOffsetTransformBase")
    ):
        raise ValueError(f"fMRIPrep writes no {fields['Transform']}")
    lines = [
        f"{name}: {fields[name]}"
        for name in ("Transform", "Parameters", "FixedParameters")
    ]
    return "\n".join(["#Transform 0", *lines])


def _displace(field: Any, points: np.ndarray) -> np.ndarray:
    """Points outside the field stay where they are, as in ITK."""
    from nitransforms.nonlinear import DenseFieldTransform

    shape = np.array(field.shape[:3])
    voxels = Grid(field.shape[:3], field.affine).voxels(points)
    inside = ((voxels >= 0) & (voxels <= shape - 1)).all(axis=1)
    slabs = np.where(inside, voxels[:, 0] // SLAB_VOXELS, -1)
    moved = np.array(points, dtype=float)
    for slab in np.unique(slabs[inside]):
        rows = slabs == slab
        start = np.maximum(voxels[rows].min(axis=0) - SPLINE_REACH, 0).astype(int)
        stop = (voxels[rows].max(axis=0) + SPLINE_REACH + 2).astype(int)
        around = field.slicer[tuple(map(slice, start, stop))]
        moved[rows] = DenseFieldTransform(around).map(points[rows])
    return moved
