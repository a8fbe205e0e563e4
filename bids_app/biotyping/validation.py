"""Cross-validation of the biotype-informed classifier and its comparisons, by patient,
with label permutations.

Folds are dealt without regard to the labels. True and shuffled labels can therefore
share the folds and each fold's clustering, which keeps the permutation test exact.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from bids_app.biotyping.boosting import held_out_probabilities
from bids_app.biotyping.clustering import Clusterer
from bids_app.biotyping.patches import Patch
from bids_app.errors import InputError
from bids_app.estimators.labels import UNLABELLED, encode_labels
from bids_app.evaluation.folds import stratified_folds
from bids_app.evaluation.inference import paired_test
from bids_app.evaluation.metrics import auc

INFORMED, NAIVE, RANDOM, SIZE_PLACE = MODELS = (
    "biotype-informed",
    "naive",
    "random-partition",
    "size-place",
)
METRICS = (
    *("model", "accuracy", "accuracy_sd", "balanced_accuracy", "auc", "p_permutation"),
    *("n", "majority_rate", "permutation_statistic", "informed_gain", "p_gain"),
)
REPEATS = 100
PARTITIONS = 1000
PERMUTATION_REPEATS = 10
LABELLINGS_AT_ONCE = 1024


class Design(NamedTuple):
    """What a model learns from: rows of `features`, each of one patient, and the
    classifier that takes each row.

    `held_out` is repeats x folds x patients, and `groups` repeats x folds x rows.
    """

    features: np.ndarray
    owners: np.ndarray
    held_out: np.ndarray
    groups: np.ndarray

    def first(self, repeats: int) -> "Design":
        return self._replace(
            held_out=self.held_out[:repeats], groups=self.groups[:repeats]
        )


class Validation(NamedTuple):
    """`metrics` has a row a model; `probabilities` (by patient) and `null` (by
    permutation) have a column a model.
    """

    metrics: pd.DataFrame
    probabilities: pd.DataFrame
    null: pd.DataFrame


@dataclass
class Validator:
    """Cross-validates any number of targets on one cohort.

    Parameters
    ----------
    clusterer : Clusterer
        A fitted `Biotyper`'s `clusterer_`. The clustering is refitted in every fold.
    places : ndarray of shape (patients, columns)
        Each lesion's size and place, from `size_and_place`.
    repeats, partitions, permutations : int
        How many repeats of the folds, random groupings of the patches, and shuffles of
        the labels.
    seed : int, default=0
    device : str, default="cpu"
    """

    clusterer: Clusterer
    places: np.ndarray
    repeats: int = REPEATS
    partitions: int = PARTITIONS
    permutations: int = 1000
    seed: int = 0
    device: str = "cpu"
    _designs: dict[tuple[bytes, int], dict[str, Design]] = field(
        default_factory=dict, init=False, repr=False
    )

    def validate(
        self,
        labels: ArrayLike,
        folds: int = 10,
        track: Callable[[Iterable[str]], Iterable[str]] = iter,
    ) -> Validation:
        """Validate the four models on one target.

        Parameters
        ----------
        labels : array-like of shape (patients,)
            Two classes, of which the one that sorts last is positive. Patients whose
            label is None or NaN help to cluster, and are never scored.
        folds : int, default=10
        track : callable, optional
            Wraps the loop over models, to show progress.

        Returns
        -------
        Validation
        """
        _, labels = two_classes(labels)
        labelled = labels != UNLABELLED
        truth, designs = labels[labelled] == 1, self.designs(labelled, folds)
        shuffled = np.random.default_rng(self.seed).permuted(
            np.tile(truth, (self.permutations, 1)), axis=1
        )
        rows, probabilities, null, fold_accuracies = [], {}, {}, {}
        for model in track(MODELS):
            design = designs[model]
            scores = held_out_scores(design, truth[:, None], self.device)[..., 0]
            observed, null[model] = np.split(
                self._balanced_accuracies(design, np.vstack([truth, shuffled]).T), [1]
            )
            fold_accuracies[model] = _fold_accuracies(
                (scores > 0.5) == truth, design.held_out, self.repeats
            )
            gain = paired_test(
                fold_accuracies[INFORMED],
                fold_accuracies[model],
                design.held_out.shape[1],
            )
            at_least = np.sum(null[model] >= observed - 1e-12)
            tests = {
                "p_permutation": (
                    (1 + at_least) / (1 + self.permutations)
                    if self.permutations
                    else np.nan
                ),
                "n": len(truth),
                "majority_rate": max(truth.mean(), 1 - truth.mean()),
                "permutation_statistic": observed[0],
                "informed_gain": np.nan if model == INFORMED else gain.mean,
                "p_gain": np.nan if model == INFORMED else gain.p,
            }
            rows.append({"model": model, **_summary(scores, truth), **tests})
            probabilities[model] = scores.mean(axis=0)
        return Validation(
            pd.DataFrame(rows),
            pd.DataFrame(probabilities, np.flatnonzero(labelled)),
            pd.DataFrame(null),
        )

    def designs(self, labelled: np.ndarray, folds: int) -> dict[str, Design]:
        """Each model's design over the labelled patients.

        Targets that label the same patients share them.
        """
        key = labelled.tobytes(), folds
        if key not in self._designs:
            self._designs[key] = self._make_designs(labelled, folds)
        return self._designs[key]

    def _make_designs(self, labelled: np.ndarray, folds: int) -> dict[str, Design]:
        patches, n_labelled = self.clusterer.patches, int(labelled.sum())
        splits = stratified_folds(np.zeros(n_labelled), folds, self.repeats, self.seed)
        held_out = np.array(
            [np.isin(np.arange(n_labelled), split.test) for split in splits]
        )
        training = np.ones((len(splits), len(labelled)), dtype=bool)
        training[:, labelled] = ~held_out
        rows = labelled[patches.owners]
        means, owners = (
            patches.means[rows],
            (np.cumsum(labelled) - 1)[patches.owners[rows]],
        )
        biotypes = np.array(
            [fitted.assign(means) for fitted in self.clusterer.fit(training)],
            dtype=np.int8,
        )
        held_out = held_out.reshape(self.repeats, -1, n_labelled)
        informed = Design(
            means, owners, held_out, biotypes.reshape(self.repeats, -1, len(means))
        )
        whole = np.arange(n_labelled), held_out, np.zeros(held_out.shape, dtype=np.int8)
        return {
            INFORMED: informed,
            NAIVE: Design(
                patches.lesion_means(patches.means, patches.sizes)[labelled], *whole
            ),
            RANDOM: _partition_at_random(
                informed, self.partitions, np.random.default_rng(self.seed)
            ),
            SIZE_PLACE: Design(self.places[labelled], *whole),
        }

    def _balanced_accuracies(
        self, design: Design, labellings: np.ndarray
    ) -> np.ndarray:
        """Each labelling's balanced accuracy over the first `PERMUTATION_REPEATS`
        repeats.
        """
        design, found = design.first(PERMUTATION_REPEATS), []
        for batch in np.split(
            labellings,
            range(LABELLINGS_AT_ONCE, labellings.shape[1], LABELLINGS_AT_ONCE),
            axis=1,
        ):
            hits = ((held_out_scores(design, batch, self.device) > 0.5) == batch).mean(
                axis=0
            )
            found.append(_balanced(hits.T, batch.T))
        return np.concatenate(found)


def two_classes(labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each patient's 0, 1 or `UNLABELLED`."""
    classes, numbers = encode_labels(labels)
    if len(classes) != 2:
        raise InputError(
            f"Biotypes predict two classes, and the labels hold {classes.tolist()}. "
            "A patient with no label is marked by None or NaN."
        )
    return classes, numbers


def size_and_place(
    lesions: Sequence[Sequence[Patch]], centroids: np.ndarray | None = None
) -> np.ndarray:
    """Each lesion's number of parcels, and their mean position or else their share in
    each community.
    """
    n_communities = 1 + max(patch.community for lesion in lesions for patch in lesion)
    rows = []
    for lesion in lesions:
        parcels = np.concatenate([patch.parcels for patch in lesion])
        communities = np.concatenate(
            [np.full(len(patch.parcels), patch.community) for patch in lesion]
        )
        places = (
            np.eye(n_communities)[communities]
            if centroids is None
            else centroids[parcels]
        )
        rows.append([len(parcels), *places.mean(axis=0)])
    return np.array(rows)


def held_out_scores(
    design: Design, labellings: np.ndarray, device: str = "cpu"
) -> np.ndarray:
    """Each patient's held-out probability, the mean over their rows: repeats x patients
    x labellings.
    """
    n_repeats, n_folds, n_patients = design.held_out.shape
    fold, train, test = classifiers_of(design)
    totals = np.zeros((n_repeats, n_patients, labellings.shape[1]))
    arguments = (
        design.features,
        labellings[design.owners],
        train,
        test,
        torch.device(device),
    )
    for classifiers, rows, probabilities in held_out_probabilities(*arguments):
        np.add.at(
            totals, (fold[classifiers] // n_folds, design.owners[rows]), probabilities
        )
    # Rounding keeps a probability of exactly one half on the same side on every device.
    return (totals / np.bincount(design.owners)[:, None]).round(9)


def classifiers_of(design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each classifier that has held-out rows to predict: its fold, its training
    rows and those rows.
    """
    held = design.held_out[..., design.owners].reshape(-1, len(design.owners))
    groups = design.groups.reshape(held.shape)
    fold, group = np.unique([np.nonzero(held)[0], groups[held]], axis=1)
    members = groups[fold] == group[:, None]
    return fold, classifier_rows(members, ~held[fold]), members & held[fold]


def classifier_rows(members: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each classifier's training rows: those of its biotype, or all of them where the
    biotype has none.
    """
    return np.where(
        (members & training).any(axis=1, keepdims=True), members & training, training
    )


def _partition_at_random(
    informed: Design, partitions: int, rng: np.random.Generator
) -> Design:
    """Shuffle each fold's training patches among groups of the biotypes' sizes;
    held-out patches draw from them.
    """
    repeats = np.arange(partitions) % len(informed.groups)
    held_out, groups = informed.held_out[repeats], informed.groups[repeats]
    for fold, held in zip(
        groups.reshape(-1, groups.shape[2]),
        held_out.reshape(-1, held_out.shape[2]),
        strict=True,
    ):
        held = held[informed.owners]
        fold[~held] = training = rng.permutation(fold[~held])
        fold[held] = training[rng.integers(len(training), size=held.sum())]
    return informed._replace(held_out=held_out, groups=groups)


def _summary(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Means over the repeats, each of which holds every patient out once."""
    hits = (scores > 0.5) == truth
    return {
        "accuracy": hits.mean(),
        "accuracy_sd": hits.mean(axis=1).std(ddof=1) if len(hits) > 1 else np.nan,
        "balanced_accuracy": _balanced(hits, truth).mean(),
        "auc": float(
            np.mean([auc(truth, np.column_stack([1 - each, each])) for each in scores])
        ),
    }


def _balanced(hits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return (hits.mean(axis=1, where=truth) + hits.mean(axis=1, where=~truth)) / 2


def _fold_accuracies(
    hits: np.ndarray, held_out: np.ndarray, repeats: int
) -> np.ndarray:
    """Each fold's accuracy. Random partitions that share a fold are averaged."""
    accuracies = (hits[:, None] & held_out).sum(axis=2) / held_out.sum(axis=2)
    return np.concatenate(
        [accuracies[repeat::repeats].mean(axis=0) for repeat in range(repeats)]
    )
