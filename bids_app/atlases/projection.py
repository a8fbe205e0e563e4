"""Carrying a volume's labels to the fsaverage5 surface, as connected regions with no
holes.
"""

import numpy as np

from bids_app.atlases import fsaverage
from bids_app.io.geometry import Grid

# From the middle of the ribbon outwards; earlier depths win.
DEPTHS = (0.5, 0.25, 0.75, 0.0, 1.0)
MIN_CORTICAL_THICKNESS = 0.75  # mm; the medial wall has next to none


def project(
    labels: np.ndarray,
    grid: Grid,
    left: np.ndarray,
    right: np.ndarray,
    not_cortex: np.ndarray,
) -> np.ndarray:
    """Each vertex's label, from `left` or `right` as its side requires, and 0 on the
    medial wall.

    The wall is where the cortex has no thickness, or the volume has one of the
    `not_cortex` labels.
    """
    wall = int(labels.max()) + 1
    on_right = np.arange(2 * fsaverage.VERTICES) >= fsaverage.VERTICES
    projected = np.where(
        fsaverage.vertex_values("thick") < MIN_CORTICAL_THICKNESS, wall, 0
    )
    for found in grid.sample(
        labels, np.array([fsaverage.mni_points(depth) for depth in DEPTHS])
    ).astype(int):
        own_side = np.where(on_right, np.isin(found, right), np.isin(found, left))
        found = np.where(np.isin(found, not_cortex), wall, found * own_side)
        projected = np.where(projected == 0, found, projected)
    projected = mend(np.where((projected == wall) & on_right, wall + 1, projected))
    # Both signs of the wall stop about a ring of vertices short of FreeSurfer's own
    # outline of it.
    vertices, neighbours = fsaverage.edges().T
    rim = projected[neighbours] >= wall
    projected[vertices[rim]] = projected[neighbours[rim]]
    projected = mend(projected)
    return np.where(projected >= wall, 0, projected)


def mend(labels: np.ndarray, regions: np.ndarray | None = None) -> np.ndarray:
    """Keep each label's largest connected piece, and grow the pieces over all else,
    within `regions` if given.
    """
    edges = fsaverage.edges()
    if regions is not None:
        edges = edges[regions[edges[:, 0]] == regions[edges[:, 1]]]
    return _grow(_largest_pieces(_grow(labels, edges), edges), edges)


def _largest_pieces(labels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    inner = edges[labels[edges[:, 0]] == labels[edges[:, 1]]]
    _, piece = connected_components(
        coo_array((np.ones(len(inner)), tuple(inner.T)), shape=(len(labels),) * 2)
    )
    by_size = np.argsort(-np.bincount(piece)[piece], kind="stable")
    _, first = np.unique(labels[by_size], return_index=True)
    return np.where(np.isin(piece, piece[by_size[first]]), labels, 0)


def _grow(labels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give each unlabelled vertex its neighbours' commonest label (the lowest, in a
    tie), ring by ring.
    """
    labels = labels.astype(np.int64)
    base = labels.max() + 1
    while True:
        edges = edges[labels[edges[:, 0]] == 0]
        front = edges[labels[edges[:, 1]] > 0]
        if not len(front):
            return labels
        pairs, votes = np.unique(
            front[:, 0].astype(np.int64) * base + labels[front[:, 1]],
            return_counts=True,
        )
        vertices, candidates = np.divmod(pairs[np.argsort(-votes, kind="stable")], base)
        vertices, first = np.unique(vertices, return_index=True)
        labels[vertices] = candidates[first]
