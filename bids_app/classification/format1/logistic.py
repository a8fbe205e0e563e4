"""The baselines' logistic regression in format 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bids_app.estimators import Classifier, Savable


class Logistic(Classifier, Savable, saved_as="logistic"):
    def predict_proba(self, X: NDArray) -> NDArray[np.float64]:
        odds = self.transform(X)
        return softmax(np.hstack([0 * odds, odds]) if odds.shape[1] == 1 else odds, 1)

    def transform(self, X: NDArray) -> NDArray[np.float64]:
        """The log odds."""
        return X @ self.weights_.astype(np.float64) + self.intercept_

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.weights_, self.intercept_ = fitted["weights"], fitted["intercept"]
