"""A label map drawn on the inflated fsaverage5 cortex."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from bids_app.atlases import aal, fsaverage
from bids_app.atlases.projection import DEPTHS
from bids_app.io.images import read_gifti, read_volume
from bids_app.io.names import parse_name

UNLABELLED = "#d9d9d9"
# Title, hemisphere, and the side of the head that the viewer is on.
VIEWS = (
    ("left lateral", 0, -1),
    ("left medial", 0, 1),
    ("right medial", 1, -1),
    ("right lateral", 1, 1),
)


def read_on_cortex(paths: Sequence[Path]) -> np.ndarray | None:
    """An MNI volume's labels, or those of a left and a right fsaverage file, at each
    vertex. Otherwise None.
    """
    name = parse_name(paths[0]) if paths else None
    if name is None or not aal.supports(name.get("space") or ""):
        return None
    if name.extension.endswith(".gii"):
        return np.concatenate(
            [read_gifti(path).darrays[0].data[: fsaverage.VERTICES] for path in paths]
        ).astype(int)
    volume, grid = read_volume(paths[0])
    at_depths = grid.sample(
        volume, np.array([fsaverage.mni_points(depth) for depth in DEPTHS])
    ).astype(int)
    return np.take_along_axis(at_depths, (at_depths > 0).argmax(axis=0)[None], axis=0)[
        0
    ]


def paint_labels(figure: Figure, labels: np.ndarray, colours: Sequence[str]) -> None:
    """Four views, in which label n has colour n - 1 and 0 is grey."""
    triangles = fsaverage.triangles()
    corners = fsaverage.vertex_values("infl")[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    sideways = normals[:, 0] / np.linalg.norm(normals, axis=1)
    shaded = to_rgba_array([UNLABELLED, *colours])[
        np.median(labels[triangles], axis=1).astype(int), :3
    ]
    shaded *= 0.6 + 0.4 * np.abs(sideways)[:, None]
    for axes, (title, hemisphere, side) in zip(
        figure.subplots(1, len(VIEWS)), VIEWS, strict=True
    ):
        seen = np.flatnonzero(
            (triangles[:, 0] // fsaverage.VERTICES == hemisphere)
            & (side * sideways > 0)
        )
        seen = seen[np.argsort(side * corners[seen, 0, 0])]
        outlines = corners[seen, :, 1:] * [side, 1]
        axes.add_collection(
            PolyCollection(
                list(outlines), facecolors=shaded[seen], linewidths=0, antialiased=False
            )
        )
        axes.autoscale(tight=True)
        axes.set(aspect="equal", title=title)
        axes.axis("off")
