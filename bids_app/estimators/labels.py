"""Labels of any kind, as class numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from bids_app.errors import InputError

UNLABELLED = -1  # a class number only: as a label, -1 is a class like any other


def encode_labels(labels: ArrayLike) -> tuple[NDArray, NDArray[np.intp]]:
    """Number the classes in sorted order, as scikit-learn does.

    Parameters
    ----------
    labels : array-like of shape (people,)
        Text, numbers or booleans. None and NaN mark a person with no label.

    Returns
    -------
    classes : ndarray of shape (classes,)
    numbers : ndarray of shape (people,)
        Each person's position in `classes`, or `UNLABELLED`.
    """
    values = np.asarray(labels, dtype=object)
    if values.ndim != 1:
        raise InputError(
            f"There must be one label a person, not an array of shape {values.shape}."
        )
    known = ~pd.isna(values)
    classes, positions = np.unique(values[known].tolist(), return_inverse=True)
    numbers = np.full(len(values), UNLABELLED, dtype=np.intp)
    numbers[known] = positions
    return classes, numbers


def as_labels(numbers: NDArray) -> NDArray[np.float64]:
    """Class numbers as labels that sort in the same order, with NaN for the
    unlabelled.
    """
    return np.where(numbers == UNLABELLED, np.nan, numbers)


class Classifier(ClassifierMixin):
    """Gives `predict` and `score` to an estimator that has `classes_` and
    `predict_proba`.
    """

    classes_: NDArray

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray:
        """Each person's likeliest class, as one of the labels given to `fit`."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _learn_classes(self, labels: ArrayLike, people: int) -> NDArray[np.intp]:
        """Set `classes_`, and return each person's class number."""
        classes, numbers = encode_labels(labels)
        if len(numbers) != people:
            raise InputError(f"There are {people} people, but {len(numbers)} labels.")
        if len(classes) < 2:
            raise InputError(
                "A classifier needs 2 or more classes, and the labels hold"
                f" {len(classes)}."
            )
        self.classes_ = classes
        return numbers
