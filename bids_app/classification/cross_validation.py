"""Cross-validation in which everything, down to imputation, is fitted on a fold's
training people alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_app.classification.features import Shared
from bids_app.classification.models import make_model
from bids_app.classification.sample import Sample
from bids_app.errors import InputError
from bids_app.estimators.labels import UNLABELLED, encode_labels
from bids_app.evaluation.folds import Fold, site_folds, stratified_folds
from bids_app.evaluation.permutation import concordance
from bids_app.runtime.progress import report_step

_MIN_CONTINUOUS_FOLD = 3  # people, for a correlation
_MIN_TRAINING_CLASS = 2
SHUFFLED = "{} shuffled"


def make_folds(
    labels: ArrayLike,
    sites: ArrayLike | None = None,
    by_site: bool = False,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    families: ArrayLike | None = None,
    continuous: bool = False,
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
    families : array-like of shape (people,), optional
        Nobody is trained on while a relative is held out.
    continuous : bool, default=False
        The labels are numbers, and do not stratify the folds.

    Returns
    -------
    list of Fold
        Each has the row numbers `train` and `test`. The list serves as scikit-learn's
        `cv`.
    """
    if continuous:
        labels = np.asarray(labels, dtype=float) * 0
    _, labels = encode_labels(labels)
    labelled = np.flatnonzero(labels != UNLABELLED)
    places = np.zeros(len(labels)) if sites is None else np.asarray(sites)
    family = np.arange(len(labels)) if families is None else np.asarray(families)
    if by_site:
        splits = site_folds(places[labelled], repeats)
    else:
        most = np.bincount(labels[labelled]).min()
        most //= _MIN_CONTINUOUS_FOLD if continuous else 1
        splits = stratified_folds(
            labels[labelled],
            min(folds, int(most)),
            repeats,
            seed,
            places[labelled],
            None if len(set(family)) == len(family) else family[labelled],
        )
    made = []
    for split in splits:
        test = labelled[split.test]
        barred = np.isin(family, family[test])
        barred |= by_site & (places == places[test[0]])
        train = np.flatnonzero(~barred)
        sizes = np.bincount(labels[train] + 1, minlength=labels.max() + 2)[1:]
        if sizes.min() < _MIN_TRAINING_CLASS:
            held = f"the site {places[test[0]]}" if by_site else "a fold"
            raise InputError(
                f"Holding out {held} leaves a class with under {_MIN_TRAINING_CLASS}"
                " people to train on."
            )
        made.append(replace(split, train=train, test=test))
    return made


@dataclass(frozen=True)
class Shuffled:
    """What the permutation test needs, with a row for everyone."""

    labels: NDArray  # people x shuffles, of class numbers or values
    blocks: NDArray  # within which held-out people are compared


def predict_fold(
    sample: Sample,
    labels: NDArray,
    fold: Fold,
    models: Sequence[str],
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    continuous: bool = False,
    shuffled: Shuffled | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Each named model's outputs for the fold's held-out people.

    With `shuffled`, each stacked model also has an entry named by `SHUFFLED`: this
    fold's share in the test statistic, for the true labels and then for each shuffle.
    """
    seed = int(np.random.default_rng([seed, fold.repeat, fold.fold]).integers(2**31))
    train, test = sample[fold.train], sample[fold.test]
    of_train: Shared = {}
    of_test: Shared = {}
    found = {}
    waiting = {
        name: make_model(name, epochs, seed, device, continuous) for name in models
    }
    for name in models:
        report_step(name)
        model = waiting.pop(name)
        if shuffled is None or not model.is_stacked:
            model.fit(train, labels[fold.train], of_train)
        else:
            rows = fold.train[np.isfinite(labels[fold.train])]
            model.fit(train, labels[fold.train], of_train, shuffled.labels[rows])
            truth = np.column_stack([labels[fold.test], shuffled.labels[fold.test]])
            found[SHUFFLED.format(name)] = concordance(
                model.shuffled_scores(test, of_test),
                model.classifier_.as_columns(truth),
                shuffled.blocks[fold.test],
            )
        found[name] = model.outputs(test, of_test)
        needed = {key for each in waiting.values() for key in each.shared_keys}
        for key in of_train.keys() - needed:
            del of_train[key], of_test[key]
    return found
