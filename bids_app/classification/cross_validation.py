"""Cross-validation in which everything, down to imputation, is fitted on a fold's
training people alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_app.classification.estimator import Shared
from bids_app.classification.models import make_model
from bids_app.classification.sample import Sample
from bids_app.errors import InputError
from bids_app.estimators.labels import UNLABELLED, encode_labels
from bids_app.evaluation.folds import Fold, site_folds, stratified_folds

MIN_CLASS = 3
_MIN_TRAINING_CLASS = 2


def make_folds(
    labels: ArrayLike,
    sites: ArrayLike | None = None,
    by_site: bool = False,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
) -> list[Fold]:
    """Split people into the folds that the command uses.

    Parameters
    ----------
    labels : array-like of shape (people,)
        People whose label is None or NaN are never held out. They join every training
        set, unless their site is.
    sites : array-like of shape (people,), optional
        Folds are stratified by site as well as by class.
    by_site : bool, default=False
        Hold out each site in turn instead.
    folds : int, default=5
        There are never more than the smallest class has people.
    repeats : int, default=1
    seed : int, default=0

    Returns
    -------
    list of Fold
        Each has the row numbers `train` and `test`. The list serves as scikit-learn's
        `cv`.
    """
    _, labels = encode_labels(labels)
    labelled = np.flatnonzero(labels != UNLABELLED)
    unlabelled = np.flatnonzero(labels == UNLABELLED)
    places = np.zeros(len(labels)) if sites is None else np.asarray(sites)
    if by_site:
        splits = site_folds(places[labelled], repeats)
    else:
        count = min(folds, int(np.bincount(labels[labelled]).min()))
        splits = stratified_folds(
            labels[labelled], count, repeats, seed, places[labelled]
        )
    made = []
    for split in splits:
        train, test = labelled[split.train], labelled[split.test]
        if (
            np.bincount(labels[train], minlength=labels.max() + 1).min()
            < _MIN_TRAINING_CLASS
        ):
            held = f"the site {places[test[0]]}" if by_site else "a fold"
            raise InputError(
                f"Holding out {held} leaves a class with under {_MIN_TRAINING_CLASS}"
                " people to train on."
            )
        joining = (
            unlabelled[places[unlabelled] != places[test[0]]] if by_site else unlabelled
        )
        made.append(replace(split, train=np.union1d(train, joining), test=test))
    return made


def predict_fold(
    sample: Sample,
    labels: NDArray,
    fold: Fold,
    models: Sequence[str],
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> dict[str, NDArray[np.float64]]:
    """Each named model's class probabilities for the fold's held-out people."""
    seed = int(np.random.default_rng([seed, fold.repeat, fold.fold]).integers(2**31))
    train, test = sample[fold.train], sample[fold.test]
    of_train: Shared = {}
    of_test: Shared = {}
    fitted = (
        make_model(name, epochs, seed, device).fit(train, labels[fold.train], of_train)
        for name in models
    )
    return {
        name: model.predict_proba(test, of_test)
        for name, model in zip(models, fitted, strict=True)
    }
