"""Colours at the fsaverage5 vertices, as pictures of the inflated cortex."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bids_app.atlases import aal, fsaverage
from bids_app.atlases.projection import DEPTHS
from bids_app.io.images import read_gifti, read_volume
from bids_app.io.names import parse_name
from bids_app.reports.pictures import Panel

_PIXELS_A_MM = 1.6
_SHOWN_WIDTH = 205
# Title, hemisphere, and the side of the head that the viewer is on.
_VIEWS = (
    ("Left lateral", 0, -1),
    ("Left medial", 0, 1),
    ("Right medial", 1, -1),
    ("Right lateral", 1, 1),
)


def read_on_cortex(paths: Sequence[Path]) -> np.ndarray | None:
    """An MNI volume's values, or those of a left and a right fsaverage file, at each
    vertex. Otherwise None.
    """
    name = parse_name(paths[0]) if paths else None
    if name is None or not aal.supports(name.get("space") or ""):
        return None
    if name.extension.endswith(".gii"):
        return np.concatenate(
            [read_gifti(path).darrays[0].data[: fsaverage.VERTICES] for path in paths]
        )
    volume, grid = read_volume(paths[0])
    at_depths = grid.sample(volume, _ribbon())
    return at_depths[(at_depths > 0).argmax(axis=0), np.arange(at_depths.shape[1])]


def cortex_panels(colours: np.ndarray) -> list[Panel]:
    """Four views of vertices x RGB. NaN is plain cortex, on which sulci are darker."""
    plain = np.where(fsaverage.vertex_values("sulc") > 0, 205, 235)[:, None]
    colours = np.where(np.isnan(colours), plain, colours)
    panels = []
    for title, hemisphere, side in _VIEWS:
        vertices, light = _view(hemisphere, side)
        pixels = np.where(vertices[..., None] < 0, 255, colours[vertices] * light)
        panels.append(Panel.of(pixels, title, "PA"[::side], _SHOWN_WIDTH))
    return panels


@cache
def _ribbon() -> np.ndarray:
    return np.array([fsaverage.mni_points(depth) for depth in DEPTHS])


@cache
def _view(hemisphere: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The vertex that each pixel shows, or -1, and how brightly it is lit."""
    triangles = np.split(fsaverage.triangles(), 2)[hemisphere]
    corners = fsaverage.vertex_values("infl")[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = side * normals[:, 0] / np.linalg.norm(normals, axis=1)
    flat = _PIXELS_A_MM * corners[..., 1:] * [side, -1]
    flat -= flat.min(axis=(0, 1))
    seen = np.flatnonzero(facing > 0)
    far_to_near = seen[np.argsort(side * corners[seen, 0, 0])]
    width, height = np.ceil(flat.max(axis=(0, 1))).astype(int).tolist()
    image = Image.new("I", (width, height), -1)
    pen, outlines = ImageDraw.Draw(image), flat.reshape(-1, 6).tolist()
    for triangle in far_to_near.tolist():
        pen.polygon(outlines[triangle], fill=triangle)
    shown = np.asarray(image)
    light = 0.65 + 0.35 * facing[shown, None]
    return np.where(shown < 0, -1, triangles[shown, 0]), light
