"""The raster pictures of a participant's page.

Pillow draws them in milliseconds; matplotlib would take seconds.
"""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from bids_app.atlases import fsaverage
from bids_app.atlases.grouping import grouped_order
from bids_app.io.geometry import Grid
from bids_app.signals.connectivity import standardise

MAX_CARPET_ROWS = 200
CARPET_RANGE_SD = 2.5
GREYS = [(0, 0, 0), (255, 255, 255)]
BLUE_WHITE_RED = [
    (5, 48, 97),
    (67, 147, 195),
    (247, 247, 247),
    (214, 96, 77),
    (103, 0, 31),
]
CENSORED, MISSING, LESION = (250, 215, 160), (150, 150, 150), (213, 94, 0)


def carpet(series: np.ndarray, names: Sequence[str], keep: np.ndarray) -> bytes:
    """Parcels x all frames, from the series at the frames in `keep`.

    Parcels with no series are left out.
    """
    order = grouped_order(names)
    order = order[np.isfinite(series[0, order])]
    order = order[:: -(-len(order) // MAX_CARPET_ROWS)]
    scores = np.full((len(order), len(keep)), np.nan)
    scores[:, keep] = standardise(series[:, order]).T
    return _shaded(scores / CARPET_RANGE_SD, GREYS, CENSORED)


def heat_map(correlations: np.ndarray) -> bytes:
    return _shaded(correlations, BLUE_WHITE_RED, MISSING)


def lesion_slices(inside: np.ndarray, labels: np.ndarray, grid: Grid) -> bytes:
    """Sagittal, coronal and axial slices through the lesion, over the parcels.

    Arrays are in RAS order.
    """
    voxels = np.argwhere(inside)
    centre = voxels[np.argmin(((voxels - voxels.mean(axis=0)) ** 2).sum(axis=1))]
    sizes = 1.6 * np.linalg.norm(grid.affine[:3, :3], axis=0) * grid.shape
    panels = []
    for axis, position in enumerate(centre):
        colours = _parcel_colours(
            labels.take(position, axis), inside.take(position, axis)
        )
        width, height = np.delete(sizes, axis).astype(int).tolist()
        panels.append(
            Image.fromarray(colours.transpose(1, 0, 2)[::-1]).resize(
                (width, height), Image.Resampling.NEAREST
            )
        )
    return _side_by_side(panels)


def lesion_surface(inside: np.ndarray, labels: np.ndarray) -> bytes:
    """Lateral and medial views of each inflated fsaverage5 hemisphere that holds some
    of the lesion.
    """
    points, colours = (
        fsaverage.vertex_values("infl"),
        _parcel_colours(labels, inside, background=90),
    )
    panels = []
    for side, faces in enumerate(np.split(fsaverage.triangles(), 2)):
        for towards in ((-1, 1), (1, -1))[side] if inside[faces].any() else ():
            flat = 2.0 * points[:, 1:] * [towards, -1] + [220, 160]
            panel = Image.new("RGB", (440, 320), "white")
            pen = ImageDraw.Draw(panel)
            far_to_near = faces[np.argsort(towards * points[faces, 0].sum(axis=1))]
            for corners, colour in zip(
                flat[far_to_near].reshape(-1, 6).tolist(),
                colours[np.sort(far_to_near)[:, 0]].tolist(),
                strict=True,
            ):
                pen.polygon(corners, fill=tuple(colour))
            panels.append(panel)
    return _side_by_side(panels)


def _parcel_colours(
    labels: np.ndarray, inside: np.ndarray, background: int = 255
) -> np.ndarray:
    # Neighbours differ in shade.
    grey = np.where(labels > 0, 150 + labels.astype(int) * 37 % 85, background)[
        ..., None
    ]
    return np.where(
        inside[..., None], 0.25 * grey + 0.75 * np.array(LESION), grey
    ).astype(np.uint8)


def _shaded(
    values: np.ndarray,
    ramp: Sequence[tuple[int, int, int]],
    missing: tuple[int, int, int],
) -> bytes:
    """Values from -1 to 1 along a colour ramp."""
    levels = np.where(
        np.isnan(values), 255, np.rint(127 * (np.clip(values, -1, 1) + 1))
    ).astype(np.uint8)
    steps = np.linspace(0, len(ramp) - 1, 255)
    palette = np.column_stack(
        [
            np.interp(steps, range(len(ramp)), channel)
            for channel in zip(*ramp, strict=True)
        ]
    )
    image = Image.fromarray(levels)
    image.putpalette(np.vstack([palette, missing]).astype(np.uint8).tobytes())
    return _png(image)


def _side_by_side(panels: Sequence[Image.Image]) -> bytes:
    sheet = Image.new(
        "RGB",
        (sum(each.width for each in panels), max(each.height for each in panels)),
        "white",
    )
    left = 0
    for panel in panels:
        sheet.paste(panel, (left, (sheet.height - panel.height) // 2))
        left += panel.width
    return _png(sheet)


def _png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, format="PNG", compress_level=1)
    return content.getvalue()
