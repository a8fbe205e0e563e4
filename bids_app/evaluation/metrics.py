"""Scores of held-out predictions.

Except for `auc`, `labels` are class numbers from 0, and `probabilities` is people x
classes. With two classes, 1 is the positive one. A score that the people given cannot
define, such as the AUC of one class, is NaN.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

from bids_app.errors import InputError
from bids_app.estimators.labels import encode_labels


def auc(
    labels: ArrayLike,
    probabilities: ArrayLike,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> float:
    """Area under the ROC curve; for more than two classes, the mean of each class
    against the rest.

    Parameters
    ----------
    labels : array-like of shape (people,)
        Text or numbers. People whose label is None or NaN are left out.
    probabilities : array-like of shape (people, classes)
        As `predict_proba` gives them.
    groups : array-like of shape (people,), optional
        Only pairs of people in the same group are compared. Sites give the within-site
        AUC, to which telling sites apart adds nothing.
    classes : array-like of shape (classes,), optional
        The label of each column, such as a model's `classes_`. By default, the sorted
        labels.

    Returns
    -------
    float
        NaN where no pair of people differs in class.

    Examples
    --------
    >>> auc(["case", "control"], [[0.9, 0.1], [0.2, 0.8]])
    1.0
    """
    probabilities = np.asarray(probabilities)
    if probabilities.ndim != 2:
        raise InputError(
            "The probabilities must have a column for each class, as predict_proba"
            " gives them."
        )
    labels = _columns_of(labels, probabilities.shape[1], classes)
    groups = np.zeros(len(labels)) if groups is None else np.asarray(groups)
    members = [(groups == group) & (labels >= 0) for group in np.unique(groups)]
    areas = []
    for k in _scored_classes(probabilities.shape[1]):
        counts = [
            _ordered_pairs(labels[rows] == k, probabilities[rows, k])
            for rows in members
        ]
        pairs = sum(total for _, total in counts)
        areas.append(sum(ordered for ordered, _ in counts) / pairs if pairs else np.nan)
    return _mean_of_defined(areas)


def balanced_accuracy(labels: NDArray, predicted: NDArray) -> float:
    """Mean recall of the classes present."""
    return _mean_of_defined(
        _share(predicted[labels == k] == k) for k in np.unique(labels)
    )


def scores(
    labels: NDArray, predicted: NDArray, probabilities: NDArray
) -> dict[str, float]:
    """The usual figures at once.

    For more than two classes, sensitivity and specificity are means over classes.
    """
    classes = _scored_classes(probabilities.shape[1])
    return {
        "auc": auc(labels, probabilities, classes=range(probabilities.shape[1])),
        "accuracy": _share(predicted == labels),
        "sensitivity": _mean_of_defined(
            _share(predicted[labels == k] == k) for k in classes
        ),
        "specificity": _mean_of_defined(
            _share(predicted[labels != k] != k) for k in classes
        ),
        "balanced_accuracy": balanced_accuracy(labels, predicted),
        "brier": brier(labels, probabilities),
    }


def errors(truth: NDArray, predicted: NDArray) -> dict[str, float]:
    """Pearson's r, R2 and the mean absolute error, for a continuous target."""
    first, second = truth - truth.mean(), predicted - predicted.mean()
    total = first @ first or np.nan
    return {
        "r": float(first @ second / np.sqrt(total * (second @ second or np.nan))),
        "r2": float(1 - np.square(truth - predicted).sum() / total),
        "mae": float(np.abs(truth - predicted).mean()),
    }


def brier(labels: NDArray, probabilities: NDArray) -> float:
    """Half the mean squared error over classes, which runs from 0 to 1 and is the usual
    score for two classes.
    """
    return float(
        np.square(probabilities - np.eye(probabilities.shape[1])[labels])
        .sum(axis=1)
        .mean()
        / 2
    )


def reliability(
    labels: NDArray, probabilities: NDArray, bins: int = 10
) -> NDArray[np.float64]:
    """Rows of (count, mean predicted probability, observed share), for each occupied
    bin of equal width.
    """
    classes = _scored_classes(probabilities.shape[1])
    stated = probabilities[:, classes].ravel()
    happened = (labels[:, None] == np.array(classes)).ravel()
    where = np.minimum((stated * bins).astype(int), bins - 1)
    return np.array(
        [
            [(rows := where == b).sum(), stated[rows].mean(), happened[rows].mean()]
            for b in np.unique(where)
        ]
    )


def calibration_error(labels: NDArray, probabilities: NDArray) -> float:
    """Expected calibration error: the mean gap between predicted probability and
    observed share.
    """
    count, stated, observed = reliability(labels, probabilities).T
    return float(np.average(np.abs(stated - observed), weights=count))


def _columns_of(
    labels: ArrayLike, columns: int, classes: ArrayLike | None
) -> NDArray[np.intp]:
    """The column of each person's class, or -1 for a person with no label."""
    present, numbers = encode_labels(labels)
    if classes is None and len(present) in (0, 1, columns):
        return numbers
    if classes is None and present[0] != 0:
        raise InputError(
            f"The labels hold {len(present)} classes, for {columns} columns. Name each"
            " with `classes`."
        )
    named = np.asarray(range(columns) if classes is None else classes).tolist()
    if strangers := [label for label in present.tolist() if label not in named]:
        raise InputError(
            f"No column of the probabilities is for the label {strangers[0]!r}."
        )
    return np.array([*map(named.index, present.tolist()), -1])[numbers]


def _scored_classes(classes: int) -> list[int]:
    return [1] if classes == 2 else list(range(classes))


def _ordered_pairs(positive: NDArray[np.bool_], score: NDArray) -> tuple[float, int]:
    """Mann-Whitney U, with ties as halves, and the number of positive-negative
    pairs.
    """
    count = int(positive.sum())
    return float(rankdata(score)[positive].sum()) - count * (count + 1) / 2, count * (
        len(positive) - count
    )


def _share(hits: NDArray[np.bool_]) -> float:
    return float(hits.mean()) if len(hits) else np.nan


def _mean_of_defined(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan
