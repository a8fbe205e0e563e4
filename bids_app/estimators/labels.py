"""Labels of any kind, as class numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import RegressorTags, Tags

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


class Predictor(Classifier):
    """A classifier or, with `continuous`, a regressor, by way of its `outputs`."""

    continuous = False

    def outputs(self, X: Any) -> NDArray[np.float64]:
        """People x classes of probabilities, or people x 1 of values."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        self._refuse_if_continuous()
        return self.outputs(X)

    def predict(self, X: Any) -> NDArray:
        """Each person's likeliest class, or their predicted value."""
        return self.outputs(X)[:, 0] if self.continuous else super().predict(X)

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> float:
        """Accuracy or, for a continuous target, R2."""
        metric = r2_score if self.continuous else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.continuous:
            tags.estimator_type, tags.classifier_tags = "regressor", None
            tags.regressor_tags = RegressorTags()
        return tags

    def _learn_labels(self, labels: ArrayLike, people: int) -> NDArray:
        """Each person's class number, or their value, which is NaN for none."""
        if not self.continuous:
            return self._learn_classes(labels, people)
        self.classes_ = np.array([])
        values = np.asarray(labels, dtype=float)
        if values.shape != (people,):
            raise InputError(f"There are {people} people, but {values.size} values.")
        return values

    def _refuse_if_continuous(self) -> None:
        if self.continuous:
            raise InputError("A continuous target has no probabilities. Use predict.")
