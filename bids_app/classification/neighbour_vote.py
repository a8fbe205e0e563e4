"""scikit-learn's nearest neighbours, set up for small cohorts and for saving."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_app.estimators import Predictor, Savable


class NeighbourVote(Predictor, Savable, saved_as="neighbour-vote"):
    """Each class's share, or the mean value, of a person's nearest training people:
    `neighbours` of them, and at most half of all.
    """

    def __init__(self, neighbours: int = 20, continuous: bool = False) -> None:
        self.neighbours = neighbours
        self.continuous = continuous

    def fit(self, X: NDArray, y: ArrayLike) -> Self:
        self.references_ = X
        self.labels_ = self._learn_labels(y, len(X))
        return self

    def outputs(self, X: NDArray) -> NDArray[np.float64]:
        # Slow to import, and few calls need it.
        from sklearn.neighbors import KNeighborsRegressor

        count = max(1, min(self.neighbours, len(self.references_) // 2))
        votes = self.labels_[:, None]
        if not self.continuous:
            votes = np.eye(len(self.classes_))[self.labels_]
        return KNeighborsRegressor(count).fit(self.references_, votes).predict(X)

    def transform(self, X: NDArray) -> NDArray:
        return X

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "references": self.references_,
            "labels": self.labels_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.references_ = fitted["references"]
        self.labels_ = fitted["labels"]
