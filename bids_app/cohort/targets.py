"""A column of the participant table as something to predict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.cohort.participants import DIAGNOSIS_COLUMNS, Participants
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.estimators.labels import UNLABELLED, as_labels

MIN_CLASS = 3
MIN_VALUES = 10
_MOST_NUMBERED_CLASSES = 5


@dataclass(frozen=True)
class Target:
    column: str
    classes: list[str]  # the positive class is last; none for a continuous target
    # Each person's position in `classes`, or their value; NaN for neither.
    labels: NDArray[np.float64]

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
        numbers = pd.Index(classes, dtype=object).get_indexer(labels)
        return cls(column, classes, as_labels(numbers))

    @property
    def continuous(self) -> bool:
        return not self.classes

    @property
    def positive(self) -> str:
        return self.classes[-1]

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return np.isfinite(self.labels)

    @property
    def numbers(self) -> NDArray[np.intp]:
        """Each person's position in `classes`, or UNLABELLED."""
        return np.nan_to_num(self.labels, nan=UNLABELLED).astype(np.intp)

    @property
    def names(self) -> NDArray:
        """Each person's class or None, or else their value."""
        if self.continuous:
            return self.labels
        return np.array([*self.classes, None], dtype=object)[self.numbers]


def is_continuous(participants: Participants, column: str) -> bool:
    """Whether a column holds a quantity, and not numbered classes."""
    if participants.labels(column).nunique() <= _MOST_NUMBERED_CLASSES:
        return False
    return bool(participants.covariates([column])[column].dtype == float)


def find_target(
    participants: Participants, ids: Sequence[str], named: str | None
) -> Target | None:
    """The column to predict, for these people.

    One that the user did not name is passed over if it holds a single class.
    """
    column = named or participants.first_present(*DIAGNOSIS_COLUMNS)
    if column is None:
        return None
    if named and is_continuous(participants, column):
        values = participants.covariates([column])[column].loc[list(ids)]
        if values.count() < MIN_VALUES or values.nunique() < 2:
            raise InputError(
                f"'{column}' holds numbers, and predicting those needs {MIN_VALUES}"
                f" people with values that vary. There are {values.count()}."
            )
        return Target(column, [], values.to_numpy())
    labels = participants.labels(column).loc[list(ids)]
    counts = Counter(labels.dropna())
    if len(counts) < 2 and not named:
        return None
    if len(counts) < 2 or min(counts.values()) < MIN_CLASS:
        sizes = ", ".join(
            f"{name}: {count}"
            for name, count in sorted(counts.items(), key=lambda item: item[1])[:10]
        )
        raise (InputError if named else TooFewError)(
            f"Classifying '{column}' needs 2 or more classes of at least {MIN_CLASS}"
            f" people each, but it has {sizes or 'no values'}. Merge rare classes with"
            f" --recode {column}:NEW=OLD,OLD, leave them unlabelled with --recode"
            f" {column}:n/a=OLD, or choose another --target."
        )
    return Target.of(participants, column, labels)
