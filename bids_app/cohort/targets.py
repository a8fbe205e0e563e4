"""A column of the participant table as something to predict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.cohort.participants import Participants
from bids_app.errors import UsageError
from bids_app.estimators.labels import UNLABELLED, as_labels


@dataclass(frozen=True)
class Target:
    column: str
    classes: list[str]  # the positive class is last
    numbers: NDArray[np.intp]  # each person's position in `classes`, or UNLABELLED

    @classmethod
    def of(cls, participants: Participants, column: str, labels: pd.Series) -> "Target":
        """`labels` are the column's, for the people who are analysed."""
        positive = participants.positive_class(column, labels)
        classes = sorted(
            set(labels.dropna()), key=lambda name: (name == positive, name)
        )
        if positive not in classes:
            raise UsageError(
                f"--positive-class: nobody who is analysed has '{positive}' in column"
                f" '{column}'."
            )
        numbers = [
            classes.index(name) if name in classes else UNLABELLED for name in labels
        ]
        return cls(column, classes, np.array(numbers))

    @property
    def positive(self) -> str:
        return self.classes[-1]

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.numbers != UNLABELLED

    @property
    def labels(self) -> NDArray[np.float64]:
        """For an estimator, whose `classes_` then follow `classes`."""
        return as_labels(self.numbers)

    @property
    def names(self) -> NDArray:
        """Each person's class, or None."""
        return np.array([*self.classes, None], dtype=object)[self.numbers]
