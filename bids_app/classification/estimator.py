"""Whole models, from a `Sample` to class probabilities or values."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bids_app.classification.adjustment import Confounds
from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.features import Features, Shared
from bids_app.classification.register import are_registered, register_of
from bids_app.classification.sample import Sample, as_sample
from bids_app.classification.stack import Part, Stack
from bids_app.errors import InputError
from bids_app.estimators.labels import Predictor, as_labels
from bids_app.estimators.savable import Savable

IMAGING_STEPS = ("encoder", "connectivity")
FEATURE_STEPS = (*IMAGING_STEPS, "covariates")


class Model(Predictor, Savable, saved_as="model"):
    """Feature steps, and a classifier on top.

    A `Stack` takes the steps' features as separate parts. Any other classifier takes
    them side by side, each scaled to a total variance of 1. The `confounds` of a
    `Sample` are removed from the imaging steps' features first.

    `make_model` builds the named ones. A search can reach into each step, as in
    ``encoder__epochs``.

    Parameters
    ----------
    encoder, connectivity, covariates : transformer or None
        Each turns a `Sample` into people x features.
    classifier : classifier
        Any of scikit-learn's serves too, though the model can then not be saved.
    continuous : bool, default=False
        Predict numbers, and not classes. `classifier` must then be a regressor.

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
        continuous: bool = False,
    ) -> None:
        self.encoder = encoder
        self.connectivity = connectivity
        self.covariates = covariates
        self.classifier = classifier
        self.continuous = continuous

    def fit(
        self,
        X: Sample,
        y: ArrayLike,
        shared: Shared | None = None,
        shuffled: NDArray | None = None,
    ) -> Self:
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
        shuffled : ndarray of shape (labelled people, shuffles), optional
            Other class numbers or values, which a `Stack` fits at the same time for
            `shuffled_scores`.

        Returns
        -------
        self
        """
        sample, shared = as_sample(X), {} if shared is None else shared
        if self.needs_frames and not sample.has_frames:
            raise InputError("This model needs time series, and not matrices.")
        numbers = self._learn_labels(y, len(sample))
        labels = numbers if self.continuous else as_labels(numbers)
        labelled = np.isfinite(labels)
        self.numbered_classes_ = self.classes_
        self.n_parcels_ = sample.parcels
        self.register_ = register_of(sample[labelled].scans)
        blocks = {}
        for name in FEATURE_STEPS:
            if (step := getattr(self, name)) is None:
                continue
            if repr(step) not in shared:
                adjust = name in IMAGING_STEPS
                shared[repr(step)] = Features.fit(step, sample, labels, adjust=adjust)
            blocks[name] = shared[repr(step)].of(labelled)
        if not any(block.values.shape[1] for block in blocks.values()):
            raise InputError(
                "The model has no features. Give the Sample the covariates that it is"
                " to use."
            )
        self.steps_ = {name: block.step for name, block in blocks.items()}
        self.adjustments_ = {name: block.adjustment for name, block in blocks.items()}
        self.scales_ = {
            name: 1.0 if self.is_stacked else _spread(block.values)
            for name, block in blocks.items()
        }
        others = {} if shuffled is None else {"shuffled": shuffled}
        self.classifier_ = clone(self.classifier).fit(
            self._join(blocks), numbers[labelled], **others
        )
        if self.is_stacked and shuffled is None:
            self.classifier_.forget_people()
        return self

    def outputs(self, X: Sample, shared: Shared | None = None) -> NDArray[np.float64]:
        """As `predict_proba` or, for a continuous target, people x 1 of values."""
        features = self._features(as_sample(X), shared)
        if self.continuous:
            return np.asarray(self.classifier_.predict(features), float)[:, None]
        order = np.argsort(self.numbered_classes_)
        return self.classifier_.predict_proba(features)[:, order]

    def shuffled_scores(self, X: Sample, shared: Shared | None = None) -> NDArray:
        """See `Stack.shuffled_scores`."""
        return self.classifier_.shuffled_scores(self._features(X, shared))

    def was_trained_on(self, X: Sample) -> NDArray[np.bool_]:
        """True for each person with a run whose label the model has learnt."""
        return are_registered(as_sample(X).scans, self.register_)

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
        self._refuse_if_continuous()
        return self.outputs(X, shared)

    def transform(self, X: Sample, shared: Shared | None = None) -> NDArray:
        """The last features before the class probabilities, a row a person."""
        features = self._features(as_sample(X), shared)
        return self.classifier_.transform(features).reshape(len(X), -1)

    def name_classes(self, names: ArrayLike) -> None:
        """Name the classifier's classes, in its order. `classes_` stays sorted."""
        self.numbered_classes_ = np.asarray(names)
        self.classes_ = np.sort(self.numbered_classes_)

    @property
    def is_stacked(self) -> bool:
        return isinstance(self.classifier, Stack)

    @property
    def shared_keys(self) -> list[str]:
        return [repr(getattr(self, name)) for name in FEATURE_STEPS]

    @property
    def needs_frames(self) -> bool:
        steps = (getattr(self, name) for name in IMAGING_STEPS)
        return any(getattr(step, "needs_frames", False) for step in steps)

    @property
    def confounds_(self) -> Confounds | None:
        """How the model reads the confounds that it removes, if any."""
        adjustments = filter(None, self.adjustments_.values())
        return next((each.confounds_ for each in adjustments), None)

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
            "register": self.register_,
            **self.steps_,
            **{f"{name}_adjustment": each for name, each in self.adjustments_.items()},
            "classifier": self.classifier_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.name_classes(fitted["classes"])
        self.n_parcels_ = fitted["parcels"]
        self.scales_ = fitted["scales"]
        self.register_ = fitted["register"]
        names = [name for name in FEATURE_STEPS if name in self.scales_]
        self.steps_ = {name: fitted[name] for name in names}
        self.adjustments_ = {name: fitted[f"{name}_adjustment"] for name in names}
        self.classifier_ = fitted["classifier"]
        self.set_params(
            **clone(self.steps_),
            classifier=clone(self.classifier_),
            continuous=not fitted["classes"],
        )

    def _features(self, sample: Sample, shared: Shared | None) -> Any:
        check_is_fitted(self, "classifier_")
        if sample.parcels != self.n_parcels_:
            raise InputError(
                f"The model was fitted on {self.n_parcels_} parcels, and is given"
                f" {sample.parcels}."
            )
        shared = {} if shared is None else shared
        for name, step in self.steps_.items():
            if repr(step) not in shared:
                adjustment = self.adjustments_[name]
                shared[repr(step)] = Features.apply(step, adjustment, sample)
        return self._join(
            {name: shared[repr(step)] for name, step in self.steps_.items()}
        )

    def _join(self, blocks: dict[str, Features]) -> Any:
        if self.is_stacked:
            parts: dict[str, Part] = {}
            for name, block in blocks.items():
                for kind, part in block.parts(name).items():
                    parts[kind] = parts[kind].beside(part) if kind in parts else part
            return parts
        return np.hstack(
            [block.values / self.scales_[name] for name, block in blocks.items()]
        )


def _spread(features: NDArray) -> float:
    return float(np.sqrt(features.var(axis=0).sum())) or 1.0
