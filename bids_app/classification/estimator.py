"""Whole models, from a `Sample` to class probabilities."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.population_graph import Nodes
from bids_app.classification.sample import Sample, as_sample
from bids_app.errors import InputError
from bids_app.estimators.labels import UNLABELLED, Classifier, as_labels
from bids_app.estimators.savable import Savable

FEATURE_STEPS = ("encoder", "connectivity", "covariates")
# Feature steps, fitted, and their output for one sample, by the step's settings. Models
# that are given the same dictionary for the same people compute a step that they have
# in common only once.
Shared = dict[str, tuple[Any, NDArray]]


class Model(Classifier, Savable, saved_as="model"):
    """Feature steps side by side, each scaled to a total variance of 1, and a
    classifier on top.

    `make_model` builds the named ones. A search can reach into each step, as in
    ``encoder__epochs``.

    Parameters
    ----------
    encoder, connectivity, covariates : transformer or None
        Each turns a `Sample` into people x features.
    classifier : classifier
        Any of scikit-learn's serves too, though the model can then not be saved.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted. They name the columns of `predict_proba`.
    steps_ : dict
        The fitted feature steps, by their names above.
    classifier_ : classifier
    """

    def __init__(
        self,
        encoder: Any = None,
        connectivity: Any = None,
        covariates: Any = None,
        classifier: Any = None,
    ) -> None:
        self.encoder = encoder
        self.connectivity = connectivity
        self.covariates = covariates
        self.classifier = classifier

    def fit(self, X: Sample, y: ArrayLike, shared: Shared | None = None) -> Self:
        """Fit every step.

        Parameters
        ----------
        X : Sample, or a list of scans or of frames x parcels arrays
        y : array-like of shape (people,)
            Text or numbers. People whose label is None or NaN train only the feature
            steps.
        shared : dict, optional
            Give several models the same one, for the same people, and common steps are
            fitted once.

        Returns
        -------
        self
        """
        sample, shared = as_sample(X), {} if shared is None else shared
        if self.encoder is not None and not sample.has_frames:
            raise InputError(
                "A contrastive encoder needs time series, and not matrices."
            )
        numbers = self._learn_classes(y, len(sample))
        self.numbered_classes_ = self.classes_
        labelled = numbers != UNLABELLED
        self.n_parcels_ = sample.parcels
        self.steps_, blocks = {}, {}
        for name in FEATURE_STEPS:
            if (step := getattr(self, name)) is None:
                continue
            if repr(step) not in shared:
                fitted = clone(step).fit(sample, as_labels(numbers))
                shared[repr(step)] = fitted, fitted.transform(sample)
            self.steps_[name], features = shared[repr(step)]
            blocks[name] = features[labelled]
        if not any(block.shape[1] for block in blocks.values()):
            raise InputError(
                "The model has no features. Give the Sample the covariates that it is"
                " to use."
            )
        self.scales_ = {
            name: float(np.sqrt(block.var(axis=0).sum())) or 1.0
            for name, block in blocks.items()
        }
        self.classifier_ = clone(self.classifier).fit(
            self._join(blocks), numbers[labelled]
        )
        return self

    def predict_proba(
        self, X: Sample, shared: Shared | None = None
    ) -> NDArray[np.float64]:
        """Each class's probability.

        A person's row does not depend on who else is in `X`.

        Parameters
        ----------
        X : Sample, or a list of scans or of frames x parcels arrays
            With the parcels of the training people, in the same order.
        shared : dict, optional
            As for `fit`.

        Returns
        -------
        ndarray of shape (people, classes)
        """
        features = self._features(as_sample(X), shared)
        return self.classifier_.predict_proba(features)[
            :, np.argsort(self.numbered_classes_)
        ]

    def transform(self, X: Sample, shared: Shared | None = None) -> NDArray:
        """The last features before the class probabilities, a row a person."""
        features = self._features(as_sample(X), shared)
        return self.classifier_.transform(features).reshape(len(X), -1)

    def name_classes(self, names: ArrayLike) -> None:
        """Give the classifier's classes 0, 1, ...

        these names, in any order. `classes_` stays sorted.
        """
        self.numbered_classes_ = np.asarray(names)
        self.classes_ = np.sort(self.numbered_classes_)

    @property
    def encoder_(self) -> Any:
        """The fitted contrastive encoder, or None."""
        return self.steps_.get("encoder")

    @property
    def covariates_(self) -> CovariateFeatures:
        """How the model reads covariates; with no columns if it takes none."""
        readers = (getattr(step, "covariates_", step) for step in self.steps_.values())
        reader = next(
            (each for each in readers if isinstance(each, CovariateFeatures)), None
        )
        return reader or CovariateFeatures().fit(Sample([]))

    def constants(self) -> dict[str, Any]:
        return {}  # each step saves its own

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.numbered_classes_.tolist(),
            "parcels": self.n_parcels_,
            "scales": self.scales_,
            **self.steps_,
            "classifier": self.classifier_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.name_classes(fitted["classes"])
        self.n_parcels_ = fitted["parcels"]
        self.scales_ = fitted["scales"]
        self.steps_ = {
            name: fitted[name] for name in FEATURE_STEPS if name in self.scales_
        }
        self.classifier_ = fitted["classifier"]
        self.set_params(**clone(self.steps_), classifier=clone(self.classifier_))

    def _features(self, sample: Sample, shared: Shared | None) -> Any:
        check_is_fitted(self, "classifier_")
        if sample.parcels != self.n_parcels_:
            raise InputError(
                f"The model was fitted on {self.n_parcels_} parcels, and is given"
                f" {sample.parcels}."
            )
        shared = {} if shared is None else shared
        for step in self.steps_.values():
            if repr(step) not in shared:
                shared[repr(step)] = step, step.transform(sample)
        return self._join(
            {name: shared[repr(step)][1] for name, step in self.steps_.items()}
        )

    def _join(self, blocks: dict[str, NDArray]) -> Any:
        return np.hstack([block / self.scales_[name] for name, block in blocks.items()])


class PlusModel(Model, saved_as="plus-model"):
    """Hands each step's features to the population graph apart, since each makes its
    own kind of edge.
    """

    def _join(self, blocks: dict[str, NDArray]) -> Nodes:
        no_columns = next(iter(blocks.values()))[:, :0]
        embedding = blocks.get("encoder", no_columns)
        connections, amplitudes = np.split(embedding, [-self.n_parcels_], axis=1)
        return Nodes(
            linear=blocks.get("connectivity", no_columns),
            connections=connections,
            amplitudes=amplitudes,
            covariates=blocks.get("covariates", no_columns),
        )
