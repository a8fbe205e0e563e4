"""Cutting regions into compact parcels of similar size.

All arithmetic is on integers, so every machine cuts alike.
"""

import itertools

import numpy as np

DIRECTIONS = np.array(
    [step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
)
POINTS_TO_FIND_DIRECTION = 500


def subdivide(
    regions: np.ndarray, points: np.ndarray, weights: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Share `total` parcels among the regions by weight, and cut each region into its
    share.

    Takes each point's region, integer coordinates (3 x points) and integer weight.
    Returns each point's parcel, from 1, and each parcel's region.
    """
    order = np.argsort(regions, kind="stable")
    starts = np.flatnonzero(np.diff(regions[order], prepend=-1))
    shares = _apportion(np.add.reduceat(weights[order], starts), total)
    parcels = np.zeros(len(regions), dtype=np.int16)
    pieces = (
        piece
        for members, share in zip(np.split(order, starts[1:]), shares, strict=True)
        for piece in _bisect(members, points, weights, int(share))
    )
    for number, piece in enumerate(pieces, 1):
        parcels[piece] = number
    return parcels, np.repeat(regions[order][starts], shares)


def _apportion(sizes: np.ndarray, total: int) -> np.ndarray:
    """One parcel each, then each next parcel to the region that it suits best
    (Webster's method).
    """
    shares = np.ones(len(sizes), dtype=np.int64)
    for _ in range(total - len(sizes)):
        shares[np.argmax(sizes * 1024 // (2 * shares + 1))] += 1
    return shares


def _bisect(
    members: np.ndarray, points: np.ndarray, weights: np.ndarray, count: int
) -> list[np.ndarray]:
    """Cut across the longest direction, in proportion to the parcels that each side is
    to hold.
    """
    if count == 1:
        return [members]
    sample = DIRECTIONS @ points[
        :, members[:: 1 + len(members) // POINTS_TO_FIND_DIRECTION]
    ].astype(np.int64)
    spread = sample.shape[1] * (sample**2).sum(axis=1) - sample.sum(axis=1) ** 2
    direction = DIRECTIONS[np.argmax(spread // (DIRECTIONS**2).sum(axis=1))]
    along = sum(
        int(sign) * axis[members]
        for sign, axis in zip(direction, points, strict=True)
        if sign
    )
    members = members[np.argsort(along, kind="stable")]
    cumulative = np.cumsum(weights[members])
    first = count // 2
    cut = np.clip(
        np.searchsorted(cumulative, cumulative[-1] * first // count),
        first,
        len(members) - (count - first),
    )
    return _bisect(members[:cut], points, weights, first) + _bisect(
        members[cut:], points, weights, count - first
    )
