"""The paper's boosted classifiers in cross-validation, with those it is compared to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from bids_app.biotyping.biotypes import Biotypes
from bids_app.biotyping.boosting import held_out_probabilities
from bids_app.biotyping.patches import Patch, Patches

INFORMED, NAIVE, RANDOM, SIZE_PLACE = ENSEMBLES = (
    "biotype-informed",
    "naive",
    "random-partition",
    "size-place",
)


class Ensemble(NamedTuple):
    """What a model learns from: rows of `features`, each of one patient, and the
    classifier that takes each row.

    `held_out` is repeats x folds x patients, and `groups` repeats x folds x rows.
    """

    features: np.ndarray
    owners: np.ndarray
    held_out: np.ndarray
    groups: np.ndarray

    def first(self, repeats: int) -> "Ensemble":
        return self._replace(
            held_out=self.held_out[:repeats], groups=self.groups[:repeats]
        )


def make_ensembles(
    patches: Patches,
    places: np.ndarray,
    labelled: np.ndarray,
    held_out: np.ndarray,
    biotypes: Sequence[Biotypes],
    partitions: int,
    seed: int,
) -> dict[str, Ensemble]:
    """Over the `labelled` patients, with the `biotypes` of each fold of `held_out`."""
    rows = labelled[patches.owners]
    means, owners = patches.means[rows], (np.cumsum(labelled) - 1)[patches.owners[rows]]
    groups = np.array([each.assign(means, owners) for each in biotypes], dtype=np.int8)
    informed = Ensemble(
        means, owners, held_out, groups.reshape(*held_out.shape[:2], -1)
    )
    whole = np.arange(labelled.sum()), held_out, np.zeros(held_out.shape, dtype=np.int8)
    lesion_means = patches.lesion_means(patches.means, patches.sizes)
    return {
        INFORMED: informed,
        NAIVE: Ensemble(lesion_means[labelled], *whole),
        RANDOM: _partition_at_random(informed, partitions, np.random.default_rng(seed)),
        SIZE_PLACE: Ensemble(places[labelled], *whole),
    }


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
    ensemble: Ensemble, labellings: np.ndarray, device: str = "cpu"
) -> np.ndarray:
    """Each patient's held-out probability, the mean over their rows: repeats x patients
    x labellings.
    """
    n_repeats, n_folds, n_patients = ensemble.held_out.shape
    fold, train, test = classifiers_of(ensemble)
    totals = np.zeros((n_repeats, n_patients, labellings.shape[1]))
    arguments = (
        ensemble.features,
        labellings[ensemble.owners],
        train,
        test,
        torch.device(device),
    )
    for classifiers, rows, probabilities in held_out_probabilities(*arguments):
        np.add.at(
            totals, (fold[classifiers] // n_folds, ensemble.owners[rows]), probabilities
        )
    # Rounding keeps a probability of exactly one half on the same side on every device.
    return (totals / np.bincount(ensemble.owners)[:, None]).round(9)


def classifiers_of(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each classifier that has held-out rows to predict: its fold, its training
    rows and those rows.
    """
    held = ensemble.held_out[..., ensemble.owners].reshape(-1, len(ensemble.owners))
    groups = ensemble.groups.reshape(held.shape)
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
    informed: Ensemble, partitions: int, rng: np.random.Generator
) -> Ensemble:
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
