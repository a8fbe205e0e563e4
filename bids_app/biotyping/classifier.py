"""Prediction from biotypes as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bids_app.biotyping.model import Biotyper, Lesions
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import place_shams
from bids_app.estimators import Classifier


class BiotypeClassifier(Classifier, BaseEstimator):
    """Predicts classes from lesions, with the pooled predictor.

    Each `fit` finds the biotypes anew, from its own patients alone.

    Its `X` is a list of lesions, each the list of patches that
    `LesionProfiler.transform` gives.

    Parameters
    ----------
    profiler : LesionProfiler
        Fitted on `controls`.
    controls : sequence of ndarray, each of shape (parcels, parcels)
    covariates : ndarray of shape (controls, columns), optional
        As the profiler was given them.
    n_biotypes : int, optional
        By default it is chosen from the data.
    seed : int, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    biotyper_ : Biotyper
    """

    def __init__(
        self,
        profiler: LesionProfiler,
        controls: Sequence[np.ndarray],
        covariates: np.ndarray | None = None,
        n_biotypes: int | None = None,
        seed: int = 0,
    ) -> None:
        self.profiler = profiler
        self.controls = controls
        self.covariates = covariates
        self.n_biotypes = n_biotypes
        self.seed = seed

    def fit(self, X: Lesions, y: ArrayLike) -> Self:
        self._learn_classes(y, len(X))
        shams = place_shams(self.profiler, self.controls, self.covariates, X, self.seed)
        self.biotyper_ = Biotyper(self.n_biotypes).fit(X, shams, {"label": y})
        return self

    def predict_proba(self, X: Lesions) -> np.ndarray:
        """Patients x `classes_`."""
        return self.biotyper_.predict_pooled(X, "label").outputs

    def __sklearn_clone__(self) -> Self:
        """The profiler stays fitted: it has seen the controls, and no patient."""
        return type(self)(**self.get_params(deep=False))
