"""A feature step's output for one sample, which several models can share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bids_app.classification.adjustment import Adjustment
from bids_app.classification.sample import Sample
from bids_app.classification.stack import Part
from bids_app.errors import InputError


@dataclass
class Features:
    step: Any  # fitted
    adjustment: Adjustment | None
    values: NDArray  # people x features, with any confounds removed
    removed: NDArray | None = None  # of training people: people x confound columns
    _parts: dict[str, Part] | None = None

    @classmethod
    def fit(
        cls, step: Any, sample: Sample, y: NDArray | None, *, adjust: bool
    ) -> "Features":
        step = clone(step)
        if hasattr(step, "fit_transform"):
            values = step.fit_transform(sample, y)
        else:
            values = step.fit(sample, y).transform(sample)
        table = sample.confounds
        if not adjust or table is None or not table.shape[1]:
            return cls(step, None, values)
        adjustment = Adjustment().fit(values, table)
        removed = adjustment.confounds_.columns(table)
        return cls(step, adjustment, adjustment.transform(values, table), removed)

    @classmethod
    def apply(
        cls, step: Any, adjustment: Adjustment | None, sample: Sample
    ) -> "Features":
        values = step.transform(sample)
        if adjustment is None:
            return cls(step, None, values)
        if sample.confounds is None:
            raise InputError("The model removes confounds, and the Sample has none.")
        return cls(step, adjustment, adjustment.transform(values, sample.confounds))

    def of(self, rows: NDArray[np.bool_]) -> "Features":
        if rows.all():
            return self
        removed = None if self.removed is None else self.removed[rows]
        return Features(self.step, self.adjustment, self.values[rows], removed)

    def parts(self, name: str) -> dict[str, Part]:
        """As the step divides its features, or else as one part of this name."""
        if self._parts is None:
            divide = getattr(self.step, "parts", lambda values: {name: values})
            self._parts = {
                kind: Part(np.asarray(values), self.removed)
                for kind, values in divide(self.values).items()
                if values.shape[1]
            }
        return self._parts


# By the step's settings. Models that are given the same dictionary for the same people
# compute a step that they have in common only once.
Shared = dict[str, Features]
