"""Parcel means for several atlases in one pass over a run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

Chunks = Callable[[], Iterable[np.ndarray]]


@dataclass
class ParcelSums:
    """For one atlas: the sum over each parcel's usable locations at each frame, and how
    many they are.
    """

    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls, frames: int, parcels: int) -> "ParcelSums":
        return cls(np.zeros((frames, parcels)), np.zeros(parcels))

    def means(self) -> np.ndarray:
        """Frames x parcels, NaN for a parcel with no usable location."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts


def parcellate(
    series: np.ndarray, labels: np.ndarray, keep: np.ndarray | None = None
) -> np.ndarray:
    """Average voxels or vertices within parcels.

    Parameters
    ----------
    series : ndarray of shape (frames, locations)
        Locations that are flat or not finite in a kept frame are left out.
    labels : ndarray of int, of shape (locations,)
        Each location's parcel, numbered from 1; 0 is none.
    keep : ndarray of bool, of shape (frames,), optional
        The other frames are never looked at, and give 0.

    Returns
    -------
    ndarray of shape (frames, parcels)
        NaN for a parcel with no usable location.
    """
    total = ParcelSums.empty(len(series), int(labels.max()))
    accumulate(
        lambda: [series],
        [labels],
        np.ones(len(series), dtype=bool) if keep is None else keep,
        [total],
    )
    return total.means()


def accumulate(
    chunks: Chunks,
    labelings: Sequence[np.ndarray],
    keep: np.ndarray,
    totals: Sequence[ParcelSums],
) -> None:
    """Add a run's locations to `totals`, one for each of `labelings` (parcel numbers
    from 1; 0 for none).

    `chunks()` yields the run as consecutive frames x locations arrays. A location is
    usable when it is finite and varies over the frames in `keep`; the other frames are
    never looked at. `chunks` is called a second time only if a location stops being
    finite part-way.
    """
    locations = np.flatnonzero(
        np.logical_or.reduce([labels > 0 for labels in labelings])
    )
    while len(locations):
        cells = _Cells(locations, labelings)
        sums, usable, spoilt = cells.sum_over(chunks(), keep)
        if not spoilt.any():
            counts = np.add.reduceat(usable, cells.starts, dtype=np.int64)
            for parcel_of_cell, total in zip(cells.parcels, totals, strict=True):
                order = np.argsort(parcel_of_cell, kind="stable")
                order = order[parcel_of_cell[order] > 0]
                parcels, starts = np.unique(parcel_of_cell[order], return_index=True)
                total.counts[parcels - 1] += np.add.reduceat(counts[order], starts)
                total.sums[:, parcels - 1] += np.add.reduceat(sums[:, order], starts, 1)
            return
        locations = cells.locations[~spoilt]


class _Cells:
    """Locations sorted into cells that share their parcel in every atlas, so that each
    value is added once.
    """

    def __init__(self, locations: np.ndarray, labelings: Sequence[np.ndarray]) -> None:
        parcels = np.array([labels[locations] for labels in labelings])
        order = np.lexsort(parcels)
        self.locations, parcels = locations[order], parcels[:, order]
        self.starts = np.flatnonzero(np.diff(parcels, prepend=-1).any(axis=0))
        self.parcels = parcels[:, self.starts]

    def _gather(self, chunk: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """A copy of the kept frames at the cells' locations, read in the order in which
        the chunk is stored.
        """
        if chunk.flags.c_contiguous:
            return (chunk if len(kept) == len(chunk) else chunk[kept]).take(
                self.locations, axis=1
            )
        return chunk.T.take(self.locations, axis=0).take(kept, axis=1).T

    def sum_over(
        self, chunks: Iterable[np.ndarray], keep: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames x cells sums, the usable locations, and those whose loss part-way has
        spoilt the sums.
        """
        sums = np.zeros((len(keep), len(self.starts)))
        spoilt = np.zeros(len(self.locations), dtype=bool)
        constant = np.arange(len(self.locations))
        first = blank = np.empty(0, dtype=np.intp)
        start = 0
        for chunk in chunks:
            kept = np.flatnonzero(keep[start : start + len(chunk)])
            frames, start = kept + start, start + len(chunk)
            if not len(kept):
                continue
            change = self._gather(chunk, kept)
            change = change.astype(np.result_type(change.dtype, np.float32), copy=False)
            if not len(first):
                first, blank = change[0].copy(), np.flatnonzero(~np.isfinite(change[0]))
            # Changes from the first frame: a constant location adds nothing, and
            # float32 keeps its precision.
            with np.errstate(invalid="ignore", over="ignore"):
                change -= first
                change[:, blank] = 0
                sums[frames] = np.add.reduceat(change, self.starts, axis=1)
            constant = constant[~change[:, constant].any(axis=0)]
            if not np.isfinite(sums[frames]).all():
                spoilt |= ~np.isfinite(change).all(axis=0)
        usable = np.ones(len(self.locations), dtype=bool)
        usable[constant] = False
        if len(first):
            sums[keep] += np.add.reduceat(
                np.where(usable, first, 0), self.starts, dtype=np.float64
            )
        return sums, usable, spoilt
