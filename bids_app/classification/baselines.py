"""Classifiers with no network: logistic regression and voting among neighbours."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from bids_app.classification.state import Estimator
from bids_app.evaluation.folds import stratified_folds

# Inverse penalties, for features whose total variance is about 1.
_STRENGTHS = (0.03, 0.3, 1.0, 3.0, 10.0, 30.0)
_INNER_FOLDS = 3


class Logistic(Estimator):
    """Ridge logistic regression, with the penalty chosen by log loss on inner folds of the training people."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, features: NDArray, labels: NDArray) -> Self:
        enough = np.bincount(labels).min() >= _INNER_FOLDS
        self.strength_ = self._best_strength(features, labels) if enough else 1.0
        model = _refit(LogisticRegression(), self.strength_, features, labels)
        self.weights_, self.intercept_ = model.coef_.T.astype(np.float64), model.intercept_.astype(np.float64)
        return self

    def predict_proba(self, features: NDArray) -> NDArray[np.float64]:
        scores = self.transform(features)
        return softmax(np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores, axis=1)

    def transform(self, features: NDArray) -> NDArray[np.float64]:
        return features @ self.weights_ + self.intercept_

    def _best_strength(self, features: NDArray, labels: NDArray) -> float:
        likelihood = np.zeros(len(_STRENGTHS))
        for fold in stratified_folds(labels, _INNER_FOLDS, seed=self.seed):
            model, known, held = LogisticRegression(warm_start=True), features[fold.train], features[fold.test]
            for number, strength in enumerate(_STRENGTHS):
                chances = _refit(model, strength, known, labels[fold.train]).predict_proba(held)
                likelihood[number] += np.log(chances[np.arange(len(held)), labels[fold.test]] + 1e-9).sum()
        return _STRENGTHS[likelihood.argmax()]


class NeighbourVote(Estimator):
    """Each class's share of a person's nearest training people: 20 of them, or half if there are under 40."""

    def __init__(self, neighbours: int = 20) -> None:
        self.neighbours = neighbours

    def fit(self, features: NDArray, labels: NDArray) -> Self:
        self.references_, self.votes_ = features, np.eye(labels.max() + 1)[labels]
        return self

    def predict_proba(self, features: NDArray) -> NDArray[np.float64]:
        search = NearestNeighbors(n_neighbors=max(1, min(self.neighbours, len(self.references_) // 2)))
        return self.votes_[search.fit(self.references_).kneighbors(features, return_distance=False)].mean(axis=1)

    def transform(self, features: NDArray) -> NDArray:
        return features


def _refit(model: LogisticRegression, strength: float, features: NDArray, labels: NDArray) -> LogisticRegression:
    # In single precision the line search can stall a hair from the optimum, which changes no score.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.set_params(C=strength).fit(features, labels)
