"""scikit-learn's logistic regression and neighbour vote, set up for small cohorts and
for saving.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.neighbors import KNeighborsClassifier

from bids_app.estimators import Classifier, Savable
from bids_app.evaluation.folds import stratified_folds

_INNER_FOLDS = 3


class Logistic(Classifier, Savable, saved_as="logistic"):
    """Ridge logistic regression, with the penalty chosen by log loss on inner folds of
    the training people.

    `strengths` are the inverse penalties to try. They suit features whose total
    variance is about 1.
    """

    def __init__(
        self,
        strengths: Sequence[float] = (0.03, 0.3, 1.0, 3.0, 10.0, 30.0),
        seed: int = 0,
    ) -> None:
        self.strengths = strengths
        self.seed = seed

    def fit(self, X: NDArray, y: ArrayLike) -> Self:
        numbers = self._learn_classes(y, len(X))
        regression = LogisticRegression()
        if np.bincount(numbers).min() >= _INNER_FOLDS:
            folds = stratified_folds(numbers, _INNER_FOLDS, seed=self.seed)
            regression = LogisticRegressionCV(
                Cs=list(self.strengths),
                l1_ratios=[0],
                cv=list(map(tuple, folds)),
                scoring="neg_log_loss",
                use_legacy_attributes=False,
            )
        # In single precision the line search can stall a hair from the optimum, which
        # changes no score.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression.fit(X, numbers)
        self._set_weights(regression.coef_.T, regression.intercept_)
        return self

    def predict_proba(self, X: NDArray) -> NDArray[np.float64]:
        return self.regression_.predict_proba(X)

    def transform(self, X: NDArray) -> NDArray[np.float64]:
        """The log odds."""
        return self.regression_.decision_function(X)

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "weights": self.regression_.coef_.T,
            "intercept": self.regression_.intercept_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self._set_weights(fitted["weights"], fitted["intercept"])

    def _set_weights(self, weights: NDArray, intercept: NDArray) -> None:
        """In double precision, so that a person scores the same alone as in a batch."""
        self.regression_ = LogisticRegression()
        self.regression_.coef_ = weights.T.astype(np.float64)
        self.regression_.intercept_ = intercept.astype(np.float64)
        self.regression_.classes_ = self.classes_


class NeighbourVote(Classifier, Savable, saved_as="neighbour-vote"):
    """Each class's share of a person's nearest training people: `neighbours` of them,
    and at most half of all.
    """

    def __init__(self, neighbours: int = 20) -> None:
        self.neighbours = neighbours

    def fit(self, X: NDArray, y: ArrayLike) -> Self:
        self.references_ = X
        self.numbers_ = self._learn_classes(y, len(X))
        return self

    def predict_proba(self, X: NDArray) -> NDArray[np.float64]:
        count = max(1, min(self.neighbours, len(self.references_) // 2))
        return (
            KNeighborsClassifier(count)
            .fit(self.references_, self.numbers_)
            .predict_proba(X)
        )

    def transform(self, X: NDArray) -> NDArray:
        return X

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "references": self.references_,
            "class_numbers": self.numbers_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.references_ = fitted["references"]
        self.numbers_ = fitted["class_numbers"]
