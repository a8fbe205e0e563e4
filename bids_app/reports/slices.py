"""Coloured regions on three slices through an anatomical image."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bids_app.atlases.fsaverage import package_file
from bids_app.io.geometry import Grid
from bids_app.io.images import read_volume
from bids_app.reports.pictures import Panel

Volume = tuple[np.ndarray, Grid]
_PIXEL_MM = 0.8
_SHOWN_PIXELS_A_MM = 1.35
_LARGEST_SHOWN_MM = 220
_OPACITY = 0.65
_GAMMA = 1.6  # parts grey matter from white
_SIDES = ("PA", "LR", "LR")


@cache
def mni_template() -> Volume:
    """The ICBM 152 brain that nilearn ships."""
    name = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    return read_volume(package_file("nilearn", name))


def _centre_of(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """The world coordinates of a region's voxel that is nearest to its middle."""
    flat = np.flatnonzero(inside.ravel("F"))  # many times quicker than argwhere
    voxels = np.column_stack(np.unravel_index(flat, inside.shape, "F"))
    distances = np.square(voxels - voxels.mean(axis=0)).sum(axis=1)
    return grid.world(voxels[distances.argmin()])


def slice_panels(
    anatomy: Volume,
    overlay: Volume,
    colours_of: Callable[[np.ndarray], np.ndarray],
) -> list[Panel]:
    """Sagittal, coronal and axial slices through the overlay, with the person's left on
    the left.

    `colours_of` turns the overlay's values into RGB, with NaN for no colour.
    """
    (values, grid), centre = anatomy, _centre_of(overlay[0] > 0, overlay[1])
    low, high = grid.corners.min(axis=0), grid.corners.max(axis=0)
    white = np.nanpercentile(values[::3, ::3, ::3], 99.5) or 1
    panels = []
    for axis, sides in enumerate(_SIDES):
        lines = [np.arange(*ends, _PIXEL_MM) for ends in zip(low, high, strict=True)]
        lines[axis] = centre[[axis]]
        points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
        points = points.squeeze(axis).swapaxes(0, 1)[::-1]
        grey = np.nan_to_num(grid.sample(values, points) / white).clip(0, 1)
        grey = 255 * grey[..., None] ** _GAMMA
        colours = colours_of(overlay[1].sample(overlay[0], points))
        pixels = np.where(np.isnan(colours), grey, grey + _OPACITY * (colours - grey))
        millimetres = min(_PIXEL_MM * pixels.shape[1], _LARGEST_SHOWN_MM)
        title = f"{'xyz'[axis]} = {centre[axis]:z.0f} mm"
        panels.append(Panel.of(pixels, title, sides, _SHOWN_PIXELS_A_MM * millimetres))
    return panels
