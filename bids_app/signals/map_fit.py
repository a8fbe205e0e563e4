"""The signals of overlapping maps, by least squares, as a run streams past."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


class MapFit:
    """`weights` is a sparse array of maps x locations."""

    def __init__(self, weights: Any, frames: int) -> None:
        self._locations = np.unique(weights.indices)
        self._weights = weights[:, self._locations].astype(np.float64)
        self._products = np.zeros((frames, weights.shape[0]))

    def watching(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass on a run's chunks (frames x locations).

        What is not finite counts as 0.
        """
        start = 0
        for chunk in chunks:
            values = chunk.take(self._locations, axis=1).astype(np.float64)
            values[~np.isfinite(values)] = 0
            self._products[start : start + len(chunk)] = (self._weights @ values.T).T
            start += len(chunk)
            yield chunk

    def signals(self, slope: float = 1.0, intercept: float = 0.0) -> np.ndarray:
        """Frames x maps, for data that are stored with this scaling."""
        products = self._products * slope + intercept * self._weights.sum(axis=1)
        overlaps = (self._weights @ self._weights.T).toarray()
        return products @ np.linalg.pinv(overlaps, hermitian=True)
